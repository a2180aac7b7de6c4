// Operations on labels, blocks and the edges between them.
#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;

int Machine::newLabel(unsigned kind, int symbol) {
  BasicBlock *block = scope_->nowhere;
  if (output_)
    block = BasicBlock::Create(
        *context_, symbol < 0 ? LabelKinds[kind] : scope_->symbols[symbol].name, output_);
  labels_.push_back({kind, block, symbol});
  labels_.back().braces = scope_->tokens[position_].braces;
  // Open labels form a stack that follows the nesting of statements. The labels of a `goto`, a
  // `return` or a `case` do not nest, so they go to the bottom of it.
  bool crosses = is_contained({labelKind("label"), labelKind("return"), labelKind("sw.bb")}, kind);
  open_.insert(crosses ? open_.begin() : open_.end(), labels_.size() - 1);
  return labels_.size() - 1;
}

int Machine::labelPlacedAt(unsigned kind, int position) const {
  for (int label : reverse(placed_))
    if (labels_[label].kind == kind && labels_[label].position == position) return label;
  return -1;
}

// How many newer labels of the same kind there are: among the open labels if this one is open, and
// otherwise among the placed ones.
unsigned Machine::rankOfLabel(int label) const {
  const std::vector<int> &all = labels_[label].position < 0 ? open_ : placed_;
  return std::count_if(all.rbegin(), find(reverse(all), label),
                       [&](int other) { return labels_[other].kind == labels_[label].kind; });
}

bool Machine::dominates(int above, int below) const {
  while (above && labels_[below].depth > labels_[above].depth) below = labels_[below].dominator;
  return !above || above == below;
}

// Sets the current block's immediate dominator from the edges known so far. A loop's back edge
// comes later, and does not change it.
void Machine::findDominator() {
  int common = -1, arriving = 0;
  for (const Edge &edge : edges_) {
    arriving += edge.to == placed_.back();
    if (edge.to != placed_.back() || !labels_[edge.from].reached) continue;
    if (common < 0) common = edge.from;
    for (int other = edge.from; other != common;) {
      int &deeper = labels_[other].depth > labels_[common].depth ? other : common;
      deeper = labels_[deeper].dominator;
    }
  }
  Label &block = here();
  block.reached = common >= 0;
  block.dominator = block.reached ? common : placed_.end()[-2];
  const Label &dominator = labels_[block.dominator];
  block.depth = dominator.depth + 1;
  block.newest = dominator.newest;
  block.live = dominator.live;
  block.epoch = arriving == 1 ? dominator.epoch : ++epochs_;
}

// Bits that say whether a target of `return`, of `break` and of `continue` is already open.
uint16_t Machine::openExits() const {
  constexpr unsigned loopEnds[] = {labelKind("for.end"), labelKind("while.end"),
                                   labelKind("do.end")};
  constexpr unsigned Return = labelKind("return"), Case = labelKind("sw.bb"),
                     SwitchEnd = labelKind("sw.epilog"), ForStep = labelKind("for.inc"),
                     DoTest = labelKind("do.cond");
  uint16_t returns = 0, breaks = 0, loop = 0, continues = 0;
  for (int label : open_) {
    unsigned kind = labels_[label].kind;
    if (kind == Case) continue;  // there may be thousands
    returns |= kind == Return;
    breaks |= kind == SwitchEnd && !switches_.empty() && label >= switches_.back().firstLabel;
    continues |= kind == ForStep || kind == DoTest;
    if (auto *end = find(loopEnds, kind); end != std::end(loopEnds))
      loop = end - loopEnds + 1, continues = 0;
  }
  return returns | breaks << 1 | loop << 2 | continues << 4;
}

// The shortest ending terminates this block with `unreachable`, and then gives each open label a
// block that holds only `unreachable`.
size_t Machine::distanceToEnd() const {
  constexpr size_t PerLabel = 8, Unfinished = 1000;
  size_t distance =
      PerLabel * (count_if(open_, [&](int label) { return !isPlaced(label); }) +
                  count_if(switches_, [](const OpenSwitch &open) { return !open.hasDefault; }));
  auto hasKind = [&](int label) { return int(labels_[label].kind) == kind_ && !isPlaced(label); };
  if (terminated_ && argument_.empty() && prefix_.empty() && any_of(open_, hasKind))
    return distance + 1;
  if (!betweenInstructions()) return distance + Unfinished;
  if (!terminated_) return distance + 3;
  bool placeable =
      !stack_.empty() && peek(0).kind == Entry::Label && labels_[peek(0).label].position < 0;
  return distance + 2 * !placeable;
}

std::vector<std::pair<int, BasicBlock *>> Machine::labelledBlocks() const {
  std::vector<std::pair<int, BasicBlock *>> blocks;
  for (const Label &label : labels_)
    if (label.symbol >= 0 && !label.gone) blocks.emplace_back(label.symbol, label.block);
  return blocks;
}

BasicBlock *Machine::jumpTo(const Entry &label) {
  require(label.kind == Entry::Label && label.label != 0 && !labels_[label.label].gone,
          "a jump to what is no label");
  require(!awaitingPhi(label) && (!label.phisFed || label.fedIn == placed_.back()),
          "a jump that leaves a phi without a value");
  edges_.push_back({placed_.back(), label.label, position_});
  labels_[label.label].used = true;
  if (rewrites() && isPlaced(label.label)) needPhiValues(label.label);
  return labels_[label.label].block;
}

void Machine::runLabel(Op op) {
  require(kind_ >= 0, "a label without a kind");
  unsigned kind = std::exchange(kind_, -1);
  if (op == Op::New) return pushLabel(newLabel(kind));
  if (op == Op::Reserve) return void(newLabel(kind));
  if (op == Op::Name) {  // makes the label on the stack the newest open one, of this kind
    int label = popLabel();
    requireUnplaced(label);
    labels_[label].kind = kind;
    labels_[label].braces = scope_->tokens[position_].braces;
    if (output_) labels_[label].block->setName(LabelKinds[kind]);
    erase(open_, label);
    return open_.push_back(label);
  }
  if (op == Op::Back) {
    int label = labelPlacedAt(kind, position_);
    require(label >= 0, "no such block");
    return pushLabel(label);
  }
  size_t rank = number(), seen = 0;
  for (int label : reverse(op == Op::Ago ? placed_ : open_))
    if (labels_[label].kind == kind && seen++ == rank) return pushLabel(label);
  // A function has only one return block, so `open` also serves for its first mention.
  require(op == Op::Open && kind == labelKind("return") && rank == 0, "no such label");
  pushLabel(newLabel(kind));
}

int Machine::exitLabel(Op op) const {
  constexpr unsigned ends[] = {labelKind("for.end"), labelKind("while.end"), labelKind("do.end"),
                               labelKind("sw.epilog")};
  constexpr unsigned steps[] = {labelKind("for.inc"), labelKind("do.cond")};
  for (int label : reverse(open_)) {
    const Label &open = labels_[label];
    bool isHead = isPlaced(label) && open.symbol < 0;
    if (op == Op::Break ? is_contained(ends, open.kind) : isHead || is_contained(steps, open.kind))
      return label;
  }
  return -1;
}

void Machine::runExit(Op op) {
  int label = exitLabel(op);
  require(label >= 0, "no such label");
  pushLabel(label);
}

int Machine::popLabel() {
  int label = pop(Entry::Label).label;
  require(!labels_[label].gone, "no such label");
  return label;
}

void Machine::requireUnplaced(int label) const {
  require(!isPlaced(label) && !labels_[label].gone, "a label placed twice");
}

void Machine::beginBlock(int label, bool isLoop) {
  require(terminated_, "a block before the last one has ended");
  requireUnplaced(label);
  if (output_) labels_[label].block->moveAfter(labels_[lastInLayout_].block);
  lastBefore_ = std::exchange(lastInLayout_, label);
  auto isPast = [&](const Edge &edge) { return isPlaced(edge.to); };
  if (rewrites()) copy_if(edges_, std::back_inserter(pastEdges_), isPast);
  erase_if(edges_, isPast);
  labels_[label].position = position_;
  labels_[label].order = placed_.size();
  if (!isLoop) erase(open_, label);
  placed_.push_back(label);
  terminated_ = blockHasBody_ = false;
  findDominator();
  if (isLoop) here().epoch = ++epochs_;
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
    BasicBlock *otherwise = list.empty() ? here().block : jumpTo(list[0]);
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
  require(!blockHasBody_ && !blockHasPhis(), "a case in the middle of a block");
  BasicBlock *block = here().block;
  if (op == Op::Through) {
    require(!open->cases.empty(), "a range without a first case");
    APInt value = cast<ConstantInt>(open->cases.back())->getValue();
    APInt last = cast<ConstantInt>(valueOf(pop(Entry::Number), open->type))->getValue();
    require((last - value).ult(MostCasesInRange), "too many cases in a range");
    while (value != last) {
      edges_.push_back({open->block, placed_.back(), position_});
      addCase(*open, {Entry::Value, ConstantInt::get(open->type, ++value), nullptr, true}, block);
    }
    return findDominator();
  }
  edges_.push_back({open->block, placed_.back(), position_});
  findDominator();
  if (op == Op::Case) return addCase(*open, pop(), block);
  require(!std::exchange(open->hasDefault, true), "a second default");
  if (open->instruction) open->instruction->setDefaultDest(block);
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
    case Op::Block:
    case Op::Loop: return beginBlock(popLabel(), op == Op::Loop);
    case Op::Discard: {  // closes a loop's head, or a label that has turned out to be unneeded
      int label = popLabel();
      require(is_contained(open_, label), "the label is not open");
      erase(open_, label);
      erase_if(readsFromBefore_, [&](const Need &read) { return read.block == label; });
      if (isPlaced(label)) return;
      require(!labels_[label].used, "a label that is never placed");
      labels_[label].gone = true;
      if (output_) labels_[label].block->eraseFromParent();
      return;
    }
    case Op::Ahead: {  // lays the current block before an earlier one
      int label = popLabel();
      require(label && label != placed_.back() && labels_[label].position >= 0, "no such block");
      if (output_) here().block->moveBefore(labels_[label].block);
      lastInLayout_ = lastBefore_;
      return;
    }
    case Op::Merge: {  // a second name for the block that has just begun
      int label = popLabel();
      require(!blockHasBody_ && placed_.size() > 1 && !blockHasPhis(),
              "a label in the middle of a block");
      requireUnplaced(label);
      BasicBlock *merged = std::exchange(labels_[label].block, here().block);
      if (output_) {
        merged->replaceAllUsesWith(labels_[label].block);
        merged->eraseFromParent();
      }
      labels_[label].position = position_;
      erase(open_, label);
      for (Edge &edge : edges_)
        if (edge.to == label) edge.to = placed_.back();
      return findDominator();
    }
    default:
      require(terminated_, "the last block has no end");
      require(all_of(open_, [&](int label) { return isPlaced(label); }),
              "a label that is never placed");
      require(all_of(switches_, [](const OpenSwitch &open) { return open.hasDefault; }),
              "a switch without a default");
      dropHoles();
      if (output_ && !registers_.empty()) resolveRegisters();
      finished_ = true;
  }
}

}  // namespace codegen_ll
