// Attributes and metadata are promises, which later passes rely on. A candidate that breaks one is
// undefined. Since a callee may do all that its declaration allows, a call that claims more of it
// than the declaration does is taken to be false.
#include "check/interpreter.h"

namespace codegen_ll::execution {
using namespace llvm;
namespace {

[[noreturn]] void broken(const char *reason) { throw Stop{Stop::Undefined, reason}; }

bool includes(MemoryEffects allowed, MemoryEffects effects) {
  return (allowed | effects) == allowed;
}

}  // namespace

void Interpreter::keep(const Promise &promise, Scalar *lanes, const Shape &shape) {
  for (const Lane &lane : shape) {
    Scalar &value = *lanes++;
    if (lane.isPointer()) {
      uint64_t at = value.bits,
               size = std::max(promise.dereferenceable, at ? promise.dereferenceableOrNull : 0);
      value.poison |= !value.unset && ((promise.nonnull && !at) || at & (promise.alignment - 1));
      if (size && (!value.defined() || at < address::NullPage || !memory_.inBounds(at, size)))
        throw Stop{Stop::Undefined, "has a false `dereferenceable`", value.origin};
    } else if (promise.range && !value.unset && promise.range->getBitWidth() == lane.width) {
      value.poison |= !promise.range->contains(toAPInt(value.bits, lane.width));
    } else if (promise.excluded && lane.isReal()) {
      value.poison |= bool(toAPFloat(value.bits, lane).classify() & promise.excluded);
    }
    if (promise.noundef && !value.defined())
      throw Stop{Stop::Undefined, "has poison or an unset value where it says `noundef`",
                 value.origin};
  }
}

// What the reference's attributes say too is the programmer's word, and is not checked.
void Interpreter::readClaims() {
  const Function &reference = trial_.reference.function, &candidate = code_.function;
  if (reference.getMemoryEffects() == MemoryEffects::unknown())
    claimedEffects_ = candidate.getMemoryEffects();
  hasClaims_ = claimedEffects_ != MemoryEffects::unknown();
  for (unsigned index = 0; index < candidate.arg_size(); index++) {
    auto claims = [&](Attribute::AttrKind kind) {
      bool claimed =
          candidate.hasParamAttribute(index, kind) && !reference.hasParamAttribute(index, kind);
      hasClaims_ |= claimed;
      return claimed;
    };
    bool untouched = claims(Attribute::ReadNone);
    parameterClaims_.push_back({0, claims(Attribute::WriteOnly) || untouched,
                                claims(Attribute::ReadOnly) || untouched,
                                claims(Attribute::NoCapture), claims(Attribute::NoAlias)});
  }
}

const Interpreter::ParameterClaims *Interpreter::claimsOn(const Scalar &pointer) const {
  for (const ParameterClaims &claims : parameterClaims_)
    if (claims.origin && claims.origin == pointer.origin) return &claims;
  return nullptr;
}

void Interpreter::checkAccessClaims(const Scalar &pointer, uint64_t size, bool writes) {
  Global *global = symbols_.globalAt(pointer.bits);
  if (address::isLocal(pointer.bits) || (global && global->isConstant)) return;
  const ParameterClaims *claims = claimsOn(pointer);
  if (claims && (writes ? claims->noWrite : claims->noRead))
    broken("accesses memory through a parameter that it says it does not");
  bool isOwnCopy =
      claims && code_.function.getArg(claims - parameterClaims_.data())->hasByValAttr();
  ModRefInfo allowed =
      claimedEffects_.getModRef(claims ? IRMemLocation::ArgMem : IRMemLocation::Other);
  if (!isOwnCopy && !(writes ? isModSet(allowed) : isRefSet(allowed)))
    broken("accesses memory that its `memory` attribute excludes");
  // A `noalias` parameter is like a pointer to a type of its own.
  AccessType type{uint16_t(claims && claims->noAlias ? claims - parameterClaims_.data() + 2 : 1)};
  if (world_.aliases() && memory_.conflicts(pointer.bits, size, type, writes))
    broken("has a false `noalias`");
}

void Interpreter::checkNotCaptured(const Scalar &pointer) const {
  if (const ParameterClaims *claims = claimsOn(pointer); claims && claims->noCapture)
    broken("has a false `nocapture`");
}

void Interpreter::checkCallClaims(const Call &call, const Callee &callee,
                                  const CallBase *reference) {
  AttributeList claimed = call.site.getAttributes(),
                given = reference ? reference->getAttributes() : AttributeList();
  if (claimed != given) {
    for (Attribute::AttrKind kind : {Attribute::NoReturn, Attribute::WillReturn})
      if (claimed.hasFnAttr(kind) && !given.hasFnAttr(kind) && !callee.attributes.hasFnAttr(kind))
        broken("has a call with a false `noreturn` or `willreturn`");
    if (!includes(claimed.getMemoryEffects(), callee.effects & given.getMemoryEffects()))
      broken("has a call with a false `memory` attribute");
    if (claimed.hasRetAttr(Attribute::NoAlias) && !given.hasRetAttr(Attribute::NoAlias) &&
        !callee.attributes.hasRetAttr(Attribute::NoAlias))
      broken("has a call with a false `noalias`");
    // LLVM knows more of a library function's arguments than its declaration says.
    for (unsigned index = 0; index < call.size() && callee.library == NotLibFunc; index++)
      for (Attribute::AttrKind kind :
           {Attribute::NoCapture, Attribute::ReadNone, Attribute::ReadOnly, Attribute::WriteOnly,
            Attribute::Returned})
        if (claimed.hasParamAttr(index, kind) && !given.hasParamAttr(index, kind) &&
            !callee.attributes.hasParamAttr(index, kind))
          broken("claims more of a call's argument than the callee promises");
  }
  if (!hasClaims_) return;
  if (!includes(claimedEffects_, callee.effects.getWithoutLoc(IRMemLocation::ArgMem)))
    broken("makes a call that its `memory` attribute excludes");
  ModRefInfo effect = callee.effects.getModRef(IRMemLocation::ArgMem);
  for (unsigned index = 0; index < call.size(); index++) {
    if (!call.isPointer(index) || !call[index].bits || call.site.isByValArgument(index)) continue;
    if (isRefSet(effect) && !callee.attributes.hasParamAttr(index, Attribute::WriteOnly) &&
        !call.site.paramHasAttr(index, Attribute::StructRet))
      checkAccessClaims(call[index], 0, false);
    if (isModSet(effect) && !callee.attributes.hasParamAttr(index, Attribute::ReadOnly))
      checkAccessClaims(call[index], 0, true);
  }
}

// `tail` says that the callee does not access the caller's locals, whose frame may be gone by then.
void Interpreter::checkTail(const Call &call, bool reachesEscaped) {
  if (isReference() || !call.site.isTailCall()) return;
  bool reaches = reachesEscaped && memory_.hasEscapedLocal(firstLocal_);
  for (unsigned index = 0; index < call.size(); index++)
    reaches |=
        call.isPointer(index) && !call.site.isByValArgument(index) &&
        address::within(call[index].bits, address::FirstLocal + firstLocal_, address::FirstFresh);
  if (reaches) broken("marks a call that can reach its locals as `tail`");
}

void Interpreter::checkReturnClaims(const Scalar *result, const Scalar *arguments) const {
  const Function &reference = trial_.reference.function, &candidate = code_.function;
  if (candidate.doesNotReturn() && !reference.doesNotReturn())
    broken("returns, though it says `noreturn`");
  if (candidate.getReturnType()->isPointerTy()) {
    if (hasClaims_) checkNotCaptured(*result);
    if (candidate.returnDoesNotAlias() && !reference.returnDoesNotAlias() && result->bits &&
        !address::isPrivate(result->bits))
      broken("has a false `noalias` on its result");
  }
  for (auto [index, parameter] : enumerate(code_.parameters)) {
    if (candidate.hasParamAttribute(index, Attribute::Returned) && parameter.size() == 1 &&
        result->defined() && result->bits != arguments->bits)
      broken("has a false `returned`");
    arguments += parameter.size();
  }
}

}  // namespace codegen_ll::execution
