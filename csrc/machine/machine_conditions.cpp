// A condition is written from left to right, by backpatching. Each test branches to two new labels,
// which wait on the stack until an operator or a statement says where they lead. So no word has to
// foresee the rest of the condition.
#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;

// Redirects the jumps to `other`, so that they lead to `kept`.
void Machine::unite(int kept, int other) {
  requireUnplaced(kept);
  requireUnplaced(other);
  require(kept != other && labels_[other].symbol < 0, "labels that cannot be united");
  if (output_) {
    labels_[other].block->replaceAllUsesWith(labels_[kept].block);
    labels_[other].block->eraseFromParent();
  }
  for (Edge &edge : edges_)
    if (edge.to == other) edge.to = kept;
  labels_[kept].used = labels_[other].gone = true;
  erase(open_, other);
}

void Machine::runCondition(Op op) {
  if (op == Op::Fork) {
    pushLabel(newLabel(labelKind("pending")));
    pushLabel(newLabel(labelKind("pending")));
    Entry exits{.kind = Entry::Condition, .label = peek(1).label, .falseLabel = peek(0).label};
    runControl(Op::CondBr);
    return stack_.push_back(exits);
  }
  Entry exits = pop(Entry::Condition);
  if (op == Op::Invert || op == Op::OnFalse) std::swap(exits.label, exits.falseLabel);
  if (op == Op::OnTrue || op == Op::OnFalse) {
    beginBlock(exits.label);
    pushLabel(exits.falseLabel);
    stack_.back().origin = op == Op::OnTrue ? Origin::FalseExit : Origin::TrueExit;
    return;
  }
  if (op == Op::Both) unite(exits.falseLabel, popLabel());
  if (op == Op::Either) unite(exits.label, popLabel());
  if (op == Op::Choice) {
    Entry first = pop(Entry::Condition);
    unite(exits.label, first.label);
    unite(exits.falseLabel, first.falseLabel);
  }
  stack_.push_back(exits);
}

}  // namespace codegen_ll
