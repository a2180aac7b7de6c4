#include "encoder/alignment.h"

#include <clang/Basic/TokenKinds.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/IntrinsicInst.h>

#include "machine/ops.h"

namespace codegen_ll {
using namespace llvm;
namespace tok = clang::tok;
namespace {

class Aligner {
 public:
  Aligner(const Scope &scope, const Reference &reference)
      : scope_(scope),
        reference_(reference),
        marks_(reference.landmarks),
        last_(scope.tokens.size() - 1) {}

  Alignment run() {
    if (scope_.isOptimised())
      static_cast<Flow &>(result_) = flowOf(*reference_.body);
    else
      append_range(result_.order, make_pointer_range(*reference_.body));
    for (const BasicBlock *block : result_.order) {
      if (scope_.isOptimised())
        result_.position[block] = cursor_;
      else if (!block->isEntryBlock())
        placeBlock(*block);
      for (const Instruction &instruction : *block) placeInstruction(instruction);
    }
    return std::move(result_);
  }

 private:
  bool is(int position, std::initializer_list<tok::TokenKind> kinds) const {
    return any_of(kinds,
                  [&](int kind) { return scope_.tokens[position].kind == FirstClangKind + kind; });
  }
  bool isJump(int position) const {
    return is(position, {tok::kw_return, tok::kw_break, tok::kw_continue, tok::kw_goto});
  }
  template <class Test>
  int nextToken(Test test) const {
    for (int position = cursor_; position <= last_; position++)
      if (test(position)) return position;
    return cursor_;
  }
  int statementEnd() const {
    return nextToken(
        [&](int at) { return scope_.tokens[at].kind == Semi || scope_.tokens[at].kind == RBrace; });
  }

  int located(const Instruction &instruction) const {
    return locate(scope_, reference_, instruction);
  }

  // Whether this is a conversion that the source does not spell, such as an integer promotion.
  bool isImplicit(const Instruction &instruction, int position) const {
    StringRef name = stem(instruction);
    if (name == "arraydecay") return true;
    bool converts =
        isa<CastInst>(instruction) && is_contained({"conv", "frombool", "lnot.ext", ""}, name);
    return (converts || name.starts_with("tobool")) &&
           instruction.getOperand(0) == instruction.getPrevNode() &&
           scope_.tokens[position].kind != Cast;
  }

  // Whether this jumps to a last block that Clang reused as the return block without renaming it.
  bool borrowsBlock(const Instruction &instruction) const {
    auto *jump = dyn_cast<BranchInst>(&instruction);
    const BasicBlock *last = &reference_.body->back();
    return !scope_.isOptimised() && jump && jump->isUnconditional() &&
           jump->getSuccessor(0) == last && jump->getParent() != last &&
           isa<ReturnInst>(last->front()) && !last->getName().starts_with("return");
  }

  void placeInstruction(const Instruction &instruction) {
    int origin = instruction.isLifetimeStartOrEnd() ? -1 : located(instruction);
    int position = origin < 0 ? cursor_ : moved(instruction, origin);
    Span extent{position, position};
    if (auto found = marks_.extent.find(origin); found != marks_.extent.end())
      extent = found->second;
    if (scope_.tokens[position].kind == RParen || scope_.tokens[position].kind == RSquare)
      extent.last = position;
    if (stem(instruction).starts_with("bf.")) {
      int field = nearestToken(scope_, position, [&](int at) {
        return scope_.symbolAt(at) && scope_.symbolAt(at)->bits.width;
      });
      if (field >= 0) position = field;
    }
    // Place the load of `a.b += 1` at `b`, which may be the only token that has its type.
    if (scope_.isOptimised() && isa<LoadInst>(instruction) && position > extent.first &&
        !scope_.symbolAt(position) && scope_.symbolAt(position - 1) &&
        scope_.symbolAt(position - 1)->kind == Symbol::Field)
      position--;
    if (isImplicit(instruction, position)) {
      result_.implicit.insert(&instruction);
      position = cursor_;
    }
    if (origin >= 0 && is(origin, {tok::kw_return}) && borrowsBlock(instruction))
      result_.borrowedReturns.insert(&instruction);
    result_.extent[&instruction] = extent;
    result_.position[&instruction] = cursor_ = position;
  }

  // Clang locates a call, a subscript or a condition at its first token. Move it to the last, which
  // the model has reached by then as it goes from left to right.
  int moved(const Instruction &instruction, int origin) {
    auto takeEnd = [&](std::map<int, std::vector<int>> &ends, bool consume) {
      std::vector<int> &waiting = ends[origin];
      if (waiting.empty()) return origin;
      int end = waiting.front();
      // The optimiser may have duplicated the instruction, as it does when it rotates a loop.
      if (consume && (waiting.size() > 1 || !scope_.isOptimised())) waiting.erase(waiting.begin());
      return end;
    };
    StringRef name = stem(instruction);
    auto *branch = dyn_cast<BranchInst>(&instruction);
    auto leadsTo = [&](StringRef prefix) {
      return branch && any_of(branch->successors(),
                              [&](const BasicBlock *to) { return stem(*to).starts_with(prefix); });
    };
    bool logical = is(origin, {tok::ampamp, tok::pipepipe});
    if (auto choice = marks_.conditionals.find(origin);
        choice != marks_.conditionals.end() && !logical) {
      if (scope_.isOptimised() && branch && branch->isConditional()) return choice->second.first;
      if (leadsTo("cond.end") || (name == "cond" && isa<PHINode>(instruction)))
        return choice->second.last;
      if (leadsTo("cond.") || name == "cond") return choice->second.first;
    }
    if (branch && branch->isConditional() && !logical && marks_.conditionEnds.contains(origin))
      return marks_.conditionEnds[origin];
    if (isa<CallBase>(instruction)) return takeEnd(marks_.callEnds, true);
    if (name.starts_with("arrayidx") || name == "idxprom")
      return takeEnd(marks_.subscriptEnds, name != "idxprom");
    if (!instruction.isTerminator())
      for (const Value *operand : instruction.operands())
        if (auto *from = dyn_cast<Instruction>(operand);
            from && located(*from) == origin && result_.position.contains(from))
          return result_.position[from];
    return origin;
  }

  unsigned kindOf(const BasicBlock &block) const {
    if (reference_.symbolOf.contains(&block)) return labelKind("label");
    bool afterTest = any_of(predecessors(&block), [](const BasicBlock *from) {
      return from->getTerminator()->getNumSuccessors() > 1;
    });
    if (stem(block) == "if.else" || (stem(block) == "if.end" && afterTest))
      return labelKind("if.false");
    return labelKind(stem(block));
  }

  // The token that begins or ends a block, where there is one; else -1.
  int landmarkOf(const BasicBlock &block, unsigned kind) {
    if (kind == labelKind("label")) {
      int symbol = reference_.symbolOf.lookup(&block);
      return nearestToken(scope_, cursor_, [&](int at) {
        return scope_.tokens[at].kind == LabelName && scope_.tokens[at].symbol == symbol;
      });
    }
    if (kind == labelKind("return")) return last_;
    if (kind == labelKind("sw.bb") || kind == labelKind("sw.default"))
      return nextToken(
          [&](int at) { return at > lastCase_ && is(at, {tok::kw_case, tok::kw_default}); });
    if (kind == labelKind("for.cond"))
      for (int position = cursor_; position >= 0; position--)
        if (is(position, {tok::kw_for})) return position;
    if (kind == labelKind("land.end") || kind == labelKind("lor.end"))
      for (const BasicBlock *from : predecessors(&block))
        if (int origin = located(*from->getTerminator());
            origin >= 0 && is(origin, {tok::ampamp, tok::pipepipe}))
          return origin;
    if (kind == labelKind("if.end")) {
      auto &branches = marks_.elseBranches;
      auto found = find_if(
          branches, [&](Span span) { return span.first <= cursor_ && cursor_ <= span.last; });
      if (found == branches.end()) return -1;
      int end = found->last;
      branches.erase(found);
      return end;
    }
    return -1;
  }

  void placeBlock(const BasicBlock &block) {
    const Instruction *exit = block.getPrevNode()->getTerminator();
    int &exitPosition = result_.position[exit];
    bool leaves =
        isa<UnreachableInst, ReturnInst>(exit) || (located(*exit) >= 0 && isJump(exitPosition));
    bool fallsThrough = !leaves && isa<BranchInst>(exit) && exit->getNumSuccessors() == 1;
    unsigned kind = result_.labelKind[&block] = kindOf(block);
    int position = landmarkOf(block, kind);
    bool endsStatement = is_contained(
        {labelKind("if.false"), labelKind("for.inc"), labelKind("do.cond"), labelKind("sw.epilog")},
        kind);
    if (position < 0 && (leaves || (fallsThrough && endsStatement))) {
      position = statementEnd();
      if (leaves && position < last_ && scope_.tokens[position + 1].kind == RBrace) position++;
    }
    if (position < 0) position = cursor_;
    if (fallsThrough) exitPosition = position;
    if (is(position, {tok::kw_case, tok::kw_default})) lastCase_ = position;
    // An `else` block begins at the token before `else`, and its instructions come after it.
    result_.position[&block] = cursor_ = position;
    if (stem(block) == "if.else" && position < last_ && is(position + 1, {tok::kw_else})) cursor_++;
  }

  const Scope &scope_;
  const Reference &reference_;
  Landmarks marks_;  // a copy, since entries are removed as they are matched
  int last_, cursor_ = 0, lastCase_ = -1;
  Alignment result_;
};

}  // namespace

int locate(const Scope &scope, const Reference &reference, const Instruction &instruction) {
  int position = reference.landmarks.tokenOf(instruction);
  if (position >= 0 || isa<PHINode>(instruction)) return position;
  // The optimiser drops the debug location of an instruction that it moves or merges. Fall back on
  // a token whose expression had this value.
  for (int mention : reference.mentions.lookup(&instruction))
    if (!scope.symbolAt(mention) || !scope.symbolAt(mention)->isVariable()) return mention;
  return -1;
}

Alignment align(const Scope &scope, const Reference &reference) {
  return Aligner(scope, reference).run();
}

}  // namespace codegen_ll
