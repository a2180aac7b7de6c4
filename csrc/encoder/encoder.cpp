// Turns Clang's body of a function into the words that rebuild it, by scheduling its values on the
// machine's stack. Instructions keep their order. A result stays on the stack until its last use
// or, in optimised IR, its first. A constant or a name is pushed at the point where the source has
// it. So most instructions find their operands on top of the stack.
#include "encoder/encoder.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "encoder/blocks.h"
#include "encoder/operands.h"
#include "encoder/recall.h"
#include "encoder/rewrites.h"
#include "encoder/slots.h"
#include "encoder/views.h"

namespace codegen_ll {
using namespace llvm;
namespace {

class Encoder {
 public:
  Encoder(const Scope &scope, const Reference &reference)
      : scope_(scope),
        reference_(reference),
        body_(*reference.body),
        alignment_(align(scope, reference)),
        out_(scope),
        finder_(scope, reference, out_),
        recaller_(scope, reference, alignment_, out_, finder_),
        slots_(scope, reference, out_),
        blocks_(scope, reference, alignment_, out_, finder_),
        views_(reference.landmarks.structure, out_),
        rewriter_(reference.rewrites.get(), out_, blocks_) {
    recaller_.writeAgain = [this](const Site &site) { writeAlone(site); };
    out_.label = [this](const BasicBlock &block) { blocks_.pushLabel(block); };
  }

  std::vector<Step> run() {
    plan();
    for (size_t index = 0; index < plans_.size(); index++) {
      const Instruction &instruction = *plans_[index].instruction;
      if (instruction.getParent() != blocks_.current()) blocks_.begin(*instruction.getParent());
      if (index + 1 == plans_.size()) slots_.declareBefore(scope_.tokens.size() + 1);
      if (!isa<PHINode>(instruction))
        recaller_.copyBefore(alignment_.siteOf(instruction).extent.first, instruction);
      for (Leaf *leaf : plans_[index].early) pushLeaf(*leaf);
      write(plans_[index]);
    }
    blocks_.endFunction();
    out_.write(Op::End);
    return std::move(out_.steps);
  }

 private:
  // One operand of one instruction.
  struct Leaf : Operand {
    Site site;
    Origins origins;
    bool onStack = false;  // whether it is an earlier result that stays on the stack for this use
    bool pushed = false;
  };
  struct Plan {
    const Instruction *instruction;
    std::vector<Leaf> operands;
    int field = -1;
    size_t start = 0;          // the first instruction of the expression tree rooted at this one
    std::deque<Leaf *> early;  // operands of later instructions, pushed before this one
  };

  bool isComputed(const Value *value) const {
    return value && isa<Instruction>(value) && !slots_.has(value);
  }

  Leaf leafOf(const Operand &operand, const Site &site) {
    Leaf leaf{operand, site};
    bool named = !leaf.value || isComputed(leaf.value) || isa<BasicBlock>(leaf.value) ||
                 (scope_.isOptimised() && isa<Argument>(leaf.value));
    if (!named) leaf.origins = finder_.find(site, *leaf.value);
    return leaf;
  }

  Plan planOf(const Site &site) {
    Plan plan{site.user};
    if (auto *address = dyn_cast<GEPOperator>(site.user))
      plan.field = finder_.fieldOf(site, *address);
    std::vector<Operand> operands = operandsOf(*site.user, out_);
    if (alignment_.tests.contains(site.user)) operands.resize(1);
    for (const Operand &operand : reverse(operands)) plan.operands.push_back(leafOf(operand, site));
    std::reverse(plan.operands.begin(), plan.operands.end());
    return plan;
  }

  void planInstructions() {
    for (const BasicBlock *block : alignment_.order)
      for (const Instruction &instruction : *block) {
        auto *slot = dyn_cast<AllocaInst>(&instruction);
        if (slot && plans_.empty() && !slot->isArrayAllocation() &&
            slot->getArraySize()->getType()->isIntegerTy(32)) {
          slots_.plan(*slot);
          continue;
        }
        order_[&instruction] = plans_.size();
        Site site = alignment_.siteOf(instruction);
        if (slots_.markedBy(instruction, Intrinsic::lifetime_start) ||
            slots_.markedBy(instruction, Intrinsic::lifetime_end))
          plans_.push_back({&instruction});
        else
          plans_.push_back(planOf(site));
        for (Leaf &leaf : plans_.back().operands) {
          if (!isComputed(leaf.value)) continue;
          leaf.onStack = !scope_.isOptimised() ||
                         (!usesLeft_.lookup(leaf.value) && !recaller_.bindingOf(*leaf.value) &&
                          cast<Instruction>(leaf.value)->getParent() == block);
          usesLeft_[leaf.value] += leaf.onStack;
        }
      }
  }

  // Decides which operands to push early, so that they lie below the results computed after them.
  void plan() {
    planInstructions();
    std::optional<DominatorTree> dominators;
    DenseMap<const Value *, unsigned> usesLeft = usesLeft_;
    for (auto [index, plan] : enumerate(plans_)) {
      size_t next = index;
      const Value *phiBlock =
          isa<PHINode>(plan.instruction) ? plan.instruction->getParent() : nullptr;
      for (Leaf &leaf : reverse(plan.operands)) {
        if (!leaf.onStack) {
          if (next < index && !alignment_.rejoins.contains(phiBlock) &&
              (!order_.contains(leaf.value) || order_[leaf.value] < next))
            plans_[next].early.push_front(&leaf);
        } else if (--usesLeft[leaf.value] == 0 && order_[leaf.value] < index) {
          next = std::min(next, plans_[order_[leaf.value]].start);
        }
      }
      plan.start = next;
      // The value of `a ? b : c` or `a && b` begins with `a`.
      if (isa<PHINode>(plan.instruction) && plan.operands.size() == 2) {
        if (!dominators) dominators.emplace(*reference_.body);
        if (auto *node = dominators->getNode(plan.instruction->getParent()))
          if (size_t fork = order_[node->getIDom()->getBlock()->getTerminator()]; fork < index)
            plan.start = std::min(plan.start, plans_[fork].start);
      }
      // Phis must come first in a block, so no operand may be pushed early among them.
      if (scope_.isOptimised() && isa<PHINode>(plan.instruction))
        plan.start = order_[plan.instruction->getParent()->getFirstNonPHI()];
    }
  }

  void pushIncoming(const PHINode &phi, unsigned index, int position) {
    const Value &value = *phi.getIncomingValue(index);
    if (!isa<Constant>(value) && recaller_.holds(out_.machine.ownVariable(), value))
      return out_.write(Op::Own);
    Leaf leaf = leafOf({&value}, {&phi, position, {position, position}});
    pushLeaf(leaf);
    stack_.pop_back();
  }

  void listIncoming(const PHINode &phi) {
    const Recaller::Binding *binding = recaller_.bindingOf(phi);
    if (binding) out_.moveTo(binding->position);
    out_.write(binding ? Op::PhiOf : Op::Mark);
    for (auto [index, from] : enumerate(phi.blocks())) {
      if (!blocks_.hasBegun(from) || from == phi.getParent()) {
        out_.write(Op::Later);
        holes_[&phi].push_back(index);
        continue;
      }
      Machine::Name edge = *out_.machine.nameOfEdge(blocks_.labelOf(from));
      out_.endWord();
      out_.moveTo(edge.position);
      out_.write(Op::From, edge.rank);
      pushIncoming(phi, index, edge.position);
    }
    out_.endWord();
  }

  // Gives each phi of `block` its value for a back edge. The block's label is on top of the stack.
  void feed(const BasicBlock &block, const Site &jump) {
    for (const PHINode &phi : block.phis()) {
      auto &holes = holes_[&phi];
      auto *hole = find_if(holes, [&](unsigned index) {
        return phi.getIncomingBlock(index) == jump.user->getParent();
      });
      out_.endWord();
      pushIncoming(phi, *hole, jump.position);
      out_.write(Op::Feed, hole - holes.begin());
      holes.erase(hole);
    }
    out_.endWord();
    out_.moveTo(jump.position);
  }

  // Writes `size` for a constant that is the size of what an operand points at, as in a struct
  // copy.
  bool pushSize(const Leaf &leaf) {
    auto *number = dyn_cast<ConstantInt>(leaf.value);
    bool isSize = isa<MemIntrinsic>(leaf.site.user) ? leaf.value == leaf.site.user->getOperand(2)
                                                    : stem(*leaf.site.user) == "sub.ptr.div";
    if (!number || !isSize || leaf.origins.of.contains(number)) return false;
    bool shifts = leaf.site.user->isShift();
    const auto &stack = out_.machine.stack();
    for (size_t depth = std::min<size_t>(stack.size(), isa<MemIntrinsic>(leaf.site.user) ? 2 : 1);
         depth--;) {
      const Declared *target = stack.end()[-1 - depth].target;
      if (!target || !target->type->isSized() ||
          body_.getDataLayout().getTypeAllocSize(target->type) !=
              (shifts ? 1ull << number->getLimitedValue(63) : number->getLimitedValue()))
        continue;
      out_.write(Op::Size, depth);
      if (shifts) out_.write(Op::Log2);
      return true;
    }
    return false;
  }

  void spellLeaf(Leaf &leaf) {
    const Instruction &user = *leaf.site.user;
    auto origin = leaf.origins.of.find(leaf.value);
    bool copied = origin != leaf.origins.of.end();
    int position = copied ? origin->second.position : leaf.site.position;
    if (!alignment_.implicit.contains(&user)) views_.leaveFor(position);
    if (!user.getDebugLoc() && !copied)
      position = std::max(position, blocks_.current()->isEntryBlock() ? out_.position() : 0);
    if (!scope_.isOptimised() && (user.getDebugLoc() || isa_and_nonnull<Argument>(leaf.value)))
      slots_.declareBefore(position + (scope_.tokens[position].kind == ParameterName));
    bool followsCase =
        scope_.isOptimised() && isa<SwitchInst>(user) && isa_and_nonnull<BasicBlock>(leaf.value);
    if (!copied && !followsCase && !alignment_.implicit.contains(&user)) out_.moveTo(position);
    auto *argument = dyn_cast_or_null<Argument>(leaf.value);
    if (!leaf.value)
      out_.write(Op::Mark);
    else if (alignment_.borrowedReturns.contains(&user))
      blocks_.pushReturnLabel();
    else if (auto *block = dyn_cast<BasicBlock>(leaf.value))
      blocks_.pushLabel(*block, true);
    else if (slots_.has(leaf.value))
      slots_.push(leaf.value, copied && user.getDebugLoc() ? origin->second.position : -1);
    else if (argument && argument->hasStructRetAttr() && argument->getArgNo() == 0)
      out_.write(Op::Retval);
    else if (argument && !copied)
      out_.write(Op::Argument, argument->getArgNo());
    else if (!pushSize(leaf))
      out_.constant(*leaf.value, leaf.origins, leaf.assumed, leaf.adopts);
    if (slots_.has(leaf.value)) rewriter_.noteSlot(*leaf.value);
  }

  void pushLeaf(Leaf &leaf) {
    bool isNamed =
        isComputed(leaf.value) || (scope_.isOptimised() && isa_and_nonnull<Argument>(leaf.value));
    if (!isNamed || !recaller_.push(*leaf.value, leaf.site)) {
      if (isNamed) leaf.origins = finder_.find(leaf.site, *leaf.value);
      spellLeaf(leaf);
    }
    if (auto *block = dyn_cast_or_null<BasicBlock>(leaf.value);
        blocks_.hasBegun(block) && !block->phis().empty())
      feed(*block, leaf.site);
    if (leaf.isCallee) out_.write(Op::Callee);
    leaf.pushed = true;
    stack_.push_back(&leaf);
  }

  // An operand's key in `stack_`. All uses of a result share a key, and other operands do not.
  const void *itemOf(const Leaf &leaf) const {
    return leaf.onStack ? static_cast<const void *>(leaf.value) : &leaf;
  }

  // The number of leading operands that are already on top of the stack, in order.
  size_t operandsInPlace(const Plan &plan) const {
    auto inPlace = [&](const Leaf &leaf, const void *item) {
      return item == itemOf(leaf) &&
             (!leaf.onStack ||
              (usesLeft_.lookup(leaf.value) == 1 && (!leaf.isCallee || leaf.value->hasOneUse())));
    };
    size_t count = std::min(plan.operands.size(), stack_.size());
    while (count && !std::equal(plan.operands.begin(), plan.operands.begin() + count,
                                stack_.end() - count, inPlace))
      count--;
    return count;
  }

  // Pushes an operand, or moves or copies it to the top if it is already on the stack.
  void bring(Leaf &leaf) {
    if (!leaf.onStack && !leaf.pushed) return pushLeaf(leaf);
    bool lastUse = !leaf.onStack || --usesLeft_[leaf.value] == 0;
    auto found = std::find(stack_.begin(), stack_.end(), itemOf(leaf));
    if (found == stack_.end()) throw Unsupported("a value that is used above its definition");
    views_.leaveFor(leaf.site.position);
    out_.moveTo(leaf.site.position);
    out_.write(lastUse ? Op::Take : Op::Copy, stack_.end() - 1 - found);
    if (lastUse) stack_.erase(found);
    if (leaf.onStack && leaf.isCallee && !leaf.value->hasOneUse()) out_.write(Op::Callee);
    stack_.push_back(nullptr);
  }

  // Puts the remaining operands on top of the stack, and writes the instruction itself.
  void operate(Plan &plan, const Site &site, size_t inPlace) {
    const Instruction &instruction = *plan.instruction;
    for (Leaf &leaf : drop_begin(plan.operands, inPlace)) bring(leaf);
    // Reading or writing a variable happens at its name, and a jump at its label.
    const Value *last = plan.operands.empty() ? nullptr : plan.operands.back().value;
    bool atName = last && inPlace < plan.operands.size() &&
                  isa<LoadInst, StoreInst, BranchInst>(instruction) &&
                  (scope_.isOptimised() ? isa<BasicBlock>(last) : !isComputed(last));
    bool isImplicit = alignment_.implicit.contains(&instruction);
    if (!isImplicit && views_.leaveFor(site.position)) atName = false;
    bool stays = atName || isImplicit || (isa<PHINode>(instruction) && plan.operands.empty()) ||
                 (!instruction.getDebugLoc() && blocks_.current()->isEntryBlock());
    if (!stays) out_.moveTo(site.position);
    auto *address = dyn_cast<GEPOperator>(&instruction);
    stack_.resize(stack_.size() - plan.operands.size());
    if (auto test = alignment_.tests.find(&instruction); test != alignment_.tests.end())
      writeTest(test->second);
    else if (auto offset = address ? out_.byteOffset(*address) : std::nullopt)
      out_.advance(*address,
                   pathNear(scope_, site.position, out_.machine.stack().back().target, *offset),
                   site.extent);
    else if (!rewriter_.writeAccess(instruction))
      writeOperation(instruction, plan.field, out_);
  }

  void writeTest(const Test &test) {
    blocks_.writeTest(test);
    stack_.resize(out_.machine.stack().size());
    if (alignment_.rejoins.contains(test.otherExit)) stack_.back() = test.otherExit;
  }

  // Writes the jump from the right operand of a `&&` or `||` to the block that makes its value.
  bool writeRejoin(const Instruction &instruction) {
    const BasicBlock *next = instruction.getParent()->getNextNode();
    if (!instruction.isTerminator() || !alignment_.rejoins.contains(next)) return false;
    auto label = find(stack_, next);
    blocks_.rejoin(*next, stack_.end() - 1 - label);
    stack_.erase(label);
    return true;
  }

  // Writes an instruction together with its operands, none of which may be on the stack already.
  void writeAlone(const Site &site) {
    Plan plan = planOf(site);
    operate(plan, site, 0);
  }

  bool writeLifetime(const Instruction &instruction) {
    if (const Value *slot = slots_.markedBy(instruction, Intrinsic::lifetime_start)) {
      slots_.push(slot, -1);
      recaller_.noteId(*slot);
      out_.write(Op::Live);
    } else if (!(slot = slots_.markedBy(instruction, Intrinsic::lifetime_end))) {
      return false;
    } else if (auto rank = recaller_.hasId(*slot) ? out_.machine.rankOfLive(recaller_.idOf(*slot))
                                                  : std::nullopt) {
      out_.write(Op::Dead, *rank);
    } else {
      writeAlone(alignment_.siteOf(instruction));
    }
    out_.endWord();
    return true;
  }

  // Leaves the result on the stack, gives it to a variable, or drops it.
  void settle(const Instruction &instruction) {
    const Recaller::Binding *binding = recaller_.bindingOf(instruction);
    recaller_.noteNewest(instruction);
    if (slots_.bindArray(instruction)) return;
    // End the word here. The machine's state then tells the model whether the instruction repeats
    // an earlier one, before it chooses the next operation.
    if (scope_.isOptimised() && !isa<CallInst, PHINode>(instruction)) out_.endWord();
    if (binding && isa<PHINode>(instruction)) return;
    if (binding) out_.moveTo(binding->position);
    if (!usesLeft_.lookup(&instruction)) return out_.write(binding ? Op::Bind : Op::Drop);
    stack_.push_back(&instruction);
    auto *call = instruction.hasOneUse() ? dyn_cast<CallInst>(instruction.user_back()) : nullptr;
    if (call && call->getCalledOperand() == &instruction) out_.write(Op::Callee);
  }

  void write(Plan &plan) {
    const Instruction &instruction = *plan.instruction;
    if (!isa<LoadInst>(instruction) || isa<LoadInst>(instruction.getOperand(0))) out_.endWord();
    if (writeLifetime(instruction) || writeRejoin(instruction)) return;
    if (auto *phi = dyn_cast<PHINode>(&instruction); phi && !isPlainPhi(*phi, scope_))
      listIncoming(*phi);
    size_t inPlace = operandsInPlace(plan);
    for (Leaf &leaf : MutableArrayRef(plan.operands).take_front(inPlace))
      if (leaf.onStack) usesLeft_[leaf.value]--;
    operate(plan, alignment_.siteOf(instruction), inPlace);
    if (auto *choice = dyn_cast<SwitchInst>(&instruction);
        choice && casesFollowBlocks(*choice, scope_))
      blocks_.awaitCases(*choice);
    if (!rewriter_.follow(instruction) && !instruction.getType()->isVoidTy()) settle(instruction);
  }

  const Scope &scope_;
  const Reference &reference_;
  const Function &body_;
  Alignment alignment_;
  Speller out_;
  OriginFinder finder_;
  Recaller recaller_;
  SlotWriter slots_;
  BlockWriter blocks_;
  ViewWriter views_;
  RewriteWriter rewriter_;
  DenseMap<const Value *, size_t> order_;
  std::deque<Plan> plans_;
  DenseMap<const Value *, unsigned> usesLeft_;
  std::vector<const void *> stack_;
  DenseMap<const PHINode *, SmallVector<unsigned, 1>> holes_;
};

}  // namespace

std::vector<Step> encode(const Scope &scope, const Reference &reference) {
  if (scope.isOptimised()) return Encoder(scope, reference).run();
  Reference followed = reference;
  // The words of -Ossa follow the body from before its passes.
  if (reference.rewrites) {
    followed.body = reference.rewrites->before;
    followed.symbolOf = reference.rewrites->symbolOf;
  }
  nameVariableArrays(scope, followed);
  try {
    return Encoder(scope, followed).run();
  } catch (const InvalidProgram &) {
    // The blocks did not match the source's statements after all. Plain labels fit any body.
    followed.landmarks.structure = {};
    return Encoder(scope, followed).run();
  }
}

}  // namespace codegen_ll
