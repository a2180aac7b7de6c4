#include "encoder/rewrites.h"

namespace codegen_ll {
using namespace llvm;

bool RewriteWriter::accessesRegister(const Instruction &instruction) const {
  return rewrites_ && rewrites_->promoted.contains(getLoadStorePointerOperand(&instruction));
}

bool RewriteWriter::isDead(const Instruction &instruction) const {
  auto fate = rewrites_->replaced.find(&instruction);
  return fate != rewrites_->replaced.end() && !fate->second && !instruction.getType()->isVoidTy();
}

bool RewriteWriter::writeAccess(const Instruction &instruction) {
  if (!accessesRegister(instruction)) return false;
  if (isDead(instruction) && instruction.use_empty()) return true;
  out_.write(isa<LoadInst>(instruction) ? Op::Get : Op::Set);
  slotOfRegister_[out_.machine.lastRegister()] = getLoadStorePointerOperand(&instruction);
  out_.endWord();
  return true;
}

void RewriteWriter::askForPhis() {
  const Machine &machine = out_.machine;
  auto ask = [&](Op op, size_t rank) {
    out_.endWord();
    out_.write(op, rank);
    out_.endWord();
  };
  auto hasPhi = [&](int head) {
    return rewrites_->phis.contains(
        {slotOfRegister_.lookup(machine.lastRegister()), blocks_.blockOf(head)});
  };
  while (true) {
    while (machine.hasDisagreement()) ask(Op::Join, 0);
    SmallVector<int, 2> heads = machine.loopsUsingRegister();
    auto *head = find_if(heads, hasPhi);
    if (head == heads.end()) return;
    ask(Op::Carry, head - heads.begin());
  }
}

bool RewriteWriter::gives(ArrayRef<Op> ops, const Value &wanted) const {
  Machine trial = out_.machine;
  try {
    for (Op op : ops) trial.run(op, out_.position());
  } catch (const InvalidProgram &) {
    return false;
  }
  const Machine::Entry &top = trial.stack().back();
  if (auto *argument = dyn_cast<Argument>(&wanted))
    return top.value == out_.scope().function->getArg(argument->getArgNo());
  if (!isa<Instruction>(wanted)) return top.value == &wanted;
  return ids_.contains(&wanted) && top.id == ids_.lookup(&wanted);
}

void RewriteWriter::replace(const Value &replacement) {
  static const std::vector<Op> ways[] = {{Op::Same},           {Op::Fold},  {Op::Operand},
                                         {Op(1), Op::Operand}, {Op::Known}, {Op(1), Op::Known},
                                         {Op(2), Op::Operand}};
  for (const std::vector<Op> &ops : ways) {
    if (!gives(ops, replacement)) continue;
    // The token already shows that a member is at offset 0, so `operand` can stay in the same word.
    bool isAddress = ops.front() == Op::Operand && replacement.getType()->isPointerTy();
    if (!isAddress) out_.endWord();
    for (Op op : ops) out_.write(op);
    return;
  }
  out_.endWord();
  out_.write(Op::Retract);
  auto name =
      ids_.contains(&replacement) ? out_.machine.nameOfValue(ids_[&replacement]) : std::nullopt;
  if (!name) throw Unsupported("a simplification that -Ossa has no words for");
  out_.moveTo(name->position);
  out_.write(Op::Value, name->rank);
}

bool RewriteWriter::follow(const Instruction &instruction) {
  if (!rewrites_) return false;
  bool isAccess = accessesRegister(instruction);
  if (isAccess ? !isDead(instruction) || !instruction.use_empty() : out_.machine.hasDisagreement())
    askForPhis();
  if (instruction.getType()->isVoidTy()) return false;
  const Value *replacement = isAccess ? nullptr : rewrites_->replaced.lookup(&instruction);
  if (replacement) {
    replace(*replacement);
  } else if (out_.machine.mayRepeat()) {
    out_.endWord();  // The state then tells the model whether it does repeat an earlier one.
  }
  ids_[&instruction] = out_.machine.stack().back().id;
  if (isAccess || !isDead(instruction)) return false;
  out_.write(Op::Retract);
  // Its user is a phi that is dead too, and that only needs some operand to be written.
  if (!instruction.use_empty()) out_.write(Op::Int);
  return instruction.use_empty();
}

}  // namespace codegen_ll
