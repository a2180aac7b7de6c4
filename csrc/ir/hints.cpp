#include "ir/hints.h"

#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/Support/ModRef.h>

namespace codegen_ll {
using namespace llvm;
namespace {

constexpr const char *TrapFunction = "trap-func-name";

bool isTrap(const CallBase &call) {
  return is_contained({Intrinsic::trap, Intrinsic::debugtrap, Intrinsic::ubsantrap},
                      call.getIntrinsicID());
}

// `nobuiltin` only matters where the optimiser can recognise the callee by its name.
const Function *namedCallee(const CallBase &call) {
  const Function *callee = call.getCalledFunction();
  return callee && !callee->isIntrinsic() ? callee : nullptr;
}

bool changesSavedRegisters(Attribute attribute) {
  return attribute.hasAttribute("no_caller_saved_registers") ||
         attribute.hasAttribute("no_callee_saved_registers");
}

AttributeSet filtered(LLVMContext &context, AttributeSet all, function_ref<bool(Attribute)> keeps) {
  SmallVector<Attribute> kept;
  copy_if(all, std::back_inserter(kept), keeps);
  return kept.empty() ? AttributeSet() : AttributeSet::get(context, kept);
}

AttributeList withBindingValues(LLVMContext &context, AttributeSet own, AttributeList all,
                                unsigned arguments) {
  auto binding = [&](AttributeSet set) {
    return filtered(context, set, [&](Attribute attribute) {
      // With `byval`, `align` is that of the copy on the stack.
      if (attribute.hasAttribute(Attribute::Alignment)) return set.hasAttribute(Attribute::ByVal);
      return !attribute.isStringAttribute() && !isPromise(attribute) &&
             !attribute.hasAttribute(Attribute::ImmArg);
    });
  };
  SmallVector<AttributeSet> parameters;
  for (unsigned index = 0; index < arguments; index++)
    parameters.push_back(binding(all.getParamAttrs(index)));
  return AttributeList::get(context, own, binding(all.getRetAttrs()), parameters);
}

bool bindsCall(const CallBase &call, Attribute attribute) {
  const Function *callee = call.getCalledFunction();
  if (attribute.isStringAttribute())
    return attribute.hasAttribute(TrapFunction)
               ? isTrap(call)
               : changesSavedRegisters(attribute) &&
                     !(callee && callee->hasFnAttribute(attribute.getKindAsString()));
  switch (Attribute::AttrKind kind = attribute.getKindAsEnum()) {
    case Attribute::Cold:
    case Attribute::Hot:
    case Attribute::InlineHint:
    case Attribute::MinSize:
    case Attribute::OptimizeForSize:
    case Attribute::OptimizeForDebugging:
    case Attribute::UWTable: return false;
    case Attribute::NoBuiltin: return namedCallee(call);
    case Attribute::StrictFP: return !call.getFunction()->hasFnAttribute(kind);
    default: return !isPromise(attribute) && !(callee && callee->hasFnAttribute(kind));
  }
}

}  // namespace

bool isPromise(Attribute attribute) {
  using enum Attribute::AttrKind;
  if (attribute.isStringAttribute())
    return attribute.hasAttribute("alloc-family") ||
           (attribute.getKindAsString().ends_with("-fp-math") &&
            attribute.getValueAsString() != "false");
  constexpr Attribute::AttrKind promises[] = {
      // Of a function or a call.
      AllocKind, AllocSize, Memory, MustProgress, NoCallback, NoFree, NoRecurse, NoReturn, NoSync,
      NoUnwind, Speculatable, WillReturn,
      // Of a parameter or a result.
      Alignment, AllocAlign, AllocatedPointer, DeadOnUnwind, Dereferenceable, DereferenceableOrNull,
      Initializes, NoAlias, NoCapture, NoFPClass, NonNull, NoUndef, Range, ReadNone, ReadOnly,
      Returned, Writable, WriteOnly};
  return is_contained(promises, attribute.getKindAsEnum());
}

bool implies(AttributeSet known, Attribute claimed) {
  if (claimed.isStringAttribute()) return known.getAttribute(claimed.getKindAsString()) == claimed;
  Attribute::AttrKind kind = claimed.getKindAsEnum();
  Attribute same = known.getAttribute(kind);
  switch (kind) {
    case Attribute::Alignment: return *claimed.getAlignment() <= known.getAlignment().valueOrOne();
    case Attribute::Dereferenceable:
      return claimed.getValueAsInt() <= known.getDereferenceableBytes();
    case Attribute::DereferenceableOrNull:
      return claimed.getValueAsInt() <=
             std::max(known.getDereferenceableBytes(), known.getDereferenceableOrNullBytes());
    case Attribute::Memory:
      return (claimed.getMemoryEffects() | known.getMemoryEffects()) == claimed.getMemoryEffects();
    case Attribute::NoFPClass: return !(claimed.getNoFPClass() & ~known.getNoFPClass());
    case Attribute::Range:
      return same.isValid() && claimed.getRange().getBitWidth() == same.getRange().getBitWidth() &&
             claimed.getRange().contains(same.getRange());
    case Attribute::ReadOnly:
    case Attribute::WriteOnly: return same.isValid() || known.hasAttribute(Attribute::ReadNone);
    // Each module has its own copy of a struct type.
    default: return claimed.isTypeAttribute() ? same.isValid() : same == claimed;
  }
}

AttributeList bindingAttributes(const Function &function) {
  return withBindingValues(function.getContext(), {}, function.getAttributes(),
                           function.arg_size());
}

AttributeList bindingAttributes(const CallBase &call) {
  AttributeSet own = filtered(call.getContext(), call.getAttributes().getFnAttrs(),
                              [&](Attribute attribute) { return bindsCall(call, attribute); });
  return withBindingValues(call.getContext(), own, call.getAttributes(), call.arg_size());
}

AttributeSet bindingFunctionAttributes(const Function &function, bool withBody) {
  using enum Attribute::AttrKind;
  return filtered(function.getContext(), function.getAttributes().getFnAttrs(), [&](Attribute one) {
    if (one.isStringAttribute())
      return changesSavedRegisters(one) || (withBody && one.hasAttribute("stackrealign"));
    if (!withBody) return one.hasAttribute(ReturnsTwice);
    return is_contained(
        {Naked, NoCfCheck, NoRedZone, NullPointerIsValid, ReturnsTwice, StackAlignment, StrictFP},
        one.getKindAsEnum());
  });
}

void CallDefaults::addTo(Function &caller) const {
  for (Instruction &instruction : instructions(caller)) {
    auto *call = dyn_cast<CallBase>(&instruction);
    if (!call) continue;
    if (isTrap(*call) && !trapFunction.empty())
      call->addFnAttr(Attribute::get(caller.getContext(), TrapFunction, trapFunction));
    if (const Function *callee = namedCallee(*call);
        callee && (noBuiltins || is_contained(notBuiltins, callee->getName())))
      call->addFnAttr(Attribute::NoBuiltin);
    // LLVM requires it of every call in such a function.
    if (caller.hasFnAttribute(Attribute::StrictFP)) call->addFnAttr(Attribute::StrictFP);
  }
}

}  // namespace codegen_ll
