// Variables in registers, at -Ossa. The model says which variables these are, and asks for each
// phi with a word of its own. Which value a `get` reads then follows from those words, and is
// filled in when the function ends. A phi that the model does not ask for is not made.
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>

#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;

constexpr int Unassigned = -1;

// By label, the blocks that jump to it, in the order of their jumps.
std::vector<SmallVector<int, 2>> Machine::predecessors() const {
  std::vector<SmallVector<int, 2>> from(labels_.size());
  for (const Edge &edge : concat<const Edge>(pastEdges_, edges_))
    from[edge.to].push_back(edge.from);
  return from;
}

// Follows copies such as `a = b` back to the assignment that made the value.
int Machine::sourceOf(int assignment) const {
  while (assignment != Unassigned && assignments_[assignment].readFrom >= 0) {
    const Assignment &copy = assignments_[assignment];
    auto lateness = [&](int index) {
      const Assignment &one = assignments_[index];
      return std::tuple(labels_[one.block].order, !one.isPhi, index);
    };
    int source = Unassigned;
    for (int index = 0; index < int(assignments_.size()); index++) {
      const Assignment &one = assignments_[index];
      if (one.variable == copy.readFrom && (one.isPhi || index < copy.readAfter) &&
          (source == Unassigned || lateness(index) > lateness(source)) &&
          dominates(one.block, copy.madeIn))
        source = index;
    }
    if (source == Unassigned) break;
    assignment = source;
  }
  return assignment;
}

// Records the open loops that read the register's value from before them, as `passes(head)` tells.
void Machine::noteReadFromBefore(int variable, function_ref<bool(int)> passes) {
  for (int head : open_) {
    auto isKnown = [&](const Need &read) {
      return read.variable == variable && read.block == head;
    };
    if (!isPlaced(head) || !passes(head) || any_of(readsFromBefore_, isKnown)) continue;
    readsFromBefore_.push_back({variable, head});
    loopsChanged_ = true;
  }
}

// A block on the way to `need` at which the edges so far bring different values; or -1.
int Machine::disagreementFor(const Need &need) {
  auto order = [&](int block) { return labels_[block].order; };
  SmallDenseMap<int, int, 16> holds;  // by block, the assignment that is in force at its end
  int latest = 0;
  for (auto [index, one] : enumerate(assignments_)) {
    if (one.variable != need.variable) continue;
    if (!one.isPhi || !holds.contains(one.block)) holds[one.block] = index;
    if (order(one.block) > order(latest)) latest = one.block;
  }
  holds.try_emplace(0, Unassigned);
  if (dominates(latest, need.block)) {
    noteReadFromBefore(need.variable, [&](int head) {
      return order(latest) < order(head) && order(head) <= order(need.block);
    });
    return -1;
  }

  // The blocks that the value passes through unchanged.
  auto from = predecessors();
  SetVector<int> passed;
  if (!holds.contains(need.block)) passed.insert(need.block);
  for (size_t next = 0; next < passed.size(); next++)
    for (int earlier : from[passed[next]])
      if (!holds.contains(earlier)) passed.insert(earlier);
  noteReadFromBefore(need.variable, [&](int head) { return passed.contains(head); });
  auto blocks = passed.takeVector();
  sort(blocks, [&](int one, int other) { return order(one) < order(other); });

  auto agree = [&](int one, int other, int block) {
    if (one == other) return true;
    one = sourceOf(one), other = sourceOf(other);
    if (one == other) return true;
    const Assignment &known = assignments_[std::max(one, other)];
    // An unassigned register needs no phi if the other edge's value dominates the block.
    if (std::min(one, other) == Unassigned) {
      int madeIn = known.isPhi ? known.block : known.madeIn;
      return madeIn != block && dominates(madeIn, block);
    }
    const Assignment &second = assignments_[std::min(one, other)];
    return !known.isPhi && !second.isPhi && known.id == second.id && known.fixed == second.fixed;
  };
  for (bool changed = true; std::exchange(changed, false);)
    for (int block : blocks)
      for (int earlier : from[block]) {
        if (!holds.contains(earlier)) continue;
        int arriving = holds[earlier];
        auto [held, isNew] = holds.try_emplace(block, arriving);
        if (!agree(held->second, arriving, block)) return block;
        changed |= isNew || (held->second == Unassigned && arriving != Unassigned);
        if (held->second == Unassigned) held->second = arriving;
      }
  return -1;
}

void Machine::findDisagreement() {
  for (disagreement_ = -1; !needs_.empty(); needs_.pop_back())
    if ((disagreement_ = disagreementFor(needs_.back())) >= 0) return;
}

void Machine::addPhi(int variable, int block) {
  assignments_.push_back({lastRegister_ = variable, block});
  for (const Edge &edge : concat<const Edge>(pastEdges_, edges_))
    if (edge.to == block) needs_.push_back({variable, edge.from});
  findDisagreement();
}

// A jump back needs a value for each phi of its target.
void Machine::needPhiValues(int head) {
  for (const Assignment &one : assignments_)
    if (one.isPhi && one.block == head) needs_.push_back({one.variable, placed_.back()});
  findDisagreement();
}

SmallVector<int, 2> Machine::loopsUsingRegister() const {
  SmallVector<int, 2> heads;
  for (auto [variable, head] : readsFromBefore_) {
    if (variable != lastRegister_) continue;
    bool isSet = false, hasPhi = false;
    for (const Assignment &one : assignments_) {
      if (one.variable != variable) continue;
      isSet |= !one.isPhi && labels_[one.block].order >= labels_[head].order;
      hasPhi |= one.isPhi && one.block == head;
    }
    if (isSet && !hasPhi) heads.push_back(head);
  }
  sort(heads, [&](int one, int other) { return labels_[one].order > labels_[other].order; });
  return heads;
}

void Machine::runRegister(Op op) {
  if (op == Op::Join) {
    require(hasDisagreement(), "no block at which values disagree");
    return addPhi(needs_.back().variable, disagreement_);
  }
  if (op == Op::Carry) {
    SmallVector<int, 2> heads = loopsUsingRegister();
    size_t rank = number();
    require(rank < heads.size(), "no such loop");
    loopsChanged_ = true;
    return addPhi(lastRegister_, heads[rank]);
  }
  Entry address = pop(Entry::Value);
  require(address.inRegister >= 0, "not a register");
  auto [type, slot] = registers_[lastRegister_ = address.inRegister];
  needs_.clear();
  disagreement_ = -1;
  if (op == Op::Set) {
    Entry stored = peek(0);
    Value *value = popValue(type);
    emit(new StoreInst(value, slot, false, Align()));
    noteStore(address, stored, value);
    assignments_.push_back({lastRegister_, placed_.back(), false, stored.id,
                            stored.id == -1 ? value : nullptr, stored.madeIn, stored.readFrom,
                            stored.readAfter});
    loopsChanged_ = true;
    return;
  }
  require(!terminated_, "an instruction after the end of a block");
  // Within an epoch, all reads of a register have one value number.
  size_t digest = accessDigest(address, type);
  if (const Definition *earlier = findRecent(digest, true)) {
    stack_.push_back(earlier->entry);
  } else {
    stack_.push_back({.kind = Entry::Value,
                      .value = place(new LoadInst(type, slot, "", false, Align())),
                      .id = ids_++,
                      .madeIn = placed_.back(),
                      .readFrom = lastRegister_,
                      .readAfter = int(assignments_.size())});
    define({stack_.back(), position_, -1, digest});
    needs_.push_back({lastRegister_, placed_.back()});
    findDisagreement();
  }
  stack_.back().target = type->isPointerTy() ? address.target->inner : nullptr;
  stack_.back().origin = Origin::FirstOpcode + 2 * Instruction::Load;
  noteDeclaredType(address.target);
}

// Until now, the output has used a slot for each register. This makes the phis that were asked for,
// replaces each load by the value that reaches it, and deletes the slots.
void Machine::resolveRegisters() {
  using Place = std::pair<const Value *, const BasicBlock *>;  // a slot and a block
  DenseMap<Place, Instruction *> atStart, atEnd;               // the phi or store in force there
  SmallVector<std::pair<PHINode *, Value *>> phis;
  for (const Assignment &one : assignments_) {
    if (!one.isPhi) continue;
    auto [type, slot] = registers_[one.variable];
    BasicBlock *block = labels_[one.block].block;
    phis.emplace_back(PHINode::Create(type, 2, slot->getName(), block->begin()), slot);
    atStart[{slot, block}] = atEnd[{slot, block}] = phis.back().first;
  }
  DenseSet<const Value *> slots;
  for (const Register &one : registers_) slots.insert(one.slot);
  SmallVector<std::pair<Instruction *, Instruction *>> accesses;  // each with `atEnd` at that point
  for (Instruction &access : instructions(*output_))
    if (Value *slot = getLoadStorePointerOperand(&access); slots.contains(slot)) {
      accesses.emplace_back(&access, atEnd.lookup({slot, access.getParent()}));
      if (isa<StoreInst>(access)) atEnd[{slot, access.getParent()}] = &access;
    }

  // Where the model asked for no phi, the first edge that brings a value decides.
  DenseMap<const BasicBlock *, SmallVector<BasicBlock *, 2>> from;
  for (const Edge &edge : concat<const Edge>(pastEdges_, edges_))
    from[labels_[edge.to].block].push_back(labels_[edge.from].block);
  auto entering = [&](const Value *slot, BasicBlock *block) {
    SmallPtrSet<BasicBlock *, 16> seen;
    SmallVector<BasicBlock *> waiting(reverse(from[block]));
    Instruction *found = nullptr;
    while (!found && !waiting.empty()) {
      BasicBlock *earlier = waiting.pop_back_val();
      found = atEnd.lookup({slot, earlier});
      if (!found) found = atStart.lookup({slot, earlier});
      if (!found && seen.insert(earlier).second) append_range(waiting, reverse(from[earlier]));
    }
    return atStart[{slot, block}] = found;
  };
  auto valueOf = [](Instruction *source, const Instruction &user) -> Value * {
    Value *value = isa_and_nonnull<StoreInst>(source) ? source->getOperand(0) : source;
    return value && (value != &user || isa<PHINode>(user)) ? value
                                                           : UndefValue::get(user.getType());
  };
  for (auto [access, source] : accesses)
    if (auto *load = dyn_cast<LoadInst>(access))
      load->replaceAllUsesWith(
          valueOf(source ? source : entering(load->getPointerOperand(), load->getParent()), *load));
  for (auto [phi, slot] : phis)
    for (BasicBlock *earlier : llvm::predecessors(phi->getParent())) {
      Instruction *source = atEnd.lookup({slot, earlier});
      phi->addIncoming(valueOf(source ? source : entering(slot, earlier), *phi), earlier);
    }
  for (auto [access, source] : accesses) access->eraseFromParent();
  for (const Register &one : registers_) cast<Instruction>(one.slot)->eraseFromParent();
}

}  // namespace codegen_ll
