// Schedules a function's values on the machine's stack. Instructions keep their order. Each result
// stays on the stack until its last use, and a constant or a name is pushed as early as the source
// has it, so that most instructions find their operands on top.
#include "encoder.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "operands.h"
#include "origins.h"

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
        finder_(scope, reference, alignment_, out_) {
    out_.label = [this](const BasicBlock &block) { pushLabel(block); };
  }

  std::vector<Step> run() {
    plan();
    placed_.push_back(&body_.getEntryBlock());
    for (size_t index = 0; index < plans_.size(); index++) {
      const Instruction &instruction = *plans_[index].instruction;
      if (instruction.getParent() != placed_.back()) beginBlock(*instruction.getParent());
      if (index + 1 == plans_.size()) declareSlots(scope_.tokens.size() + 1);
      for (Leaf *leaf : plans_[index].early) pushLeaf(*leaf);
      write(plans_[index]);
    }
    out_.write(Op::End);
    return std::move(out_.steps);
  }

 private:
  struct Leaf : Operand {
    const Instruction *user;
    Origins origins;
    bool pushed = false;
  };
  struct Plan {
    const Instruction *instruction;
    std::vector<Leaf> operands;
    int field = -1;
    size_t start;              // the first instruction of the tree that this one ends
    std::deque<Leaf *> early;  // operands of later instructions, pushed before this one
  };
  struct Slot {
    const AllocaInst *instruction;
    int declaredAt = -1;  // the position of the variable's name; -1 for a temporary
    bool made = false;
  };

  bool isComputed(const Value *value) const {
    return value && isa<Instruction>(value) && !slotIndex_.contains(value);
  }
  int positionOf(const Value *value) const { return alignment_.position.lookup(value); }

  void planSlot(const AllocaInst &instruction) {
    Slot slot{&instruction};
    const Declared *returned = out_.machine.returnSlotType();
    if (slots_.empty() && !returnSlot_ && instruction.getName() == "retval" &&
        !body_.hasStructRetAttr() && !body_.getReturnType()->isVoidTy() &&
        returned->type == instruction.getAllocatedType() && !instruction.use_empty()) {
      returnSlot_ = &instruction;
      slotIndex_[&instruction] = -1;
      return;
    }
    if (auto named = reference_.symbolOf.find(&instruction);
        named != reference_.symbolOf.end() &&
        scope_.symbols[named->second].declared->type == instruction.getAllocatedType())
      slot.declaredAt = nearestToken(
          scope_, 0, [&](int at) { return scope_.tokens[at].symbol == named->second; });
    slotIndex_[&instruction] = slots_.size();
    slots_.push_back(slot);
  }

  void plan() {
    DenseMap<const Value *, size_t> order;
    for (const Instruction &instruction : instructions(body_)) {
      auto *slot = dyn_cast<AllocaInst>(&instruction);
      if (slot && plans_.empty() && !slot->isArrayAllocation() &&
          slot->getArraySize()->getType()->isIntegerTy(32)) {
        planSlot(*slot);
        continue;
      }
      order[&instruction] = plans_.size();
      Plan &plan = plans_.emplace_back(Plan{&instruction, {}, -1, plans_.size()});
      for (const Operand &operand : operandsOf(instruction, out_))
        plan.operands.push_back({operand, &instruction, Origins()});
      if (auto *address = dyn_cast<GEPOperator>(&instruction))
        plan.field = finder_.fieldOf(instruction, *address);
      for (Leaf &leaf : reverse(plan.operands))
        if (isComputed(leaf.value))
          usesLeft_[leaf.value]++;
        else if (leaf.value && !isa<BasicBlock>(leaf.value))
          leaf.origins = finder_.find(instruction, *leaf.value);
    }
    std::optional<DominatorTree> dominators;
    DenseMap<const Value *, unsigned> usesLeft = usesLeft_;
    for (auto [index, plan] : enumerate(plans_)) {
      size_t next = index;
      for (Leaf &leaf : reverse(plan.operands)) {
        if (!isComputed(leaf.value)) {
          if (next < index) plans_[next].early.push_front(&leaf);
        } else if (--usesLeft[leaf.value] == 0 && order[leaf.value] < index) {
          next = std::min(next, plans_[order[leaf.value]].start);
        }
      }
      plan.start = next;
      // The value of `a ? b : c` or `a && b` begins with `a`.
      if (isa<PHINode>(plan.instruction) && plan.operands.size() == 2) {
        if (!dominators) dominators.emplace(*reference_.body);
        if (auto *node = dominators->getNode(plan.instruction->getParent()))
          if (size_t fork = order[node->getIDom()->getBlock()->getTerminator()]; fork < index)
            plan.start = std::min(plan.start, plans_[fork].start);
      }
    }
  }

  void makeSlot(size_t index) {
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
    if (slot.instruction->getAlign() !=
        (type->align ? Align(type->align) : body_.getDataLayout().getABITypeAlign(type->type)))
      out_.write(Op::Align, slot.instruction->getAlign().value());
    out_.write(slot.declaredAt >= 0 ? Op::Declare : Op::Temp,
               count_if(drop_begin(slots_, index), [](const Slot &later) { return later.made; }));
    slot.made = true;
  }

  // Makes the slots of the variables declared before `position`, and of unused temporaries among
  // them.
  void declareSlots(int position) {
    int back = out_.position();
    while (firstUnmade_ < slots_.size() && slots_[firstUnmade_].made) firstUnmade_++;
    for (size_t index = firstUnmade_; index < slots_.size(); index++) {
      const Slot &slot = slots_[index];
      if (slot.made || (slot.declaredAt < 0 && !slot.instruction->use_empty())) continue;
      if (slot.declaredAt >= position) break;
      if (slot.declaredAt < 0 && position <= int(scope_.tokens.size())) continue;
      makeSlot(index);
      if (slot.declaredAt < 0) out_.write(Op::Drop);
    }
    out_.moveTo(back);
  }

  void pushSlot(const Leaf &leaf) {
    if (leaf.value == returnSlot_) {
      const Declared *type = out_.machine.returnSlotType();
      Align usual =
          type->align ? Align(type->align) : body_.getDataLayout().getABITypeAlign(type->type);
      if (!std::exchange(returnSlotMade_, true) && returnSlot_->getAlign() != usual)
        out_.write(Op::Align, returnSlot_->getAlign().value());
      return out_.write(Op::Retval);
    }
    size_t index = slotIndex_.lookup(leaf.value);
    bool isNew = !slots_[index].made;
    if (isNew) makeSlot(index);
    if (slots_[index].declaredAt >= 0) {
      out_.moveTo(leaf.user->getDebugLoc() ? leaf.origins.of.at(leaf.value).position
                                           : slots_[index].declaredAt);
      out_.write(Op::Sym);
    } else if (!isNew) {
      out_.write(Op::Slot, temporaries_.end() - 1 - find(temporaries_, leaf.value));
    }
  }

  void pushLabel(const BasicBlock &block) {
    unsigned kind = alignment_.labelKind.lookup(&block);
    auto placed = find(reverse(placed_), &block);
    if (auto named = reference_.symbolOf.find(&block); named != reference_.symbolOf.end()) {
      out_.moveTo(nearestToken(scope_, out_.position(),
                               [&](int at) { return scope_.tokens[at].symbol == named->second; }));
      out_.write(Op::Sym);
    } else if (placed != placed_.rend()) {
      auto known = labelOf_.find(&block);
      if (known == labelOf_.end() ||
          out_.machine.labelPlacedAt(kind, positionOf(&block)) != known->second)
        return out_.write(Op::Ago, placed - placed_.rbegin());
      out_.moveTo(positionOf(&block));
      out_.write(Op::FirstKind + kind);
      out_.write(Op::Back);
    } else {
      std::vector<const BasicBlock *> &open = open_[kind];
      if (kind == labelKind("label") ||
          (kind == labelKind("return") && !open.empty() && open[0] != &block))
        throw Unsupported("two blocks with one name");
      auto found = find(reverse(open), &block);
      bool isNew = found == open.rend();
      out_.write(Op::FirstKind + kind);
      out_.write(isNew && kind != labelKind("return") ? Op::New : Op::Open,
                 isNew ? 0 : found - open.rbegin());
      if (isNew) open.push_back(&block);
    }
    labelOf_[&block] = out_.machine.stack().back().label;
  }

  void pushReturnLabel() {
    out_.write(Op::FirstKind + labelKind("return"));
    out_.write(Op::Open);
  }

  // A size that Clang computed, which one of the operands' types gives again.
  bool pushSize(const Leaf &leaf) {
    auto *number = dyn_cast<ConstantInt>(leaf.value);
    bool isSize = isa<MemIntrinsic>(leaf.user) ? leaf.value == leaf.user->getOperand(2)
                                               : stem(*leaf.user) == "sub.ptr.div";
    if (!number || !isSize || leaf.origins.of.contains(number)) return false;
    const auto &stack = out_.machine.stack();
    for (size_t depth = std::min<size_t>(stack.size(), isa<MemIntrinsic>(leaf.user) ? 2 : 1);
         depth--;) {
      const Declared *target = stack.end()[-1 - depth].target;
      if (!target || !target->type->isSized() ||
          !number->equalsInt(body_.getDataLayout().getTypeAllocSize(target->type)))
        continue;
      out_.write(Op::Size, depth);
      return true;
    }
    return false;
  }

  void pushLeaf(Leaf &leaf) {
    auto origin = leaf.origins.of.find(leaf.value);
    bool copied = origin != leaf.origins.of.end();
    int position = copied ? origin->second.position : positionOf(leaf.user);
    if (!leaf.user->getDebugLoc() && !copied)
      position = std::max(position, placed_.size() == 1 ? out_.position() : 0);
    if (leaf.user->getDebugLoc() || isa_and_nonnull<Argument>(leaf.value))
      declareSlots(position + (scope_.tokens[position].kind == ParameterName));
    if (!copied && !alignment_.implicit.contains(leaf.user)) out_.moveTo(position);
    auto *argument = dyn_cast_or_null<Argument>(leaf.value);
    if (!leaf.value)
      out_.write(Op::Mark);
    else if (alignment_.borrowedReturns.contains(leaf.user))
      pushReturnLabel();
    else if (auto *block = dyn_cast<BasicBlock>(leaf.value))
      pushLabel(*block);
    else if (slotIndex_.contains(leaf.value))
      pushSlot(leaf);
    else if (argument && argument->hasStructRetAttr() && argument->getArgNo() == 0)
      out_.write(Op::Retval);
    else if (argument && !copied)
      out_.write(Op::Argument, argument->getArgNo());
    else if (!pushSize(leaf))
      out_.constant(*leaf.value, leaf.origins, leaf.assumed, leaf.adopts);
    if (leaf.isCallee) out_.write(Op::Callee);
    leaf.pushed = true;
    stack_.push_back(&leaf);
  }

  // What stands for an operand on the stack: a result is shared, and a leaf is its user's own.
  const void *itemOf(const Leaf &leaf) const {
    return isComputed(leaf.value) ? static_cast<const void *>(leaf.value) : &leaf;
  }

  size_t operandsInPlace(const Plan &plan) const {
    auto inPlace = [&](const Leaf &leaf, const void *item) {
      return item == itemOf(leaf) &&
             (!isComputed(leaf.value) ||
              (usesLeft_.lookup(leaf.value) == 1 && (!leaf.isCallee || leaf.value->hasOneUse())));
    };
    size_t count = std::min(plan.operands.size(), stack_.size());
    while (count && !std::equal(plan.operands.begin(), plan.operands.begin() + count,
                                stack_.end() - count, inPlace))
      count--;
    return count;
  }

  void bring(Leaf &leaf) {
    bool computed = isComputed(leaf.value);
    if (!computed && !leaf.pushed) return pushLeaf(leaf);
    bool lastUse = !computed || --usesLeft_[leaf.value] == 0;
    auto found = std::find(stack_.begin(), stack_.end(), itemOf(leaf));
    out_.moveTo(positionOf(leaf.user));
    bool isForward = found == stack_.end();  // defined further down, as for the phi of a loop
    if (isForward) {
      out_.type(leaf.value->getType());
      out_.write(Op::Forward);
      forwards_.push_back(leaf.value);
    } else {
      out_.write(lastUse ? Op::Take : Op::Copy, stack_.end() - 1 - found);
      if (lastUse) stack_.erase(found);
    }
    if (computed && leaf.isCallee && (isForward || !leaf.value->hasOneUse()))
      out_.write(Op::Callee);
    stack_.push_back(nullptr);
  }

  void write(Plan &plan) {
    const Instruction &instruction = *plan.instruction;
    if (!isa<LoadInst>(instruction) || isa<LoadInst>(instruction.getOperand(0))) out_.endWord();
    size_t inPlace = operandsInPlace(plan);
    for (Leaf &leaf : MutableArrayRef(plan.operands).take_front(inPlace))
      if (isComputed(leaf.value)) usesLeft_[leaf.value]--;
    for (Leaf &leaf : drop_begin(plan.operands, inPlace)) bring(leaf);
    // Reading or writing a variable happens at its name, and a jump at its label.
    const Value *last = plan.operands.empty() ? nullptr : plan.operands.back().value;
    bool atName = last && inPlace < plan.operands.size() && !isComputed(last) &&
                  isa<LoadInst, StoreInst, BranchInst>(instruction);
    bool stays = atName || alignment_.implicit.contains(&instruction) ||
                 (!instruction.getDebugLoc() && placed_.size() == 1);
    if (!stays) out_.moveTo(positionOf(&instruction));
    writeOperation(instruction, plan.field, out_);
    stack_.resize(stack_.size() - plan.operands.size());
    if (auto *choice = dyn_cast<SwitchInst>(&instruction); choice && casesFollowBlocks(*choice))
      switches_.push_back({choice});
    if (instruction.getType()->isVoidTy()) return;
    for (size_t index = forwards_.size(); index--;) {
      if (forwards_[index] != &instruction) continue;
      out_.write(Op::Resolve, forwards_.size() - 1 - index);
      forwards_.erase(forwards_.begin() + index);
    }
    if (!usesLeft_.lookup(&instruction)) return out_.write(Op::Drop);
    stack_.push_back(&instruction);
    auto *call = instruction.hasOneUse() ? dyn_cast<CallInst>(instruction.user_back()) : nullptr;
    if (call && call->getCalledOperand() == &instruction) out_.write(Op::Callee);
  }

  void beginBlock(const BasicBlock &block) {
    out_.moveTo(positionOf(&block));
    pushLabel(block);
    out_.moveTo(positionOf(&block));
    out_.write(Op::Block);
    erase(open_[alignment_.labelKind.lookup(&block)], &block);
    placed_.push_back(&block);
    for (size_t index = switches_.size(); index--;) addCases(index, block);
    out_.endWord();
    if (alignment_.borrowedReturns.empty() || block.getNextNode()) return;
    out_.moveTo(scope_.tokens.size() - 1);
    pushReturnLabel();
    out_.write(Op::Merge);
  }

  void addCases(size_t index, const BasicBlock &block) {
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
    }
    // Close it where the source does, or, if that block is missing, where it is in the way.
    bool complete = open.hasDefault && open.cases == choice.getNumCases();
    auto next = [&](const OpenSwitch &outer) {
      return is_contained(successors(outer.instruction), &block);
    };
    if (complete && ((stem(block) == "sw.epilog" && !std::exchange(closedAt_[&block], true)) ||
                     any_of(ArrayRef(switches_).take_front(index), next))) {
      out_.write(Op::EndSwitch, rank);
      switches_.erase(switches_.begin() + index);
    }
  }

  struct OpenSwitch {
    const SwitchInst *instruction;
    unsigned cases = 0;
    bool hasDefault = false;
  };

  const Scope &scope_;
  const Reference &reference_;
  const Function &body_;
  Alignment alignment_;
  Speller out_;
  OriginFinder finder_;
  std::deque<Plan> plans_;
  DenseMap<const Value *, unsigned> usesLeft_;
  std::vector<const void *> stack_;
  std::vector<const Value *> forwards_, temporaries_;
  std::vector<Slot> slots_;
  DenseMap<const Value *, int> slotIndex_;
  size_t firstUnmade_ = 0;
  const AllocaInst *returnSlot_ = nullptr;
  bool returnSlotMade_ = false;
  std::vector<const BasicBlock *> placed_;
  std::map<unsigned, std::vector<const BasicBlock *>> open_;  // by kind
  DenseMap<const BasicBlock *, int> labelOf_;
  DenseMap<const BasicBlock *, bool> closedAt_;
  std::vector<OpenSwitch> switches_;
};

}  // namespace

std::vector<Step> encode(const Scope &scope, const Reference &reference) {
  return Encoder(scope, reference).run();
}

}  // namespace codegen_ll
