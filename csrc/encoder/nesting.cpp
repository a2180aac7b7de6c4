#include "encoder/nesting.h"

#include <llvm/IR/CFG.h>

#include "encoder/alignment.h"

namespace codegen_ll {
using namespace llvm;
using Change = LabelPlan::Change;

// The innermost statement of this kind whose keyword or parentheses hold the token.
const Statement *Nesting::statementWith(int token, Statement::Kind kind) const {
  const auto &all = reference_.landmarks.structure.statements;
  int nearby = 32;  // Only a statement expression puts other statements in between.
  for (auto next = all.upper_bound(token); next != all.begin() && nearby--;)
    if (const Statement &one = (--next)->second; one.kind == kind && token <= one.headerEnd)
      return &one;
  return nullptr;
}

int Nesting::add(LabelPlan::Label label) {
  if (label.block) assigned_.insert(label.block);
  plan_.labels.push_back(label);
  return plan_.labels.size() - 1;
}

int Nesting::reserve(std::vector<Change> &changes, std::string_view kind, int position) {
  changes.push_back({Change::Reserve, add({labelKind(kind)}), position});
  return changes.back().label;
}

void Nesting::findLoopsOfGotos() {
  DenseSet<const Value *> later;
  for (const BasicBlock &block : reverse(*reference_.body)) {
    for (const BasicBlock *to : successors(&block))
      if (!later.contains(to) && reference_.symbolOf.contains(to) && plan_.loops.insert(to).second)
        lastJumpsBack_[&block].push_back(add({labelKind("label"), to}));
    later.insert(&block);
  }
}

// Gives a block to the innermost statement that still lacks one of its name.
void Nesting::assign(const BasicBlock &block) {
  unsigned kind = labelKind(stem(block));
  if (!kind || assigned_.contains(&block) || reference_.symbolOf.contains(&block)) return;
  for (const Open &open : reverse(open_)) {
    for (int label : {open.middle, open.exit})
      if (label >= 0 && plan_.labels[label].kind == kind && !plan_.labels[label].block) {
        plan_.labels[label].block = &block;
        assigned_.insert(&block);
        return;
      }
    // No jump leaves a statement for the end of an outer `if`.
    if (kind == labelKind("if.end")) return;
  }
}

void Nesting::close(const BasicBlock *next) {
  auto [statement, head, middle, exit] = open_.back();
  open_.pop_back();
  for (int label : {middle, exit, head})
    if (label >= 0 && (label == head || !plan_.labels[label].block))
      plan_.before[next].push_back({Change::Discard, label, statement->end});
}

void Nesting::reach(const BasicBlock *block, int position) {
  while (!open_.empty() && open_.back().statement->end < position) close(block);
}

void Nesting::beginIf(int headerEnd, const BasicBlock &otherExit) {
  const Statement *statement = statementWith(headerEnd, Statement::If);
  if (!statement) return;
  Open &open = open_.emplace_back(Open{statement});
  (stem(otherExit) == "if.else" ? open.middle : open.exit) =
      add({labelKind("if.false"), &otherExit});
}

int Nesting::beginLoop(const BasicBlock &head) {
  StringRef name = stem(head);
  bool isFor = name == "for.cond", isDo = name == "do.body";
  if (!isFor && !isDo && name != "while.cond" && name != "while.body") return -1;
  const Statement *statement =
      statementWith(reference_.landmarks.tokenOf(*head.getPrevNode()->getTerminator()),
                    isFor  ? Statement::For
                    : isDo ? Statement::Do
                           : Statement::While);
  if (!statement || (!open_.empty() && open_.back().statement == statement)) return -1;
  Open &open = open_.emplace_back(Open{statement});
  if (!isDo || statement->middle >= 0) {
    open.head = add({labelKind(name), &head});
    plan_.loops.insert(&head);
  }
  std::vector<Change> &changes = plan_.after[&head];
  open.exit = reserve(changes,
                      isFor  ? "for.end"
                      : isDo ? "do.end"
                             : "while.end",
                      statement->keyword);
  if (statement->middle >= 0)
    open.middle = reserve(changes, isFor ? "for.inc" : "do.cond", statement->keyword);
  return statement->keyword;
}

int Nesting::begin(const BasicBlock &block, bool fallenInto) {
  assign(block);
  if (!assigned_.contains(&block)) return beginLoop(block);
  auto owns = [&](const Open &open) { return is(open.middle, block) || is(open.exit, block); };
  if (none_of(reverse(open_), owns)) return -1;
  while (!owns(open_.back())) close(&block);
  Open &open = open_.back();
  const Statement &statement = *open.statement;
  if (is(open.exit, block)) {
    close(&block);
    return statement.end;
  }
  if (statement.kind == Statement::If) {
    // The jump that ends the `then` branch opens `if.end`. Without such a jump, reserve the label.
    const BasicBlock *end = block.getPrevNode()->getSingleSuccessor();
    open.exit = fallenInto && stem(*end) == "if.end" && !assigned_.contains(end)
                    ? add({labelKind("if.end"), end})
                    : reserve(plan_.before[&block], "if.end", statement.middle);
  }
  return statement.middle;
}

int Nesting::end(const Instruction &terminator, int position) {
  const BasicBlock *block = terminator.getParent();
  for (int label : lastJumpsBack_.lookup(block))
    plan_.before[block->getNextNode()].push_back({Change::Discard, label, position});
  auto *choice = dyn_cast<SwitchInst>(&terminator);
  if (const Statement *statement = choice ? statementWith(position, Statement::Switch) : nullptr) {
    int exit = reserve(plan_.before[block->getNextNode()], "sw.epilog", position);
    plan_.labels[exit].endOf = choice;
    open_.push_back({.statement = statement, .exit = exit});
  }
  // The end of an `if` that has no known condition is not that of the `if` around it.
  for (const BasicBlock *to : successors(block))
    if (terminator.getNumSuccessors() > 1 && stem(*to) == "if.end")
      assigned_.insert(to);
    else
      assign(*to);
  for (const Open &open : reverse(open_)) {
    if (open.head < 0) continue;
    for (const BasicBlock *to : successors(block)) {
      if (is(open.head, *to)) return open.statement->end;
      if (is(open.exit, *to) && terminator.getNumSuccessors() == 2)
        return open.statement->headerEnd;
    }
    break;
  }
  return -1;
}

}  // namespace codegen_ll
