#include "encoder/alignment.h"

#include <clang/Basic/TokenKinds.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/IntrinsicInst.h>

#include "machine/machine.h"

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
        last_(scope.tokens.size() - 1),
        nesting_(reference, result_.labels) {}

  Alignment run() {
    if (scope_.isOptimised()) {
      static_cast<Flow &>(result_) = flowOf(*reference_.body);
    } else {
      append_range(result_.order, make_pointer_range(*reference_.body));
      static_cast<Conditions &>(result_) = matchConditions(reference_);
      if (scope_.level == Level::SSA) nesting_.findLoopsOfGotos();
    }
    for (const BasicBlock *block : result_.order) {
      if (scope_.isOptimised())
        result_.position[block] = cursor_;
      else if (!block->isEntryBlock())
        placeBlock(*block);
      for (const Instruction &instruction : *block) placeInstruction(instruction);
      if (!scope_.isOptimised()) placeTerminator(*block->getTerminator());
    }
    nesting_.reach(nullptr, last_ + 1);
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
           isa<ReturnInst>(last->getTerminator()) && stem(*last) != "return" &&
           !stem(*last).starts_with("cleanup");
  }

  // Clang saves the stack for a variable-length array, but locates that at the scope's brace.
  bool savesStack(const Instruction &instruction) const {
    auto *save = dyn_cast<IntrinsicInst>(isa<StoreInst>(instruction) ? instruction.getOperand(0)
                                                                     : &instruction);
    return !scope_.isOptimised() && save && save->getIntrinsicID() == Intrinsic::stacksave;
  }

  // The mask that clears a bit-field, if this instruction is part of a store to one.
  static const ConstantInt *holeOf(const Instruction &instruction) {
    for (const Instruction *next = &instruction; stem(*next).starts_with("bf.");
         next = next->getNextNode()) {
      if (next != &instruction && isa<LoadInst>(next)) break;
      auto *clear = stem(*next) == "bf.set" ? dyn_cast<Instruction>(next->getOperand(0)) : nullptr;
      if (clear && clear->isBinaryOp()) return dyn_cast<ConstantInt>(clear->getOperand(1));
    }
    return nullptr;
  }

  int bitFieldOf(const Instruction &instruction, int origin) const {
    // All of an initialiser list's stores are located at its brace.
    int from = origin < 0 || scope_.tokens[origin].kind == LBrace ? cursor_ : origin;
    auto nearestWith = [&](const ConstantInt *hole) {
      return nearestToken(scope_, from, [&](int at) {
        const Symbol *field = scope_.symbolAt(at);
        return field && field->bits.width &&
               (!hole || bitFieldPart(field->bits, BitsPart::Hole, APInt())
                                 .sextOrTrunc(hole->getBitWidth()) == hole->getValue());
      });
    };
    return nearestWith(scope_.isOptimised() ? nullptr : holeOf(instruction));
  }

  void placeInstruction(const Instruction &instruction) {
    bool isUnplaced = instruction.isLifetimeStartOrEnd() || savesStack(instruction);
    int origin = isUnplaced ? -1 : located(instruction);
    int position = origin < 0 ? cursor_ : moved(instruction, origin);
    Span extent{position, position};
    if (auto found = marks_.extent.find(origin); found != marks_.extent.end())
      extent = found->second;
    if (scope_.tokens[position].kind == RParen || scope_.tokens[position].kind == RSquare)
      extent.last = position;
    if (stem(instruction).starts_with("bf."))
      if (int field = bitFieldOf(instruction, origin); field >= 0) position = field;
    // Place the load of `a.b += 1` at `b`, which may be the only token that has its type.
    if (scope_.isOptimised() && isa<LoadInst>(instruction) && position > extent.first &&
        !scope_.symbolAt(position) && scope_.symbolAt(position - 1) &&
        scope_.symbolAt(position - 1)->kind == Symbol::Field)
      position--;
    if (isImplicit(instruction, position)) {
      result_.implicit.insert(&instruction);
      // The cursor is right only if the previous instruction made the operand. An array variable
      // has no such instruction.
      if (scope_.isOptimised() || instruction.getOperand(0) == instruction.getPrevNode())
        position = cursor_;
    }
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
    if (kind == labelKind("land.end") || kind == labelKind("lor.end"))
      for (const BasicBlock *from : predecessors(&block))
        if (int origin = located(*from->getTerminator());
            origin >= 0 && is(origin, {tok::ampamp, tok::pipepipe}))
          return origin;
    return -1;
  }

  void placeTerminator(const Instruction &exit) {
    int &position = result_.position[&exit];
    // The branch that follows `if (x) break;` is located at the `break` too.
    int origin = located(exit);
    bool jumps = origin >= 0 && isJump(origin) && jumpsSeen_.insert(origin).second;
    leaves_ = jumps || isa<UnreachableInst, ReturnInst>(exit);
    fallsThrough_ = !leaves_ && isa<BranchInst>(exit) && exit.getNumSuccessors() == 1;
    if (auto test = result_.tests.find(&exit); test != result_.tests.end()) {
      const auto &[token, words, otherExit] = test->second;
      position = token;
      cursor_ = words.back().position;
      if (otherExit && stem(*exit.getParent()->getNextNode()) == "if.then")
        nesting_.beginIf(cursor_, *otherExit);
    } else if (jumps && is(origin, {tok::kw_return}) && borrowsBlock(exit)) {
      result_.borrowedReturns.insert(&exit);
    } else if (int token = nesting_.end(exit, position); token >= 0 && !jumps) {
      position = cursor_ = token;
      fallsThrough_ = false;
    }
  }

  void placeBlock(const BasicBlock &block) {
    unsigned kind = result_.labelKind[&block] = kindOf(block);
    int position = nesting_.begin(block, fallsThrough_);
    if (position < 0) {
      position = landmarkOf(block, kind);
      if (position >= 0) nesting_.reach(&block, position);
    }
    if (position < 0 && leaves_) position = statementEnd();
    if (position < 0) position = cursor_;
    if (fallsThrough_) result_.position[block.getPrevNode()->getTerminator()] = position;
    if (is(position, {tok::kw_case, tok::kw_default})) lastCase_ = position;
    result_.position[&block] = cursor_ = position;
  }

  const Scope &scope_;
  const Reference &reference_;
  Landmarks marks_;  // a copy, since entries are removed as they are matched
  int last_, cursor_ = 0, lastCase_ = -1;
  Alignment result_;
  Nesting nesting_;
  DenseSet<int> jumpsSeen_;
  bool leaves_ = false, fallsThrough_ = false;  // how the last block ended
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
