// Control flow, and the instructions that only compute.
#include "check/interpreter.h"

namespace codegen_ll::execution {
using namespace llvm;
namespace {

// The candidate may recurse more deeply than the reference, so that it is not failed for that.
constexpr unsigned MostDepth = 32, MostCandidateDepth = 256, CasesAimedAt = 4;
constexpr size_t MostInlined = 32, MostSlots = 1 << 20;

const Scalar Poison{0, 0, true};

// The module's definition of a function that the reference calls and the candidate does not name.
const Function *perhapsInlined(const Global &global) {
  auto *function = dyn_cast<Function>(global.value);
  bool runnable = function && !function->isDeclaration() && !function->isInterposable() &&
                  !function->isVarArg();
  return runnable && global.referenceCall && !global.inCandidate ? function : nullptr;
}

}  // namespace

Trial::Trial(const Function &referenceBody, const Function &candidateBody, unsigned inputs)
    : symbols(referenceBody, candidateBody),
      world(symbols.mentions),
      coverage(world, inputs),
      reference(referenceBody, true, symbols, coverage),
      candidate(candidateBody, false, symbols, coverage) {
  // Decoding a callee may name more of them.
  for (uint32_t number = address::FirstGlobal + 1; inlined.size() < MostInlined; number++) {
    Global *global = symbols.globalAt(address::startOf(number));
    if (!global) break;
    if (const Function *callee = perhapsInlined(*global))
      inlined[global] = std::make_unique<Code>(*callee, true, symbols, coverage);
  }
}

Interpreter::Interpreter(Trial &trial, const Trace *expected)
    : trial_(trial),
      symbols_(trial.symbols),
      world_(trial.world),
      expected_(expected),
      code_(expected ? trial.candidate : trial.reference),
      memory_(symbols_, world_, fuel_) {
  if (expected) readClaims();
}

// Poison in the reference comes of what C leaves undefined, so the input does not count.
void Interpreter::requireNoPoison(const Scalar &value) const {
  if (value.poison && isReference()) throw Stop{Stop::Undefined, "uses poison", value.origin};
}

uint64_t Interpreter::number(const Scalar &value) const {
  if (!value.defined())
    throw Stop{Stop::Undefined, "depends on poison or an unset value", value.origin};
  return value.bits;
}

Scalar Interpreter::element(const Step &step, const Scalar *frame) {
  Scalar result = frame[step.operands[0].slot];
  uint64_t base = result.bits;
  __int128 offset = int64_t(step.amount);
  bool leavesArray = step.leavesArray, unset = result.unset, wraps = false;
  Origin culprit = 0;
  for (const Step::Index &index : step.indices) {
    const Scalar &value = frame[index.operand.slot];
    int64_t count = asSigned(value.bits, index.operand.lane().width);
    __int128 distance = __int128(count) * int64_t(index.stride);
    wraps |= distance != int64_t(distance) || (step.flags.nuw && count < 0);
    offset += int64_t(distance);
    leavesArray |= index.bound && uint64_t(count) >= index.bound;
    unset |= bool(value.unset);
    result.poison |= value.poison;
    if (value.origin) culprit = value.origin;
  }
  // C forbids leaving an array even within a struct. An index equal to the length is allowed if
  // it is constant (an end pointer), and is taken for a bad access if it is variable.
  if (leavesArray && isReference()) throw Stop{Stop::Undefined, "leaves an array", culprit};
  uint64_t at = base + uint64_t(offset);
  bool leavesObject = cast<GetElementPtrInst>(step.source)->isInBounds() && offset &&
                      (!base || address::objectOf(at) != address::objectOf(base) ||
                       !memory_.inBounds(at) || !memory_.inBounds(base));
  if (!unset && (leavesObject || (step.flags.nsw && wraps) || (step.flags.nuw && at < base))) {
    result.poison = true;
    if (base && culprit) result.origin = culprit;
  }
  if (!result.origin) result.origin = culprit;
  result.bits = unset ? 0 : at;
  result.unset = unset ? UINT64_MAX : 0;
  return result;
}

// Notes how a comparison came out, and plans inputs for the outcomes that none has had yet.
void Interpreter::explore(const Step &step, const Scalar &left, const Scalar &right) {
  enum Outcome { Less, Equal, Greater };
  auto *comparison = cast<ICmpInst>(step.source);
  unsigned width = step.operands[0].lane().width;
  bool isEquality = comparison->isEquality();
  Bits flip = Bits(comparison->getPredicate() >= CmpInst::ICMP_SGT) << (width - 1);
  Outcome outcome = left.bits == right.bits                                   ? Equal
                    : !isEquality && (left.bits ^ flip) < (right.bits ^ flip) ? Less
                                                                              : Greater;
  Coverage &coverage = trial_.coverage;
  coverage.reach(step.goals + outcome);
  for (int other = isEquality ? Equal : Less; other <= Greater; other++) {
    Goal goal = step.goals + other;
    if (!coverage.wants(goal)) continue;
    bool movesLeft = left.origin && (!right.origin || world_.luck(goal) % 2);
    std::optional<Bits> wanted;
    if (!isEquality || other == Equal)
      wanted = movesLeft ? right.bits + (other - Equal) : left.bits - (other - Equal);
    coverage.aim(goal, movesLeft ? left : right, wanted, width);
  }
}

// The instructions that move lanes about.
void Interpreter::rearrange(const Step &step, Scalar *frame) {
  Scalar *result = frame + step.result.slot;
  size_t count = step.result.size();
  auto operand = [&](size_t index) { return frame + step.operands[index].slot; };
  auto isLane = [&](const Scalar &index) {
    return index.defined() && index.bits < step.operands[0].size();
  };
  switch (step.opcode) {
    case Instruction::ExtractValue: std::copy_n(operand(0) + step.amount, count, result); break;
    case Instruction::InsertValue:
      std::copy_n(operand(0), count, result);
      std::copy_n(operand(1), step.operands[1].size(), result + step.amount);
      break;
    case Instruction::ExtractElement:
      *result = isLane(*operand(1)) ? operand(0)[size_t(operand(1)->bits)] : Poison;
      break;
    case Instruction::InsertElement:
      std::copy_n(operand(0), count, result);
      if (isLane(*operand(2)))
        result[size_t(operand(2)->bits)] = *operand(1);
      else
        std::fill_n(result, count, Poison);
      break;
    case Instruction::ShuffleVector:
      for (int lane : cast<ShuffleVectorInst>(step.source)->getShuffleMask()) {
        size_t half = step.operands[0].size();
        *result++ = lane < 0 ? Poison : operand(lane / half)[lane % half];
      }
      break;
    case Instruction::BitCast: {
      unsigned from = step.operands[0].lane().width, to = step.result.lane().width;
      fuel_.spend(count * to / 16);
      std::fill_n(result, count, Scalar{});
      for (size_t bit = 0; bit < count * to;) {
        const Scalar &source = operand(0)[bit / from];
        Scalar &target = result[bit / to];
        unsigned width = std::min(from - bit % from, to - bit % to);
        target.bits |= (source.bits >> bit % from & maskOf(width)) << bit % to;
        target.unset |= (source.unset >> bit % from & maskOf(width)) << bit % to;
        target.poison |= source.poison;
        target.origin = source.origin;
        bit += width;
      }
      break;
    }
  }
}

void Interpreter::execute(const Step &step, Scalar *frame) {
  Scalar *result = frame + step.result.slot;
  auto operand = [&](size_t index) { return frame + step.operands[index].slot; };
  auto eachLane = [&](auto compute) {
    for (size_t lane = 0, count = step.result.size(); lane < count; lane++)
      result[lane] = compute(lane);
  };
  switch (step.opcode) {
    case Step::Set:
      if (step.result.size() == 1) requireNoPoison(*operand(0));
      [[fallthrough]];
    case Step::Get: return eachLane([&](size_t lane) { return operand(0)[lane]; });
    case Step::Clear:
      return eachLane([&](size_t) { return Scalar{0, maskOf(step.result.lane().width)}; });
    case Instruction::Load:
    case Instruction::Store: return access(step, frame);
    case Instruction::AtomicRMW:
    case Instruction::AtomicCmpXchg:
    case Instruction::Fence: return tracedAccess(step, frame);
    case Instruction::Call: return call(step, frame);
    case Instruction::GetElementPtr: *result = element(step, frame); return;
    case Instruction::Alloca: {
      Type *type = cast<AllocaInst>(step.source)->getAllocatedType();
      fuel_.spend(4);
      *result = {memory_.addLocal(SaturatingMultiply(step.amount, number(*operand(0))),
                                  step.alignment, symbols_.layout.getABITypeAlign(type).value(),
                                  step.scoped)};
      return;
    }
    case Instruction::ICmp:
      if (step.result.size() == 1) explore(step, *operand(0), *operand(1));
      [[fallthrough]];
    case Instruction::FCmp:
      return eachLane([&](size_t lane) {
        return compare(cast<CmpInst>(step.source)->getPredicate(), step.flags, operand(0)[lane],
                       operand(1)[lane], step.operands[0].lane());
      });
    case Instruction::Select:
      return eachLane([&](size_t lane) {
        const Scalar &condition = operand(0)[step.operands[0].size() > 1 ? lane : 0];
        const Lane &kind = (*step.result.shape)[lane];
        Scalar chosen = operand(condition.bits ? 1 : 2)[lane];
        if (condition.unset) chosen = {0, maskOf(kind.width)};
        chosen.poison |=
            condition.poison || (kind.isReal() && step.flags.forbid(toAPFloat(chosen.bits, kind)));
        if (!chosen.origin && !kind.isPointer()) chosen.origin = condition.origin;
        return chosen;
      });
    case Instruction::Freeze:  // It may give any value, so a candidate must not rely on one.
      return eachLane([&](size_t lane) {
        const Scalar &value = operand(0)[lane];
        Bits free = value.poison ? maskOf((*step.result.shape)[lane].width) : value.unset;
        return Scalar{(value.bits & ~free) | (world_.luck(step.result.slot) & free), 0, false,
                      value.origin};
      });
    case Instruction::ExtractValue:
    case Instruction::InsertValue:
    case Instruction::ExtractElement:
    case Instruction::InsertElement:
    case Instruction::ShuffleVector:
    case Instruction::BitCast: return rearrange(step, frame);
  }
  if (Instruction::isBinaryOp(step.opcode) || step.opcode == Instruction::FNeg)
    return eachLane([&](size_t lane) {
      return calculate(step.opcode, step.flags, operand(0)[lane],
                       operand(step.operands.size() - 1)[lane], step.result.lane());
    });
  if (!Instruction::isCast(step.opcode)) throw Stop{Stop::Unsupported};
  eachLane([&](size_t lane) {
    return convert(step.opcode, step.flags, operand(0)[lane], step.operands[0].lane(),
                   step.result.lane());
  });
}

const Edge &Interpreter::branch(const Code &code, const Step &step, const Scalar *frame) {
  if (step.operands.empty()) return code.edges[step.edges[0]];
  const Scalar &value = frame[step.operands[0].slot];
  if (!value.defined())
    throw Stop{Stop::Undefined, "branches on poison or an unset value", value.origin};
  if (step.opcode == Instruction::Br) return code.edges[step.edges[!value.bits]];
  auto found = lower_bound(step.cases, std::pair(value.bits, uint32_t(0)));
  const Edge &taken =
      code.edges[found != step.cases.end() && found->first == value.bits ? found->second
                                                                         : step.edges[0]];
  trial_.coverage.reach(taken.goal);
  auto aim = [&](uint32_t edge, std::optional<Bits> wanted) {
    if (Goal goal = code.edges[edge].goal; trial_.coverage.wants(goal))
      trial_.coverage.aim(goal, value, wanted, step.operands[0].lane().width);
  };
  if (!step.cases.empty()) aim(step.edges[0], step.cases.back().first + 1);
  for (size_t tried = 0, index = world_.luck(fuel_.left) / 2;
       tried < std::min<size_t>(CasesAimedAt, step.cases.size()); tried++) {
    auto [wanted, edge] = step.cases[(index + tried) % step.cases.size()];
    aim(edge, wanted);
  }
  return taken;
}

void Interpreter::invoke(const Code &code, MutableArrayRef<Scalar> arguments, Scalar *result) {
  if (++depth_ > (isReference() ? MostDepth : MostCandidateDepth))
    throw Stop{Stop::TooLong, "recurses without end"};
  std::vector<Scalar> &slots = frames_[{&code, depth_}];
  if (slots.empty()) {
    if ((slots_ += code.constants.size()) > MostSlots) throw Stop{Stop::Unsupported};
    slots = code.constants;
  }
  Scalar *frame = slots.data();
  for (uint32_t slot : code.weakSlots) {
    uint64_t declared = code.constants[slot].bits;
    frame[slot].bits = world_.luck(declared) % 4 ? declared : 0;
  }
  uint32_t callersLocal = std::exchange(firstLocal_, memory_.localCount());
  fuel_.spend(code.parameters.size() + arguments.size());
  for (auto [index, parameter] : enumerate(code.parameters)) {
    Scalar *lanes = frame + parameter.slot;
    std::copy_n(arguments.begin(), parameter.size(), lanes);
    arguments = arguments.drop_front(parameter.size());
    keep(code.parameterPromises[index], lanes, *parameter.shape);
    if (Type *copied = depth_ > 1 ? code.function.getParamByValType(index) : nullptr) {
      uint64_t size = symbols_.layout.getTypeAllocSize(copied).getKnownMinValue();
      Scalar own{memory_.addLocal(size, code.function.getParamAlign(index).valueOrOne().value(), 1,
                                  false)};
      memory_.copy(own, *lanes, size);
      *lanes = own;
    }
  }
  for (const Step *step = code.steps.data();;) {
    if (step->opcode == Step::Unsupported) throw Stop{Stop::Unsupported};
    fuel_.spend(1 + step->result.size() / 2);
    if (step->opcode == Instruction::Br || step->opcode == Instruction::Switch) {
      const Edge &edge = branch(code, *step, frame);
      trial_.coverage.reach(edge.goal);
      fuel_.spend(edge.moves.size() / 2);
      moved_.clear();
      for (auto [to, from] : edge.moves) moved_.push_back(frame[from]);
      for (auto [move, value] : zip(edge.moves, moved_)) frame[move.first] = value;
      step = &code.steps[edge.target];
    } else if (step->opcode == Instruction::Ret) {
      for (const Operand &value : step->operands) {
        std::copy_n(frame + value.slot, value.size(), result);
        keep(code.resultPromise, result, *value.shape);
      }
      break;
    } else if (step->opcode == Instruction::Unreachable) {
      throw Stop{Stop::Undefined, "reaches `unreachable`"};
    } else {
      execute(*step, frame);
      if (!step->promises.empty() && step->promises.back().first < 0)
        keep(step->promises.back().second, frame + step->result.slot, *step->result.shape);
      step++;
    }
  }
  memory_.endLocals(std::exchange(firstLocal_, callersLocal));
  depth_--;
}

// Generates the arguments, by the reference's attributes. `exclusive` gets the pointers that no
// other pointer aliases, and whose memory the caller sees.
void Interpreter::enter(SmallVectorImpl<Scalar> &arguments, SmallVectorImpl<uint64_t> &exclusive) {
  for (const Argument &parameter : trial_.reference.function.args()) {
    unsigned index = parameter.getArgNo();
    Source source{Source::Argument, index};
    const Promise &promise = trial_.reference.parameterPromises[index];
    bool nonNull = promise.nonnull || promise.dereferenceable;
    for (const Lane &lane : *code_.parameters[index].shape) {
      Type *inMemory = lane.isPointer() ? parameter.getPointeeInMemoryValueType() : nullptr;
      if (inMemory || parameter.hasNoAliasAttr()) {
        uint64_t object =
            memory_.addFresh(index, inMemory ? symbols_.layout.getTypeAllocSize(inMemory) : 0ul,
                             !parameter.hasStructRetAttr());
        arguments.push_back(exclusivePointer(source, lane, nonNull || inMemory, object));
        if (!parameter.hasByValAttr()) exclusive.push_back(object);
      } else {
        arguments.push_back(
            world_.draw(source, lane, nonNull ? Constraint::NonNull : Constraint::None));
      }
      if (hasClaims_ && parameter.getType()->isPointerTy())
        parameterClaims_[index].origin = arguments.back().origin;
    }
  }
}

void Interpreter::runToReturn() {
  const Shape &shape = symbols_.shapeOf(code_.function.getReturnType());
  SmallVector<Scalar, 8> arguments, result(shape.size());
  SmallVector<uint64_t> exclusive;
  enter(arguments, exclusive);
  invoke(code_, arguments, result.data());
  if (!isReference()) checkReturnClaims(result.data(), arguments.data());
  for (auto [value, lane] : zip(result, shape)) {
    observe(value, lane);
    if (lane.width == 64) memory_.escape(value.bits);
  }
  for (const Argument &parameter : trial_.reference.function.args())
    if (parameter.hasByValAttr())
      memory_.setAlive(address::startOf(address::FirstFresh + parameter.getArgNo()), false);
  memory_.view(exclusive, true, trace.views);
  emit({Event::Return, nullptr});
}

std::optional<Stop> Interpreter::run(uint64_t fuel, unsigned lastCall) {
  fuel_.left = fuel;
  callsLeft_ = lastCall;
  depth_ = firstLocal_ = 0;
  memory_.reset();
  trace.clear();
  try {
    runToReturn();
  } catch (Stop stop) {
    if (stop.kind != Stop::Exited) return stop;
  }
  return std::nullopt;
}

}  // namespace codegen_ll::execution
