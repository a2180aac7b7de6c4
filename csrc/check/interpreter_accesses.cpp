// Loads, stores and copies. Volatile and atomic ones are events, and may read anything.
#include <llvm/IR/IntrinsicInst.h>

#include "check/interpreter.h"

namespace codegen_ll::execution {
using namespace llvm;
namespace {

void requireAligned(const Scalar &pointer, uint64_t alignment) {
  if (uint64_t(pointer.bits) & (alignment - 1))
    throw Stop{Stop::Undefined, "accesses memory that is less aligned than it says",
               pointer.origin};
}

// Nothing else can change a local that has not escaped. An access to one is traced only if it is
// volatile, which keeps its value across a longjmp.
bool isHidden(const Object &object) { return address::isLocal(object.start) && !object.escaped; }

bool isConstant(const Object &object) { return object.global && object.global->isConstant; }

std::pair<AtomicOrdering, Align> mannerOf(const Instruction &access) {
  if (auto *load = dyn_cast<LoadInst>(&access)) return {load->getOrdering(), load->getAlign()};
  if (auto *store = dyn_cast<StoreInst>(&access)) return {store->getOrdering(), store->getAlign()};
  if (auto *update = dyn_cast<AtomicRMWInst>(&access))
    return {update->getOrdering(), update->getAlign()};
  if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(&access))
    return {exchange->getMergedOrdering(), exchange->getAlign()};
  return {cast<FenceInst>(access).getOrdering(), Align()};
}

Scalar updated(AtomicRMWInst::BinOp kind, const Scalar &old, const Scalar &given,
               const Lane &lane) {
  auto by = [&](unsigned opcode) { return calculate(opcode, {}, old, given, lane); };
  auto extreme = [&](Intrinsic::ID id) { return *integerIntrinsic(id, {old, given}, false, lane); };
  switch (kind) {
    case AtomicRMWInst::Xchg: return given;
    case AtomicRMWInst::Add: return by(Instruction::Add);
    case AtomicRMWInst::Sub: return by(Instruction::Sub);
    case AtomicRMWInst::And: return by(Instruction::And);
    case AtomicRMWInst::Or: return by(Instruction::Or);
    case AtomicRMWInst::Xor: return by(Instruction::Xor);
    case AtomicRMWInst::FAdd: return by(Instruction::FAdd);
    case AtomicRMWInst::FSub: return by(Instruction::FSub);
    case AtomicRMWInst::Nand:
      return calculate(Instruction::Xor, {}, by(Instruction::And), {maskOf(lane.width)}, lane);
    case AtomicRMWInst::Max: return extreme(Intrinsic::smax);
    case AtomicRMWInst::Min: return extreme(Intrinsic::smin);
    case AtomicRMWInst::UMax: return extreme(Intrinsic::umax);
    case AtomicRMWInst::UMin: return extreme(Intrinsic::umin);
    default: throw Stop{Stop::Unsupported};
  }
}

}  // namespace

void Interpreter::observe(const Scalar &value, const Lane &lane, Attribute::AttrKind extension) {
  requireNoPoison(value);
  fuel_.spend(1);
  Observed &observed = trace.values.emplace_back(Observed{value, lane, extension});
  if (lane.width == 64) observed.value.bits = memory_.shown(value.bits);
}

size_t Interpreter::emit(Event event) {
  size_t number = trace.events.size();
  fuel_.spend(4);
  if (expected_) event.exits = expected_->events[number].exits;
  trace.add(event);
  if (expected_) difference = differenceInLastEvent(*expected_, trace, symbols_, world_);
  if (!difference.empty()) throw Stop{Stop::Differs};
  return number;
}

void Interpreter::noteAccess(const Scalar &pointer, uint64_t size, AccessType type, bool writes) {
  if (hasClaims_) checkAccessClaims(pointer, size, writes);
  // An input in which pointers to different types alias is one that C leaves undefined.
  if (type.scalar && world_.aliases() && isReference() && !address::isPrivate(pointer.bits) &&
      memory_.conflicts(pointer.bits, size, type, writes))
    throw Stop{Stop::Undefined, "accesses an object at two types"};
}

void Interpreter::access(const Step &step, Scalar *frame) {
  if (step.source->isVolatile() || step.source->isAtomic()) return tracedAccess(step, frame);
  bool writes = step.opcode == Instruction::Store;
  const Scalar &pointer = frame[step.operands[writes].slot];
  const Operand &value = writes ? step.operands[0] : step.result;
  if (!value.size()) return;
  requireAligned(pointer, step.alignment);
  fuel_.spend(value.size());
  Scalar *lanes = frame + value.slot;
  for (const Lane &lane : *value.shape) {
    if (writes) {
      requireNoPoison(*lanes);
      if (hasClaims_ && lane.isPointer() && !address::isLocal(pointer.bits))
        checkNotCaptured(*lanes);
      memory_.store(pointer, lane, *lanes);
    } else {
      *lanes = memory_.load(pointer, lane, step.isFlag ? Constraint::Flag : Constraint::None);
      if (step.isFlag && lanes->bits > 1)
        throw Stop{Stop::Undefined, "loads a _Bool that is neither 0 nor 1", lanes->origin};
    }
    lanes++;
  }
  noteAccess(pointer, value.shape->back().offset + value.shape->back().bytes(), step.type, writes);
}

void Interpreter::tracedAccess(const Step &step, Scalar *frame) {
  auto [ordering, alignment] = mannerOf(*step.source);
  Event event{Event::Fence, step.source, 0, ordering, step.source->isVolatile()};
  // An ordering stronger than monotonic lets other threads see and change memory, as a call does.
  auto finish = [&] {
    bool synchronises = isStrongerThanMonotonic(
        isReference() ? event.ordering : expected_->events[trace.events.size()].ordering);
    if (synchronises) memory_.view({}, true, trace.views);
    size_t number = emit(event);
    if (synchronises) memory_.changeEscaped(versionAfter(number));
  };
  if (step.opcode == Instruction::Fence) return finish();

  bool isLoad = step.opcode == Instruction::Load, isStore = step.opcode == Instruction::Store;
  const Scalar &pointer = frame[step.operands[isStore].slot];
  const Operand &value = isLoad ? step.result : step.operands[!isStore];
  requireAligned(pointer, alignment.value());
  const Object &object = memory_.objectAt(pointer.bits);
  bool hidden = isHidden(object), constant = isConstant(object);
  bool traced = event.isVolatile || (!hidden && !constant);
  event.kind = isLoad ? Event::Read : isStore ? Event::Write : Event::Update;
  event.target = hidden ? 0 : memory_.shown(pointer.bits);
  Source source{Source::Result, trace.events.size()};
  Scalar *result = frame + step.result.slot;
  SmallVector<Scalar, 1> stored;
  for (auto [index, lane] : enumerate(*value.shape)) {
    Constraint constraint = step.isFlag ? Constraint::Flag : Constraint::None;
    Scalar old = memory_.load(pointer, lane, constraint), given = frame[value.slot + index];
    if (!hidden && !constant && !isStore) old = world_.draw(source, lane, constraint);
    if (auto *update = dyn_cast<AtomicRMWInst>(step.source)) {
      given = updated(update->getOperation(), old, given, lane);
    } else if (step.opcode == Instruction::AtomicCmpXchg) {
      if (traced) observe(given, lane);
      if (!hidden && world_.luck(source.where) % 2) old = given;
      result[1] = compare(CmpInst::ICMP_EQ, {}, old, given, lane);
      given = frame[step.operands[2].slot];
    }
    if (traced) observe(isLoad ? Scalar{} : given, lane);
    if (!isStore) result[index] = old;
    if (!isLoad) stored.push_back(given);
    if (!isLoad && !hidden && lane.width == 64) memory_.escape(given.bits);
  }
  if (traced) finish();
  if (step.opcode == Instruction::AtomicCmpXchg && !result[1].bits) return;
  for (auto [given, lane] : zip(stored, *value.shape)) memory_.store(pointer, lane, given);
  if (hasClaims_) checkAccessClaims(pointer, 1, !isLoad);
}

// Traces a volatile memcpy or memset that has been carried out. An optimiser makes a small one a
// load and a store, so it gives the same events as those.
void Interpreter::volatileBlock(const Call &call) {
  uint64_t size = call[2].bits;
  if (!size) return;
  bool isSmall = size <= 8 && isPowerOf2_64(size);
  const Lane &lane = symbols_.integerLane(isSmall ? 8 * size : 64);
  auto record = [&](Event::Kind kind, const Scalar &pointer, const Scalar &value) {
    observe(isSmall ? value : Scalar{size}, lane);
    return emit({kind, &call.site,
                 isHidden(memory_.objectAt(pointer.bits)) ? 0 : memory_.shown(pointer.bits),
                 AtomicOrdering::NotAtomic, true});
  };
  if (isa<MemTransferInst>(call.site)) {
    size_t read = record(Event::Read, call[1], {});
    const Object &source = memory_.objectAt(call[1].bits);
    if (isSmall && !isHidden(source) && !isConstant(source))
      memory_.store(call[0], lane, world_.draw({Source::Result, read}, lane));
  }
  record(Event::Write, call[0], isSmall ? memory_.load(call[0], lane) : Scalar{});
}

void Interpreter::fill(const Call &call) {
  uint64_t size = number(call[2]);
  if (size > fuel_.left * 4) throw Stop{Stop::TooLong, "fills too much", call[2].origin};
  memory_.fill(call[0], call[1], size);
  if (size) noteAccess(call[0], size, {}, true);
}

// memcpy and memmove.
void Interpreter::transfer(const Call &call, bool mayOverlap) {
  const Scalar &to = call[0], &from = call[1];
  uint64_t size = number(call[2]);
  if (!size) return;
  if (size > fuel_.left * 2) throw Stop{Stop::TooLong, "copies too much", call[2].origin};
  if (!mayOverlap && to.bits != from.bits &&
      AbsoluteDifference(uint64_t(to.bits), uint64_t(from.bits)) < size)
    throw Stop{Stop::Undefined, "gives memcpy ranges that overlap"};
  // Generate the bytes as the members that they are, so that a pointer among them is valid.
  if (call.step.copied)
    for (const Lane &lane : *call.step.copied) memory_.load(from, lane);
  memory_.copy(to, from, size);
  noteAccess(from, size, {}, false);
  noteAccess(to, size, {}, true);
}

}  // namespace codegen_ll::execution
