#include "check/promises.h"

#include <llvm/Analysis/SimplifyQuery.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/Local.h>

#include "ir/hints.h"

namespace codegen_ll {
using namespace llvm;
namespace {

// LLVM ignores the other kinds of metadata, or only uses them to choose between equivalent code.
constexpr unsigned PromisingMetadata[] = {LLVMContext::MD_align,
                                          LLVMContext::MD_alias_scope,
                                          LLVMContext::MD_callees,
                                          LLVMContext::MD_dereferenceable,
                                          LLVMContext::MD_dereferenceable_or_null,
                                          LLVMContext::MD_fpmath,
                                          LLVMContext::MD_invariant_group,
                                          LLVMContext::MD_invariant_load,
                                          LLVMContext::MD_loop,
                                          LLVMContext::MD_noalias,
                                          LLVMContext::MD_nonnull,
                                          LLVMContext::MD_nontemporal,
                                          LLVMContext::MD_noundef,
                                          LLVMContext::MD_range,
                                          LLVMContext::MD_tbaa,
                                          LLVMContext::MD_tbaa_struct};

std::string unproven(const Twine &hint, const Twine &place) {
  return ("`" + hint + "` on " + place + " is a promise that Clang does not make").str();
}

std::string nameOf(const Function &function) { return ("@" + function.getName()).str(); }

// The first attribute that is a promise, or part of the ABI, and for which `holds` is false.
std::optional<Attribute> firstUnproven(AttributeList claims,
                                       function_ref<bool(unsigned, Attribute)> holds) {
  for (unsigned index : claims.indexes())
    for (Attribute claimed : claims.getAttributes(index)) {
      bool ofValue = index != AttributeList::FunctionIndex && !claimed.isStringAttribute() &&
                     !claimed.hasAttribute(Attribute::ImmArg);
      if ((ofValue || isPromise(claimed)) && !holds(index, claimed)) return claimed;
    }
  return std::nullopt;
}

struct Access {
  const Value *address;
  Align align;
};

std::optional<Access> accessOf(const Instruction &instruction) {
  auto of = [](const auto *access) {
    return Access{access->getPointerOperand(), access->getAlign()};
  };
  if (auto *load = dyn_cast<LoadInst>(&instruction)) return of(load);
  if (auto *store = dyn_cast<StoreInst>(&instruction)) return of(store);
  if (auto *update = dyn_cast<AtomicRMWInst>(&instruction)) return of(update);
  if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) return of(exchange);
  return std::nullopt;
}

bool isAligned(Access theirs, Access ours, const DataLayout &layout) {
  // A candidate may bring its own copy of a constant, and align that less than Clang does.
  const Value *theirBase = getUnderlyingObject(theirs.address);
  const Value *ourBase = getUnderlyingObject(ours.address);
  if (isa<GlobalVariable>(theirBase) && theirBase != ourBase &&
      theirBase->getPointerAlignment(layout) <
          std::min(theirs.align, ourBase->getPointerAlignment(layout)))
    return false;
  return theirs.align <= ours.align ||
         theirs.align <= getKnownAlignment(const_cast<Value *>(ours.address), layout);
}

// What LLVM's analyses can tell of a value, such as that a constant is `noundef`.
bool isEvident(const Value &value, Attribute claimed, const DataLayout &layout) {
  if (claimed.hasAttribute(Attribute::NoUndef)) return isGuaranteedNotToBeUndefOrPoison(&value);
  if (!value.getType()->isPointerTy()) return false;
  if (claimed.hasAttribute(Attribute::NonNull)) return isKnownNonZero(&value, layout);
  bool mayBeNull, mayBeFreed;
  return claimed.hasAttribute(Attribute::Dereferenceable) &&
         claimed.getValueAsInt() <=
             value.getPointerDereferenceableBytes(layout, mayBeNull, mayBeFreed) &&
         !mayBeNull;
}

}  // namespace

bool PromiseChecker::holdsOf(const Function &function, unsigned index, Attribute claimed) {
  if (implies(function.getAttributes().getAttributes(index), claimed)) return true;
  if (!inferred_) inferred_ = inferAttributes(unoptimised_, *reference_.getParent(), foreign_);
  return implies(inferred_->lookup(function.getName()).getAttributes(index), claimed);
}

std::string PromiseChecker::checkAttributes(const Function &theirs, const Function &ours) {
  auto claimed = firstUnproven(theirs.getAttributes(), [&](unsigned index, Attribute attribute) {
    return holdsOf(ours, index, attribute);
  });
  return claimed ? unproven(claimed->getAsString(), nameOf(ours)) : "";
}

std::string PromiseChecker::checkDeclaration(const Function &theirs, const Function &ours) {
  // The parser gives an intrinsic its attributes.
  return theirs.isIntrinsic() ? "" : checkAttributes(theirs, ours);
}

std::string PromiseChecker::checkCall(const CallBase &theirs, const CallBase &ours) {
  const Function *callee = ours.getCalledFunction();
  const DataLayout &layout = reference_.getDataLayout();
  auto claimed = firstUnproven(theirs.getAttributes(), [&](unsigned index, Attribute attribute) {
    AttributeSet given = ours.getAttributes().getAttributes(index);
    unsigned argument = index - AttributeList::FirstArgIndex;
    if (argument < ours.arg_size()) {
      const Value *value = ours.getArgOperand(argument);
      if (attribute.hasAttribute(Attribute::Alignment) && value->getType()->isPointerTy())
        return isAligned({theirs.getArgOperand(argument), *attribute.getAlignment()},
                         {value, given.getAlignment().valueOrOne()}, layout);
      if (isEvident(*value, attribute, layout)) return true;
    }
    // No exception may leave a `nounwind` caller anyway.
    if (attribute.hasAttribute(Attribute::NoUnwind) && isa<CallInst>(ours) &&
        reference_.doesNotThrow())
      return true;
    return implies(given, attribute) || (callee && holdsOf(*callee, index, attribute));
  });
  if (!claimed) return "";
  return unproven(claimed->getAsString(), callee ? "a call of " + nameOf(*callee) : "a call");
}

// Each module has its own copies of distinct nodes, such as alias scopes, which may form cycles.
bool PromiseChecker::sameMetadata(const Metadata *theirs, const Metadata *ours) {
  auto *theirNode = dyn_cast_or_null<MDNode>(theirs), *ourNode = dyn_cast_or_null<MDNode>(ours);
  if (theirs == ours || !theirNode || !ourNode) return theirs == ours;
  if (auto [entry, isNew] = counterparts_.try_emplace(theirs, ours); !isNew)
    return entry->second == ours;
  return std::equal(theirNode->op_begin(), theirNode->op_end(), ourNode->op_begin(),
                    ourNode->op_end(), [&](auto &a, auto &b) { return sameMetadata(a, b); });
}

bool PromiseChecker::follows(unsigned kind, MDNode &theirs, MDNode *ours) {
  if (kind == LLVMContext::MD_loop) {
    auto has = [](const MDNode *loop, StringRef option) {
      return loop && any_of(loop->operands(), [&](const MDOperand &operand) {
               auto *node = dyn_cast_or_null<MDNode>(operand);
               return node && node->getNumOperands() && node->getOperand(0) &&
                      node->getOperand(0).equalsStr(option);
             });
    };
    return all_of(ArrayRef<StringRef>{"llvm.loop.mustprogress", "llvm.loop.parallel_accesses"},
                  [&](StringRef option) { return !has(&theirs, option) || has(ours, option); });
  }
  if (kind == LLVMContext::MD_range && ours && ours->getNumOperands() == 2 &&
      theirs.getNumOperands() == 2)
    return getConstantRangeFromMetadata(theirs).contains(getConstantRangeFromMetadata(*ours));
  return sameMetadata(&theirs, ours);
}

std::string PromiseChecker::checkMetadata(const Instruction &theirs, const Instruction &ours) {
  if (!theirs.hasMetadata()) return "";
  for (unsigned kind : PromisingMetadata)
    if (MDNode *node = theirs.getMetadata(kind);
        node && !follows(kind, *node, ours.getMetadata(kind))) {
      SmallVector<StringRef> names;
      theirs.getContext().getMDKindNames(names);
      return unproven("!" + names[kind], Twine("a ") + theirs.getOpcodeName());
    }
  return "";
}

std::string PromiseChecker::checkBody(const Function &candidate) {
  for (auto [theirs, ours] : zip(instructions(candidate), instructions(reference_))) {
    if (auto access = accessOf(theirs);
        access && !isAligned(*access, *accessOf(ours), reference_.getDataLayout()))
      return unproven("align " + Twine(access->align.value()),
                      Twine("an access (") + theirs.getOpcodeName() + ")");
    std::string found = checkMetadata(theirs, ours);
    if (found.empty() && isa<CallBase>(theirs))
      found = checkCall(cast<CallBase>(theirs), cast<CallBase>(ours));
    if (!found.empty()) return found;
  }
  return checkAttributes(candidate, reference_);
}

}  // namespace codegen_ll
