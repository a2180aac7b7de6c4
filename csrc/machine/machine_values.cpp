// How optimised IR refers to a value that is no longer on the stack: by a variable that was bound
// to it (`var`), by the token that it was made at (`value`), or by writing its instruction again
// (`same`). Only a value that dominates the current block can be referred to.
#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;

void Machine::define(Definition definition) {
  definition.earlier = std::exchange(here().newest, definitions_->size());
  definition.epoch = here().epoch;
  definitions_->push_back(definition);
}

size_t Machine::operationOf(const Instruction &instruction) const {
  if (scope_->level == Level::O0 || isa<PHINode, AllocaInst>(instruction)) return 0;
  // At -O1, it is for the model to know whether memory has changed.
  Effect effect = rewrites() ? effectOf(instruction) : Effect::None;
  if (effect == Effect::Writes) return 0;
  if (effect == Effect::Reads && isa<LoadInst>(instruction))
    return accessDigest(lastPopped_, instruction.getType());
  auto *compare = dyn_cast<CmpInst>(&instruction);
  auto *address = dyn_cast<GetElementPtrInst>(&instruction);
  auto *part = dyn_cast<ExtractValueInst>(&instruction);
  size_t digest = hash_combine(operands_, instruction.getOpcode(), instruction.getType(),
                               compare ? compare->getPredicate() : 0,
                               address ? address->getSourceElementType() : nullptr,
                               part ? part->getIndices() : ArrayRef<unsigned>());
  // In a dry run every result is the same poison constant, so `operands_` identifies those.
  for (const Value *operand : instruction.operands())
    digest = hash_combine(digest, isa<Instruction, PoisonValue>(operand) ? nullptr : operand);
  return effect == Effect::Reads ? size_t(hash_combine(digest, here().epoch)) : digest;
}

template <class Test>
const Machine::Definition *Machine::findDefinition(Test test, size_t reach) const {
  bool onEdge = !stack_.empty() && stack_.back().kind == Entry::Edge;
  int index = (onEdge ? labels_[stack_.back().edgeFrom] : here()).newest;
  for (; index >= 0 && reach--; index = (*definitions_)[index].earlier)
    if (test((*definitions_)[index])) return &(*definitions_)[index];
  return nullptr;
}

// Searches the earlier instructions that have the same opcode and operands as the newest one.
const Machine::Definition *Machine::findSame(function_ref<bool(const Definition &)> test,
                                             size_t reach) const {
  const Definition &newest = (*definitions_)[here().newest];
  if (!newest.operation) return nullptr;
  return findDefinition(
      [&](const Definition &other) {
        return &other != &newest && other.operation == newest.operation && test(other);
      },
      reach);
}

std::optional<Machine::Entry> Machine::valueOfVariable(int variable) const {
  if (variable < 0) return std::nullopt;
  const Symbol &named = scope_->symbols[variable];
  std::optional<Entry> value;
  if (auto *bound = findDefinition([&](const Definition &one) { return one.variable == variable; }))
    value = bound->entry;
  else if (named.arguments.size() == 1)
    value = {Entry::Value, (output_ ? output_ : scope_->function)->getArg(named.arguments[0])};
  if (value && named.declared->type->isPointerTy()) value->target = named.declared->inner;
  return value;
}

std::optional<Machine::Name> Machine::nameOfValue(int id) const {
  auto isResult = [](const Definition &one) { return one.variable < 0; };
  const Definition *wanted =
      findDefinition([&](const Definition &one) { return isResult(one) && one.entry.id == id; });
  if (!wanted) return std::nullopt;
  Name name{wanted->position, 0};
  findDefinition([&](const Definition &one) {
    name.rank += &one != wanted && isResult(one) && one.position == name.position;
    return &one == wanted;
  });
  return name;
}

unsigned Machine::rankAmongSame(int id) const {
  unsigned rank = 0;
  require(findSame([&](const Definition &other) { return other.entry.id == id || !++rank; }),
          "no such value");
  return rank;
}

void Machine::runName(Op op) {
  auto variableHere = [&] {
    require(symbol().isVariable(), "not a variable");
    return scope_->tokens[position_].symbol;
  };
  // Where variables have slots, `bind` gives a variable-length array the one that `alloca` made.
  if (op == Op::Bind && !scope_->isOptimised()) {
    require(!slotOf_.contains(variableHere()), "a variable that has a slot already");
    slotOf_[variableHere()] = popPointer();
    return;
  }
  if (op == Op::Bind) {
    Entry value = pop(Entry::Value);
    valueOf(value);
    return define({value, position_, variableHere()});
  }
  if (op == Op::Var || op == Op::Own) {
    auto value = valueOfVariable(op == Op::Var ? variableHere() : ownVariable());
    require(value.has_value(), "a variable that has no value yet");
    return stack_.push_back(*value);
  }
  size_t rank = number();
  require(op == Op::Value || followsValue_, "no instruction to replace");
  const Definition *found = op == Op::Same
                                ? findSame([&](const Definition &) { return !rank--; })
                                : findDefinition([&](const Definition &one) {
                                    return one.variable < 0 && one.position == position_ && !rank--;
                                  });
  require(found, "no such value");
  if (op == Op::Same) return replaceNewest(found->entry);
  stack_.push_back(found->entry);
}

std::optional<unsigned> Machine::rankOfLive(int id) const {
  unsigned rank = 0;
  for (size_t index = lives_.size(); index--;) {
    if (!(here().live >> index & 1)) continue;
    if (lives_[index].id == id) return rank;
    rank++;
  }
  return std::nullopt;
}

// `live` begins the lifetime of the slot on the stack. `dead` ends one, the newest for rank 0.
void Machine::runLifetime(Op op) {
  Entry slot;
  if (op == Op::Live) {
    slot = peek(0);
    slot.value = popPointer();
    require(slot.target && slot.target->type->isSized(), "nothing that has a size");
    if (lives_.size() < 64) {
      here().live |= 1ull << lives_.size();
      lives_.push_back(slot);
    }
  } else {
    size_t rank = number(), index = lives_.size();
    while (index && !(here().live >> (index - 1) & 1 && !rank--)) index--;
    require(index--, "no such slot");
    here().live &= ~(1ull << index);
    slot = lives_[index];
  }
  Value *size =
      ConstantInt::get(Type::getInt64Ty(*context_), layout_->getTypeAllocSize(slot.target->type));
  Intrinsic::ID marker = op == Op::Live ? Intrinsic::lifetime_start : Intrinsic::lifetime_end;
  emit(CallInst::Create(
      Intrinsic::getDeclaration(scope_->function->getParent(), marker, slot.value->getType()),
      {size, slot.value}));
}

// One bit for each of: the newest instruction repeats an earlier one; a slot is live; an address
// has a pending offset; the label on top has a phi that needs a value; the function has slots.
uint16_t Machine::valueFacts() const {
  constexpr size_t Recent = 256;  // so that a step takes no longer in a long function
  if (!scope_->isOptimised()) return madeValue_ && repeats_;
  const Entry *top = stack_.empty() ? nullptr : &stack_.back();
  return (madeValue_ && findSame([](const Definition &) { return true; }, Recent)) |
         bool(here().live) << 1 | (top && top->kind == Entry::Value && top->pendingOffset) << 2 |
         (top && awaitingPhi(*top)) << 3 | !slots_.empty() << 4;
}

}  // namespace codegen_ll
