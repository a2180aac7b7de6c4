// At -Ossa the model writes each instruction as it would at -O0, and may then take it back in
// favour of another value. The machine tells it whether the instruction repeats an earlier one, and
// whether its operands are constant. It replaces nothing unless it is told to.
#include <llvm/Analysis/ConstantFolding.h>

#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;

Machine::Effect Machine::effectOf(const Instruction &instruction) const {
  if (isa<CallBase>(instruction)) return callEffect_;
  if (instruction.mayWriteToMemory()) return Effect::Writes;
  return instruction.mayReadFromMemory() ? Effect::Reads : Effect::None;
}

// This must not look at a function that is spelled by name, which a dry run does not have.
Machine::Effect Machine::effectOfCalling(const Entry &callee) const {
  auto *declared = callee.id == -1 ? dyn_cast_or_null<Function>(callee.value) : nullptr;
  MemoryEffects effects =
      callee.intrinsic ? Intrinsic::getAttributes(*context_, callee.intrinsic).getMemoryEffects()
      : declared       ? declared->getMemoryEffects()
                       : MemoryEffects::unknown();
  if (effects.doesNotAccessMemory()) return Effect::None;
  return effects.onlyReadsMemory() ? Effect::Reads : Effect::Writes;
}

// Equal for the loads and the store of one address within an epoch, which all see the same value.
size_t Machine::accessDigest(const Entry &address, Type *type) const {
  const Value *fixed = address.kind == Entry::Number ? address.literal.number
                       : address.id == -1            ? address.value
                                                     : nullptr;
  return hash_combine(address.id, fixed, type, here().epoch);
}

const Machine::Definition *Machine::findRecent(size_t operation, bool inThisEpoch) const {
  size_t reach = 4096;  // so that a step takes no longer in a long function
  for (int index = here().newest; index >= 0 && reach--;) {
    const Definition &definition = (*definitions_)[index];
    if (inThisEpoch && definition.epoch != here().epoch) break;
    if (definition.operation == operation) return &definition;
    index = definition.earlier;
  }
  return nullptr;
}

void Machine::noteInstruction(Instruction &instruction, size_t operation) {
  Effect effect = effectOf(instruction);
  if (effect == Effect::Writes) here().epoch = ++epochs_;
  repeats_ = operation && findRecent(operation, effect == Effect::Reads);
  folded_ = nullptr;
  if (!operation || operands_ || isa<CallBase>(instruction) || instruction.isTerminator()) return;
  SmallVector<Constant *> operands;
  for (Value *operand : instruction.operand_values()) {
    if (!isa<Constant>(operand) || isa<PoisonValue>(operand)) return;
    operands.push_back(cast<Constant>(operand));
  }
  folded_ = ConstantFoldInstOperands(&instruction, operands, *layout_);
}

// A load that follows counts as a repeat, for which `same` gives the stored value.
void Machine::noteStore(const Entry &address, Entry stored, Value *value) {
  stored.kind = Entry::Value;
  stored.value = value;
  stored.constant = false;  // Instructions that use it are made, and not folded unasked.
  define({stored, position_, -1, accessDigest(address, value->getType())});
}

// Pops the result of the instruction that has just been written, and deletes the instruction.
Machine::Entry Machine::retract() {
  require(followsValue_ && (*definitions_)[here().newest].variable < 0,
          "no instruction to replace");
  Entry result = pop();
  here().newest = (*definitions_)[here().newest].earlier;
  if (!blockHasBody_) phis_.pop_back();
  if (output_) cast<Instruction>(result.value)->eraseFromParent();
  return result;
}

void Machine::replaceNewest(Entry value) {
  Entry result = retract();
  require(value.kind == Entry::Value && value.value->getType() == result.value->getType(),
          "a replacement of the wrong type");
  value.target = result.target;
  value.origin = result.origin;
  value.align = result.align;
  value.inVolatile = result.inVolatile;
  value.constant = false;
  stack_.push_back(value);
}

void Machine::runRewrite(Op op) {
  require(rewrites() && followsValue_, "no instruction to replace");
  if (op == Op::Retract) return void(retract());
  if (op == Op::Fold) {
    require(folded_, "an instruction that has no constant value");
    return replaceNewest({Entry::Value, folded_});
  }
  if (op == Op::Known) {
    Literal literal{ConstantInt::get(Type::getInt64Ty(*context_), number())};
    Constant *value = literal.as((*definitions_)[here().newest].entry.value->getType());
    require(value, "a number used at a type that is not numeric");
    return replaceNewest({Entry::Value, value});
  }
  // The number says how many more times to go from an instruction to its first operand.
  Entry operand = (*definitions_)[here().newest].firstOperand;
  for (size_t further = number(); further--;) {
    auto makesIt = [&](const Definition &one) {
      return one.entry.id == operand.id && one.firstOperand.kind != Entry::Hole;
    };
    int index = here().newest;
    while (index >= 0 && !makesIt((*definitions_)[index])) index = (*definitions_)[index].earlier;
    require(index >= 0, "no such operand");
    operand = (*definitions_)[index].firstOperand;
  }
  replaceNewest(operand);
}

}  // namespace codegen_ll
