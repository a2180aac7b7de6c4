#include "encoder/conditions.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>

#include "encoder/alignment.h"

namespace codegen_ll {
using namespace llvm;
namespace {

const BranchInst *testAtEndOf(const BasicBlock *block) {
  auto *branch = block ? dyn_cast<BranchInst>(block->getTerminator()) : nullptr;
  return branch && branch->isConditional() ? branch : nullptr;
}

// Clang lays out a condition's blocks in the order of the source. So a condition is matched from
// its last test backwards, and the names of its blocks show where each operand begins.
class Matcher {
 public:
  explicit Matcher(const Reference &reference)
      : reference_(reference),
        structure_(reference.landmarks.structure),
        dominators_(*reference.body) {}

  Conditions run() {
    // An outer construct's blocks come later, and must claim the tests within its condition.
    for (const BasicBlock &block : reverse(*reference_.body)) {
      StringRef name = stem(block);
      if (name == "if.then") matchFork(block, Fork::If);
      if (name == "cond.true") matchFork(block, Fork::Choice);
      if (name == "land.rhs") matchFork(block, Fork::And);
      if (name == "lor.rhs") matchFork(block, Fork::Or);
    }
    return std::move(result_);
  }

 private:
  void matchFork(const BasicBlock &next, Fork::Kind kind) {
    const BranchInst *last = testAtEndOf(next.getPrevNode());
    if (!last || result_.tests.contains(last)) return;
    auto fork = structure_.forks.find({kind, reference_.landmarks.tokenOf(*last)});
    if (fork == structure_.forks.end()) return;
    const BasicBlock *other = last->getSuccessor(last->getSuccessor(0) == &next);
    bool rejoins = kind == Fork::And || kind == Fork::Or;
    if (rejoins && other->getPrevNode()->getSingleSuccessor() != other) return;
    tests_.clear();
    if (!match(fork->second.condition, last->getParent(), kind == Fork::Or ? other : &next,
               kind == Fork::Or ? &next : other))
      return;
    std::vector<Op> ops{kind == Fork::Or ? Op::OnFalse : Op::OnTrue};
    Op label = Op::FirstKind + labelKind(kind == Fork::If ? "if.false" : "cond.false");
    if (rejoins)
      result_.rejoins.insert(other);
    else
      ops.insert(ops.end(), {label, Op::Name});
    append(last->getParent(), fork->second.token, ops);
    tests_[last].otherExit = other;
    result_.tests.insert(tests_.begin(), tests_.end());
  }

  void append(const BasicBlock *block, int position, std::vector<Op> ops) {
    std::vector<Word> &words = tests_[block->getTerminator()].words;
    if (words.empty()) ops.insert(ops.begin(), Op::Fork);
    words.push_back({position, ops});
  }

  // Matches an operand that follows an operator, and returns its first block, which has this name.
  const BasicBlock *matchAfter(StringRef name, int condition, const BasicBlock *last,
                               const BasicBlock *yes, const BasicBlock *no) {
    const BasicBlock *firstTest = match(condition, last, yes, no);
    auto *node = firstTest ? dominators_.getNode(firstTest) : nullptr;
    while (node && stem(*node->getBlock()) != name) node = node->getIDom();
    return node ? node->getBlock() : nullptr;
  }

  // Returns the block that ends with the condition's first test; null if the blocks do not match.
  const BasicBlock *match(int index, const BasicBlock *last, const BasicBlock *yes,
                          const BasicBlock *no) {
    auto [kind, token, operands, colon] = structure_.conditions[index];
    if (kind == Condition::Test) {
      const BranchInst *test = testAtEndOf(last);
      if (!test || test->getSuccessor(0) != yes || test->getSuccessor(1) != no) return nullptr;
      tests_[test].token = token;
      return last;
    }
    if (kind == Condition::Not) {
      const BasicBlock *first = match(operands[0], last, no, yes);
      if (first) append(last, token, {Op::Invert});
      return first;
    }
    if (kind == Condition::Choice) {
      const BasicBlock *otherwise = matchAfter("cond.false", operands[2], last, yes, no);
      const BasicBlock *then =
          otherwise ? matchAfter("cond.true", operands[1], otherwise->getPrevNode(), yes, no)
                    : nullptr;
      const BasicBlock *first =
          then ? match(operands[0], then->getPrevNode(), then, otherwise) : nullptr;
      if (!first) return nullptr;
      append(then->getPrevNode(), token, {Op::OnTrue});
      append(otherwise->getPrevNode(), colon, {Op(1), Op::Take, Op::Block});
      append(last, colon, {Op::Choice});
      return first;
    }
    bool isAnd = kind == Condition::And;
    const BasicBlock *right =
        matchAfter(isAnd ? "land.lhs.true" : "lor.lhs.false", operands[1], last, yes, no);
    const BasicBlock *first =
        right ? match(operands[0], right->getPrevNode(), isAnd ? right : yes, isAnd ? no : right)
              : nullptr;
    if (!first) return nullptr;
    append(right->getPrevNode(), token, {isAnd ? Op::OnTrue : Op::OnFalse});
    append(last, token, {isAnd ? Op::Both : Op::Either});
    return first;
  }

  const Reference &reference_;
  const Structure &structure_;
  DominatorTree dominators_;
  DenseMap<const Value *, Test> tests_;  // of the condition being matched
  Conditions result_;
};

}  // namespace

Conditions matchConditions(const Reference &reference) { return Matcher(reference).run(); }

}  // namespace codegen_ll
