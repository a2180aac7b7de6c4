// A phi lists the edges that are known when its block begins, and leaves holes for those that jump
// back to it. Such a jump first feeds each phi of the block its value.
#include <llvm/IR/CFG.h>

#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;

// The edges into this block that the phi being listed has not named yet, newest first.
std::vector<Machine::Edge> Machine::unlistedEdges() const {
  std::vector<unsigned> listedFrom(labels_.size());
  for (const Entry &entry : reverse(stack_)) {
    if (entry.kind == Entry::Mark) break;
    if (entry.kind == Entry::Edge) listedFrom[entry.edgeFrom]++;
  }
  std::vector<Edge> edges;
  for (const Edge &edge : reverse(edges_)) {
    if (edge.to != placed_.back()) continue;
    if (listedFrom[edge.from])
      listedFrom[edge.from]--;
    else
      edges.push_back(edge);
  }
  return edges;
}

std::optional<Machine::Name> Machine::nameOfEdge(int from) const {
  std::vector<Edge> edges = unlistedEdges();
  auto wanted = find_if(edges, [&](const Edge &edge) { return edge.from == from; });
  if (wanted == edges.end()) return std::nullopt;
  auto isRival = [&](const Edge &edge) { return edge.position == wanted->position; };
  return Name{wanted->position, unsigned(std::count_if(edges.begin(), wanted, isRival))};
}

const Machine::PlacedPhi *Machine::awaitingPhi(const Entry &label) const {
  if (label.kind != Entry::Label || labels_[label.label].position < 0) return nullptr;
  int fed = label.phisFed;
  for (const PlacedPhi &phi : phis_)
    if (phi.label == label.label && !fed--) return &phi;
  return nullptr;
}

// The variable of the phi that is being listed or fed, or -1.
int Machine::ownVariable() const {
  if (const PlacedPhi *phi = awaitingPhi(peek(0))) return phi->variable;
  if (peek(0).kind != Entry::Edge) return -1;
  size_t depth = 0;
  while (peek(depth).kind != Entry::Mark) depth++;
  return peek(depth).variable;
}

uint16_t Machine::phiFacts() const {
  if (blockHasBody_) return 0;
  constexpr size_t Many = 3;
  size_t all = count_if(edges_, [&](const Edge &edge) { return edge.to == placed_.back(); });
  // An edge takes two entries of the stack, and the last one listed may still lack its value.
  size_t unlisted = !all                                    ? 0
                    : all >= (stack_.size() + 1) / 2 + Many ? Many
                                                            : unlistedEdges().size();
  return std::min(all, Many) + (Many + 1) * std::min(unlisted, Many);
}

void Machine::emitPhi(Type *type, ArrayRef<std::pair<Value *, BasicBlock *>> incoming,
                      const Declared *target, int variable) {
  PHINode *phi = PHINode::Create(type, incoming.size());
  for (auto [value, block] : incoming) phi->addIncoming(value, block);
  emit(phi, target);
  phis_.push_back({placed_.back(), variable, type, output_ ? phi : nullptr});
  if (variable >= 0) define({pop(), position_, variable});
}

void Machine::runPhiList() {
  Type *type = mainType(Op::PhiList)->type;
  require(type->isSized(), "a value of a type that has none");
  require(unlistedEdges().empty(), "a phi that leaves out an edge");
  std::vector<Entry> list = popTo(Entry::Mark);
  require(!list.empty(), "a phi with too few edges");
  int variable = pop().variable;
  std::vector<std::pair<Value *, BasicBlock *>> incoming;
  SmallDenseMap<int, std::pair<Value *, int>> valueFrom;
  const Declared *target = nullptr;
  for (auto entry = list.begin(); entry != list.end(); ++entry) {
    if (entry->kind == Entry::Hole) {
      incoming.emplace_back(PoisonValue::get(type), scope_->nowhere);
      continue;
    }
    int from = entry->edgeFrom;
    require(entry->kind == Entry::Edge && entry->edgeTo == placed_.back() && ++entry != list.end(),
            "a value without an edge");
    std::pair value(valueOf(*entry, type, from), entry->id);
    require(valueFrom.try_emplace(from, value).first->second == value, "two values from one block");
    incoming.emplace_back(value.first, labels_[from].block);
    if (!target) target = entry->target;
  }
  emitPhi(type, incoming, target, variable);
}

// The operation's number says which hole to fill. If there is no such hole, the value is appended.
void Machine::runFeed() {
  size_t hole = number();
  const PlacedPhi *phi = awaitingPhi(peek(1));
  require(phi, "no phi to feed");
  Value *value = popValue(phi->type);
  Entry &label = stack_.back();
  require(!label.phisFed++ || label.fedIn == placed_.back(), "a label that another block has fed");
  label.fedIn = placed_.back();
  if (!output_) return;
  PHINode &node = *phi->instruction;
  for (unsigned index = 0; index < node.getNumIncomingValues(); index++)
    if (node.getIncomingBlock(index) == scope_->nowhere && !hole--) {
      node.setIncomingValue(index, value);
      return node.setIncomingBlock(index, here().block);
    }
  node.addIncoming(value, here().block);
}

// Removes the incoming values that have no edge: holes that were never filled, and values that were
// fed for a jump that the model then did not write.
void Machine::dropHoles() {
  for (const PlacedPhi &phi : phis_)
    if (PHINode *node = phi.instruction) {
      SmallPtrSet<BasicBlock *, 8> from(pred_begin(node->getParent()), pred_end(node->getParent()));
      node->removeIncomingValueIf(
          [&](unsigned index) { return !from.contains(node->getIncomingBlock(index)); }, false);
    }
}

void Machine::runPhi(Op op) {
  if (op == Op::Feed) return runFeed();
  require(!blockHasBody_, "a phi in the middle of a block");
  switch (op) {
    case Op::PhiList: return runPhiList();
    case Op::Later: return stack_.push_back({Entry::Hole});
    case Op::PhiOf:
      require(symbol().isVariable(), "not a variable");
      return stack_.push_back({.kind = Entry::Mark, .variable = scope_->tokens[position_].symbol});
    case Op::From: {
      size_t rank = number();
      require(peek(0).kind != Entry::Edge, "an edge without a value");
      for (const Edge &edge : unlistedEdges())
        if (edge.position == position_ && !rank--)
          return stack_.push_back(
              {.kind = Entry::Edge, .edgeFrom = edge.from, .edgeTo = placed_.back()});
      return require(false, "no such edge");
    }
    default: {  // one value from the last edge, one from all the others, in Clang's order
      Type *type = mainType(op)->type;
      require(type->isSized(), "a value of a type that has none");
      Entry last = pop(), others = pop();
      std::vector<std::pair<Value *, BasicBlock *>> incoming;
      for (const Edge &edge : reverse(edges_))
        if (edge.to == placed_.back())
          incoming.emplace_back(valueOf(incoming.empty() ? last : others, type, edge.from),
                                labels_[edge.from].block);
      require(incoming.size() >= 2, "a phi with too few edges");
      std::rotate(incoming.begin(), incoming.begin() + 1, incoming.end());
      emitPhi(type, incoming, others.target ? others.target : last.target, -1);
    }
  }
}

}  // namespace codegen_ll
