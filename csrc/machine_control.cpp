// Operations on labels, blocks and the edges between them.
#include "machine.h"

namespace codegen_ll {
using namespace llvm;

int Machine::newLabel(unsigned kind, int symbol) {
  BasicBlock *block = scope_->nowhere;
  if (output_)
    block = BasicBlock::Create(
        *context_, symbol < 0 ? LabelKinds[kind] : scope_->symbols[symbol].name, output_);
  labels_.push_back({kind, block, symbol});
  // A `goto` or a `return` crosses the nesting that the open labels follow, so theirs go
  // underneath.
  bool crosses = kind == labelKind("label") || kind == labelKind("return");
  open_.insert(crosses ? open_.begin() : open_.end(), labels_.size() - 1);
  return labels_.size() - 1;
}

int Machine::labelPlacedAt(unsigned kind, int position) const {
  for (int label : reverse(placed_))
    if (labels_[label].kind == kind && labels_[label].position == position) return label;
  return -1;
}

// Which of the labels that leave a function, a switch, a loop or a loop's body are open already.
uint16_t Machine::openExits() const {
  constexpr unsigned loopEnds[] = {labelKind("for.end"), labelKind("while.end"),
                                   labelKind("do.end")};
  uint16_t returns = 0, breaks = 0, loop = 0, continues = 0;
  for (int label : open_) {
    unsigned kind = labels_[label].kind;
    returns |= kind == labelKind("return");
    breaks |= kind == labelKind("sw.epilog") && !switches_.empty() &&
              label >= switches_.back().firstLabel;
    continues |= kind == labelKind("for.inc") || kind == labelKind("do.cond");
    if (auto *end = find(loopEnds, kind); end != std::end(loopEnds))
      loop = end - loopEnds + 1, continues = 0;
  }
  return returns | breaks << 1 | loop << 2 | continues << 4;
}

std::vector<std::pair<int, BasicBlock *>> Machine::labelledBlocks() const {
  std::vector<std::pair<int, BasicBlock *>> blocks;
  for (const Label &label : labels_)
    if (label.symbol >= 0) blocks.emplace_back(label.symbol, label.block);
  return blocks;
}

BasicBlock *Machine::jumpTo(const Entry &label) {
  require(label.kind == Entry::Label && label.label != 0, "a jump to what is no label");
  edges_.emplace_back(placed_.back(), label.label);
  return labels_[label.label].block;
}

void Machine::runLabel(Op op) {
  if (op == Op::Ago) {
    size_t rank = number();
    require(rank < placed_.size(), "no such block");
    return pushLabel(placed_[placed_.size() - 1 - rank]);
  }
  require(kind_ >= 0, "a label without a kind");
  unsigned kind = std::exchange(kind_, -1);
  if (op == Op::New) return pushLabel(newLabel(kind));
  if (op == Op::Back) {
    int label = labelPlacedAt(kind, position_);
    require(label >= 0, "no such block");
    return pushLabel(label);
  }
  size_t rank = number(), seen = 0;
  for (int label : reverse(open_))
    if (labels_[label].kind == kind && seen++ == rank) return pushLabel(label);
  // A function has one return block, so its first mention need not be told from the others.
  require(kind == labelKind("return") && rank == 0, "no such open label");
  pushLabel(newLabel(kind));
}

// Cases join their switch as their blocks begin, so that the model need not foresee them.
void Machine::runSwitch(Op op) {
  auto addCase = [&](OpenSwitch &open, const Entry &number, BasicBlock *block) {
    auto *value = number.constant ? dyn_cast<ConstantInt>(valueOf(number, open.type)) : nullptr;
    require(value && !is_contained(open.cases, value), "not a new case");
    open.cases.push_back(value);
    if (open.instruction) open.instruction->addCase(value, block);
  };
  if (op == Op::Switch || op == Op::SwitchList) {
    std::vector<Entry> list;
    if (op == Op::SwitchList) {
      list = popTo(Entry::Mark);
      require(list.size() % 2, "a case without a label");
      pop();
    }
    Value *value = popValue();
    require(value->getType()->isIntegerTy(), "a switch on what is no integer");
    BasicBlock *otherwise = list.empty() ? labels_[placed_.back()].block : jumpTo(list[0]);
    OpenSwitch open{cast_or_null<SwitchInst>(place(SwitchInst::Create(value, otherwise, 0))),
                    value->getType(), placed_.back(), int(labels_.size())};
    for (size_t index = 1; index < list.size(); index += 2)
      addCase(open, list[index], jumpTo(list[index + 1]));
    if (op == Op::Switch) switches_.push_back(open);
    return;
  }
  size_t rank = number();
  require(rank < switches_.size(), "no open switch");
  auto open = switches_.end() - 1 - rank;
  if (op == Op::EndSwitch) {
    require(open->hasDefault, "a switch without a default");
    return void(switches_.erase(open));
  }
  require(!blockHasBody_, "a case in the middle of a block");
  BasicBlock *block = labels_[placed_.back()].block;
  edges_.emplace_back(open->block, placed_.back());
  if (op == Op::Case) return addCase(*open, pop(), block);
  require(!std::exchange(open->hasDefault, true), "a second default");
  if (open->instruction) open->instruction->setDefaultDest(block);
}

void Machine::runPhi(Op op) {
  require(!blockHasBody_, "a phi in the middle of a block");
  std::vector<std::pair<Value *, int>> incoming;
  const Declared *target = nullptr;
  Type *type = (op == Op::Phi ? mainType(op) : popType())->type;
  require(type->isSized(), "a value of a type that has none");
  if (op == Op::Phi) {  // one value from the last edge, one from all the others, in Clang's order
    target = peek(1).target ? peek(1).target : peek(0).target;
    Value *last = popValue(type), *others = popValue(type);
    for (auto [from, to] : reverse(edges_))
      if (to == placed_.back()) incoming.emplace_back(incoming.empty() ? last : others, from);
    require(incoming.size() >= 2, "a phi with too few edges");
    std::rotate(incoming.begin(), incoming.begin() + 1, incoming.end());
  } else {
    std::vector<Entry> list = popTo(Entry::Mark);
    pop();
    for (size_t index = 0; index < list.size(); index += 2) {
      require(index + 1 < list.size() && list[index + 1].kind == Entry::Label,
              "a value without a label");
      incoming.emplace_back(valueOf(list[index], type), list[index + 1].label);
    }
  }
  PHINode *phi = PHINode::Create(type, incoming.size());
  for (auto [value, label] : incoming) phi->addIncoming(value, labels_[label].block);
  emit(phi, target);
}

void Machine::runControl(Op op) {
  switch (op) {
    case Op::Ret: {
      Type *type = scope_->function->getReturnType();
      return emit(ReturnInst::Create(*context_, type->isVoidTy() ? nullptr : popValue(type)));
    }
    case Op::Br: return emit(BranchInst::Create(jumpTo(pop())));
    case Op::CondBr: {
      BasicBlock *no = jumpTo(pop()), *yes = jumpTo(pop());
      return emit(BranchInst::Create(yes, no, popValue(Type::getInt1Ty(*context_))));
    }
    case Op::IndirectBr: {
      std::vector<BasicBlock *> blocks;
      for (const Entry &label : popTo(Entry::Mark)) blocks.push_back(jumpTo(label));
      pop();
      IndirectBrInst *jump = IndirectBrInst::Create(popPointer(), blocks.size());
      for (BasicBlock *block : blocks) jump->addDestination(block);
      return emit(jump);
    }
    case Op::Unreachable: return emit(new UnreachableInst(*context_));
    case Op::Block: {
      int label = pop(Entry::Label).label;
      require(terminated_, "a block before the last one has ended");
      require(labels_[label].position < 0, "a label placed twice");
      if (output_) labels_[label].block->moveAfter(labels_[placed_.back()].block);
      labels_[label].position = position_;
      erase(open_, label);
      placed_.push_back(label);
      terminated_ = blockHasBody_ = false;
      return;
    }
    case Op::Merge: {  // a second name for the block that has just begun
      int label = pop(Entry::Label).label;
      require(!blockHasBody_ && placed_.size() > 1, "a label in the middle of a block");
      require(labels_[label].position < 0, "a label placed twice");
      BasicBlock *merged = std::exchange(labels_[label].block, labels_[placed_.back()].block);
      if (output_) {
        merged->replaceAllUsesWith(labels_[label].block);
        merged->eraseFromParent();
      }
      labels_[label].position = position_;
      erase(open_, label);
      return;
    }
    default:
      require(terminated_, "the last block has no end");
      require(open_.empty(), "a label that is never placed");
      require(stack_.empty() && forwards_.empty(), "a value that is never used");
      require(all_of(switches_, [](const OpenSwitch &open) { return open.hasDefault; }),
              "a switch without a default");
      finished_ = true;
  }
}

}  // namespace codegen_ll
