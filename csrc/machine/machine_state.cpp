// What the model is told of the machine. All of it follows from the words so far and from
// declarations.
#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;

uint16_t Machine::originOf(const Instruction &instruction) const {
  return Origin::FirstOpcode + 2 * instruction.getOpcode() + prefix_.flags[Op::NSW - Op::NSW];
}

// Notes the signedness of the top entry, which was read, returned or cast as `type`.
void Machine::noteDeclaredType(const Declared *type) {
  if (type && type->isSigned)
    stack_.back().origin = *type->isSigned ? Origin::Signed : Origin::Unsigned;
}

// Notes that the top entry is the address of a part of `whole`, at a multiple of `offset`.
void Machine::notePartOf(const Entry &whole, uint64_t offset) {
  Entry &part = stack_.back();
  part.inVolatile = whole.inVolatile || (whole.target && whole.target->isVolatile);
  unsigned align = whole.align || !whole.target ? whole.align : whole.target->align;
  part.align = align ? MinAlign(align, offset) : 0;
}

// For an address on top of the stack: two bits for an alignment below its type's, one for whether
// it is volatile, and one for whether it is a register's.
uint16_t Machine::topAccess() const {
  if (stack_.empty() || peek(0).kind != Entry::Value || !peek(0).target) return 0;
  const Entry &top = peek(0);
  unsigned known = top.target->loweredAlign ? top.target->loweredAlign : top.align;
  unsigned align = known && known < top.target->align ? Log2_32(known) + 1 : 0;
  return std::min(align, 3u) | (top.inVolatile || top.target->isVolatile) << 2 |
         (top.inRegister >= 0) << 3;
}

// The cursor's brace depth minus that of the token that opened the newest label. It is clamped to
// -1..3 and stored as 1..5, so that 0 can mean that no label is open.
uint16_t Machine::labelBraces() const {
  if (open_.empty()) return 0;
  return std::clamp(scope_->tokens[position_].braces - labels_[open_.back()].braces, -1, 3) + 2;
}

// One bit for whether a jump leads to the newest label, and one for whether the newest switch has
// its default.
uint16_t Machine::labelFacts() const {
  return (!open_.empty() && labels_[open_.back()].used) |
         (!switches_.empty() && switches_.back().hasDefault) << 1;
}

// One bit for whether the newest instruction has only constant operands, one for
// `hasDisagreement`, and then the size of `loopsUsingRegister`, up to 2.
uint16_t Machine::rewriteFacts() const {
  size_t loops = loopsChanged_ ? loopsUsingRegister().size() : 0;
  return (madeValue_ && folded_) | hasDisagreement() << 1 | std::min<size_t>(loops, 2) << 2;
}

// Whether one or more saved stacks have yet to be restored, and if so whether there is an i32
// temporary, such as the one that tells a cleanup where to go on. It is always 0 at -O1.
uint16_t Machine::cleanupFacts() const {
  if (savedStacks_ <= 0 || scope_->isOptimised()) return 0;
  auto holdsInt = [](const Entry &slot) { return slot.target->type->isIntegerTy(32); };
  return std::min(savedStacks_, 2) + 2 * any_of(temporaries_, holdsInt);
}

MachineState Machine::state() const {
  constexpr uint16_t Aggregates = Op::IntType - Op::Void + 1, Kinds = 32, Constants = 40;
  auto simple = simpleTypes(*context_);
  auto typeClass = [&](Type *type) -> uint16_t {
    if (auto *found = find(simple, type); found != simple.end()) return found - simple.begin() + 1;
    return Aggregates + type->isStructTy() + 2 * type->isArrayTy() + 3 * type->isFunctionTy();
  };
  auto entryClass = [&](size_t depth) -> uint16_t {
    if (depth >= stack_.size()) return 0;
    const Entry &entry = peek(depth);
    if (entry.kind != Entry::Value) return Kinds + entry.kind;
    return typeClass(entry.value->getType()) + Constants * entry.constant;
  };
  auto origin = [&](size_t depth) -> uint16_t {
    return depth < stack_.size() ? peek(depth).origin : 0;
  };
  auto openKind = [&](size_t rank) -> uint16_t {
    return rank < open_.size() ? labels_[open_[open_.size() - 1 - rank]].kind + 1 : 0;
  };
  uint16_t awaited = 0;                  // the parameter that the top entry would be passed as
  constexpr size_t MostArguments = 256;  // a long `switch.list` or phi lies on the stack too
  for (size_t depth = 0; depth < std::min(stack_.size(), MostArguments) && !awaited; depth++) {
    if (peek(depth).kind != Entry::Callee) continue;
    auto *type = peek(depth).target ? dyn_cast<FunctionType>(peek(depth).target->type) : nullptr;
    size_t index = depth ? depth - 1 : 0;
    awaited = type && index < type->getNumParams() ? typeClass(type->getParamType(index)) : Kinds;
  }
  const Declared *pointee = stack_.empty() ? nullptr : peek(0).target;
  return {.top = entryClass(0),
          .topPointee = pointee ? typeClass(pointee->type) : uint16_t(0),
          .second = entryClass(1),
          .awaitedArgument = awaited,
          .newestLabel = openKind(0),
          .secondLabel = openKind(1),
          .blockEnded = terminated_,
          .stackDepth = uint16_t(stack_.size()),
          .openLabels = uint16_t(open_.size()),
          .openExits = openExits(),
          .phiEdges = phiFacts(),
          .valueFacts = valueFacts(),
          .topOrigin = origin(0),
          .secondOrigin = origin(1),
          .topAccess = topAccess(),
          .labelBraces = labelBraces(),
          .labelFacts = labelFacts(),
          .rewriteFacts = rewriteFacts(),
          .cleanupFacts = cleanupFacts()};
}

}  // namespace codegen_ll
