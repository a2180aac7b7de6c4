#include "encoder/blocks.h"

#include <clang/Basic/TokenKinds.h>

namespace codegen_ll {
using namespace llvm;

BlockWriter::BlockWriter(const Scope &scope, const Reference &reference, const Alignment &alignment,
                         Speller &out, OriginFinder &finder)
    : scope_(scope),
      reference_(reference),
      alignment_(alignment),
      out_(out),
      finder_(finder),
      current_(&reference.body->getEntryBlock()),
      begun_{current_} {
  for (const BasicBlock &block : *reference.body) layout_.try_emplace(&block, layout_.size());
}

void BlockWriter::pushLabel(const BasicBlock &block, bool forJump) {
  unsigned kind = alignment_.labelKind.lookup(&block);
  auto known = labelOf_.find(&block);
  auto write = [&](Op op, unsigned rank) {
    out_.write(Op::FirstKind + kind);
    out_.write(op, rank);
  };
  auto isExit = [&](Op op) {
    return forJump && !scope_.isOptimised() && out_.machine.exitLabel(op) == known->second;
  };
  if (auto named = reference_.symbolOf.find(&block); named != reference_.symbolOf.end()) {
    out_.moveTo(nearestToken(scope_, out_.position(),
                             [&](int at) { return scope_.tokens[at].symbol == named->second; }));
    out_.write(Op::Sym);
  } else if (known == labelOf_.end()) {
    bool returns = kind == labelKind("return");
    if (kind == labelKind("label") || (returns && std::exchange(returnLabelMade_, true)))
      throw Unsupported("a block whose label clashes with another or is not in the source");
    write(returns ? Op::Open : Op::New, 0);
  } else if (isExit(Op::Break) || isExit(Op::Continue)) {
    out_.write(isExit(Op::Break) ? Op::Break : Op::Continue);
  } else if (!begun_.contains(&block)) {
    write(Op::Open, out_.machine.rankOfLabel(known->second));
  } else if (scope_.isOptimised() ||
             out_.machine.labelPlacedAt(kind, positionOf(&block)) != known->second) {
    write(Op::Ago, out_.machine.rankOfLabel(known->second));
  } else {
    out_.moveTo(positionOf(&block));
    write(Op::Back, 0);
  }
  labelOf_[&block] = out_.machine.stack().back().label;
}

void BlockWriter::pushReturnLabel() {
  out_.write(Op::FirstKind + labelKind("return"));
  out_.write(Op::Open);
}

void BlockWriter::writeTest(const Test &test) {
  for (const Word &word : test.words) {
    out_.moveTo(word.position);
    for (Op op : word.ops) out_.write(op);
  }
  if (test.otherExit)
    labelOf_[test.otherExit] = alignment_.rejoins.contains(test.otherExit)
                                   ? out_.machine.stack().back().label
                                   : out_.machine.newestOpenLabel();
  nextHasBegun_ = true;
}

void BlockWriter::rejoin(const BasicBlock &block, size_t depth) {
  out_.moveTo(positionOf(&block));
  if (depth) out_.write(Op::Take, depth);
  for (Op op : {Op::Copy, Op::Br, Op::Block}) out_.write(op);
  nextHasBegun_ = true;
}

void BlockWriter::discard(int label) {
  auto [kind, block, choice] = alignment_.labels.labels[label];
  if (block) {
    pushLabel(*block, true);
    return out_.write(Op::Discard);
  }
  out_.write(Op::FirstKind + kind);
  out_.write(Op::Open, out_.machine.rankOfLabel(reserved_.lookup(label)));
  out_.write(Op::Discard);
  if (!switches_.empty() && switches_.back().instruction == choice &&
      switches_.back().isComplete()) {
    out_.write(Op::EndSwitch);
    switches_.pop_back();
  }
  out_.endWord();
}

void BlockWriter::change(ArrayRef<LabelPlan::Change> changes) {
  for (auto [what, label, position] : changes) {
    out_.moveTo(position);
    auto [kind, block, choice] = alignment_.labels.labels[label];
    if (what == LabelPlan::Change::Discard) {
      discard(label);
    } else if (!labelOf_.contains(block)) {
      out_.write(Op::FirstKind + kind);
      out_.write(Op::Reserve);
      reserved_[label] = out_.machine.newestOpenLabel();
      if (block) labelOf_[block] = reserved_[label];
    }
  }
}

void BlockWriter::begin(const BasicBlock &block) {
  change(alignment_.labels.before.lookup(&block));
  if (!std::exchange(nextHasBegun_, false)) {
    out_.moveTo(positionOf(&block));
    pushLabel(block);
    out_.moveTo(positionOf(&block));
    out_.write(alignment_.labels.loops.contains(&block) ? Op::Loop : Op::Block);
  }
  labelOf_[&block] = out_.machine.currentLabel();
  blockOf_[labelOf_[&block]] = &block;
  change(alignment_.labels.after.lookup(&block));
  begun_.insert(&block);
  current_ = &block;
  for (size_t index = switches_.size(); index--;) addCases(index, block);
  out_.endWord();
  layOut(block);
  if (alignment_.borrowedReturns.empty() || block.getNextNode()) return;
  out_.moveTo(scope_.tokens.size() - 1);
  pushReturnLabel();
  out_.write(Op::Merge);
}

void BlockWriter::layOut(const BasicBlock &block) {
  auto below = laidOut_.upper_bound(layout_.lookup(&block));
  if (below != laidOut_.end()) {
    pushLabel(*below->second);
    out_.write(Op::Ahead);
    out_.endWord();
  }
  laidOut_[layout_.lookup(&block)] = &block;
}

// Writes the rest of `case 1 ... 5`, whose first value has just been written.
void BlockWriter::addRange(OpenSwitch &open, size_t rank) {
  int end = out_.position() + 2;
  if (scope_.tokens[end - 1].kind != FirstClangKind + int(clang::tok::ellipsis)) return;
  const Symbol *last = scope_.symbolAt(end);
  if (!last || last->kind != Symbol::Number) return;
  auto first = open.instruction->case_begin() + open.cases;
  for (unsigned count = 1;
       count < MostCasesInRange && open.cases + count < open.instruction->getNumCases(); count++) {
    const ConstantInt *value = (first + count)->getCaseValue();
    if ((first + count)->getCaseSuccessor() != first->getCaseSuccessor() ||
        value->getValue() != first->getCaseValue()->getValue() + count)
      return;
    if (last->literal.as(value->getType()) != value) continue;
    out_.moveTo(end);
    out_.write(Op::Sym);
    out_.write(Op::Through, rank);
    open.cases += count;
    return;
  }
}

void BlockWriter::addCases(size_t index, const BasicBlock &block) {
  OpenSwitch &open = switches_[index];
  const SwitchInst &choice = *open.instruction;
  size_t rank = switches_.size() - 1 - index;
  if (choice.getDefaultDest() == &block) {
    out_.write(Op::Default, rank);
    open.hasDefault = true;
  }
  for (; open.cases < choice.getNumCases() && choice.getSuccessor(open.cases + 1) == &block;
       open.cases++) {
    const ConstantInt *value = (choice.case_begin() + open.cases)->getCaseValue();
    Origins origins;
    if (int position = finder_.caseOf(*value, out_.position()); position >= 0)
      origins.of[value] = {position, {Op::Sym}};
    out_.constant(*value, origins, nullptr, true);
    out_.write(Op::Case, rank);
    if (origins.of.contains(value)) addRange(open, rank);
  }
  // End the switch at its epilogue or, if it has none, when an outer switch needs its next case.
  auto next = [&](const OpenSwitch &outer) {
    return is_contained(successors(outer.instruction), &block);
  };
  if (open.isComplete() &&
      ((stem(block) == "sw.epilog" && !std::exchange(closedAt_[&block], true)) ||
       any_of(ArrayRef(switches_).take_front(index), next))) {
    out_.write(Op::EndSwitch, rank);
    switches_.erase(switches_.begin() + index);
  }
}

}  // namespace codegen_ll
