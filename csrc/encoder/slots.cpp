#include "encoder/slots.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "frontend/token_text.h"

namespace codegen_ll {
using namespace llvm;

static bool declaresArray(const Token &token) {
  return token.kind == LocalName && token.type[0] == TypeClasses::VariableArray;
}

void nameVariableArrays(const Scope &scope, Reference &reference) {
  int next = 0, count = scope.tokens.size();
  for (const Instruction &instruction : instructions(*reference.body)) {
    if (!isa<AllocaInst>(instruction) || stem(instruction) != "vla") continue;
    // The slot is located at its declaration, which may declare several arrays.
    next = std::max(next, reference.landmarks.tokenOf(instruction));
    while (next < count && !declaresArray(scope.tokens[next])) next++;
    if (next < count) reference.symbolOf[&instruction] = scope.tokens[next++].symbol;
  }
}

SlotWriter::SlotWriter(const Scope &scope, const Reference &reference, Speller &out)
    : scope_(scope), reference_(reference), body_(*reference.body), out_(out) {
  if (scope.isOptimised()) return;
  DenseMap<int, int> declaredAt;
  for (auto [position, token] : enumerate(scope.tokens))
    if (declaresArray(token)) declaredAt[token.symbol] = position;
  for (auto [slot, symbol] : reference.symbolOf)
    if (declaredAt.contains(symbol)) arrays_[slot] = declaredAt[symbol];
}

bool SlotWriter::bindArray(const Instruction &instruction) {
  if (!arrays_.contains(&instruction)) return false;
  out_.moveTo(arrays_[&instruction]);
  out_.write(Op::Bind);
  return true;
}

void SlotWriter::plan(const AllocaInst &instruction) {
  Slot slot{&instruction};
  const Declared *returned = out_.machine.returnSlotType();
  if (slots_.empty() && !returnSlot_ && instruction.getName() == "retval" &&
      !body_.hasStructRetAttr() && !body_.getReturnType()->isVoidTy() &&
      returned->type == instruction.getAllocatedType() && !instruction.use_empty()) {
    returnSlot_ = &instruction;
    indices_[&instruction] = -1;
    return;
  }
  if (auto named = reference_.symbolOf.find(&instruction);
      named != reference_.symbolOf.end() &&
      scope_.symbols[named->second].declared->type == instruction.getAllocatedType())
    slot.declaredAt =
        nearestToken(scope_, 0, [&](int at) { return scope_.tokens[at].symbol == named->second; });
  indices_[&instruction] = slots_.size();
  slots_.push_back(slot);
}

const Value *SlotWriter::markedBy(const Instruction &instruction, Intrinsic::ID marker) const {
  auto *call = dyn_cast<IntrinsicInst>(&instruction);
  if (!call || call->getIntrinsicID() != marker || !indices_.contains(call->getOperand(1)))
    return nullptr;
  auto size = cast<AllocaInst>(call->getOperand(1))->getAllocationSize(body_.getDataLayout());
  return cast<ConstantInt>(call->getOperand(0))->equalsInt(*size) ? call->getOperand(1) : nullptr;
}

void SlotWriter::make(size_t index) {
  Slot &slot = slots_[index];
  const Declared *type;
  if (slot.declaredAt >= 0) {
    out_.moveTo(slot.declaredAt);
    type = scope_.symbolAt(slot.declaredAt)->declared;
  } else {
    out_.type(slot.instruction->getAllocatedType());
    type = out_.machine.stack().back().target;
    temporaries_.push_back(slot.instruction);
  }
  describe(*slot.instruction, *type);
  auto isCounted = [&](const Slot &later) { return later.made && !isRegister(later.instruction); };
  out_.write(slot.declaredAt >= 0 ? Op::Declare : Op::Temp,
             isRegister(slot.instruction) ? 0 : count_if(drop_begin(slots_, index), isCounted));
  slot.made = true;
}

void SlotWriter::declareBefore(int position) {
  int back = out_.position();
  while (firstUnmade_ < slots_.size() && slots_[firstUnmade_].made) firstUnmade_++;
  for (size_t index = firstUnmade_; index < slots_.size(); index++) {
    const Slot &slot = slots_[index];
    if (slot.made || (slot.declaredAt < 0 && !slot.instruction->use_empty())) continue;
    if (slot.declaredAt >= position) break;
    if (slot.declaredAt < 0 && position <= int(scope_.tokens.size())) continue;
    make(index);
    if (slot.declaredAt < 0) out_.write(Op::Drop);
  }
  out_.moveTo(back);
}

void SlotWriter::push(const Value *value, int position) {
  if (value == returnSlot_) {
    if (!std::exchange(returnSlotMade_, true) || isRegister(value))
      describe(*returnSlot_, *out_.machine.returnSlotType());
    return out_.write(Op::Retval);
  }
  if (auto array = arrays_.find(value); array != arrays_.end()) {
    out_.moveTo(position < 0 ? array->second : position);
    return out_.write(Op::Sym);
  }
  size_t index = indices_.lookup(value);
  bool isNew = !slots_[index].made;
  if (isNew) make(index);
  if (slots_[index].declaredAt >= 0) {
    out_.moveTo(position < 0 ? slots_[index].declaredAt : position);
    out_.write(Op::Sym);
  } else if (!isNew) {
    auto later = make_range(find(temporaries_, value) + 1, temporaries_.end());
    // These two are used long after they are made, when the model could not count those since.
    StringRef name = stem(*value);
    if (scope_.isOptimised() || (name != "saved_stack" && name != "cleanup.dest.slot"))
      return out_.write(Op::Slot, size(later));
    auto typeOf = [](const Value *slot) { return cast<AllocaInst>(slot)->getAllocatedType(); };
    out_.type(typeOf(value));
    out_.write(Op::SlotOf,
               count_if(later, [&](auto *one) { return typeOf(one) == typeOf(value); }));
  }
}

void SlotWriter::describe(const AllocaInst &slot, const Declared &type) {
  if (isRegister(&slot)) return out_.write(Op::Register);
  Align usual = type.align ? Align(type.align) : body_.getDataLayout().getABITypeAlign(type.type);
  if (slot.getAlign() != usual) out_.write(Op::Align, slot.getAlign().value());
}

}  // namespace codegen_ll
