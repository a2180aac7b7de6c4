// Calls. Most are answered by a stub, which is an event unless the callee is pure. Intrinsics,
// recursion and the library functions that an optimiser may rewrite are carried out.
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>

#include "check/interpreter.h"

namespace codegen_ll::execution {
using namespace llvm;
namespace {

const Callee UnknownCallee;

Attribute::AttrKind extensionOf(const CallBase &site, unsigned argument) {
  for (Attribute::AttrKind kind : {Attribute::SExt, Attribute::ZExt})
    if (site.paramHasAttr(argument, kind)) return kind;
  return Attribute::None;
}

// The operation that a reduction folds its lanes with: an opcode or an intrinsic.
std::pair<unsigned, Intrinsic::ID> reductionOf(Intrinsic::ID id) {
  switch (id) {
    case Intrinsic::vector_reduce_add: return {Instruction::Add, 0};
    case Intrinsic::vector_reduce_mul: return {Instruction::Mul, 0};
    case Intrinsic::vector_reduce_and: return {Instruction::And, 0};
    case Intrinsic::vector_reduce_or: return {Instruction::Or, 0};
    case Intrinsic::vector_reduce_xor: return {Instruction::Xor, 0};
    case Intrinsic::vector_reduce_smax: return {0, Intrinsic::smax};
    case Intrinsic::vector_reduce_smin: return {0, Intrinsic::smin};
    case Intrinsic::vector_reduce_umax: return {0, Intrinsic::umax};
    case Intrinsic::vector_reduce_umin: return {0, Intrinsic::umin};
    default: return {0, 0};
  }
}

}  // namespace

// Integer intrinsics and mathematics, on scalars or on each lane of vectors.
bool Interpreter::laneWise(const Call &call, Intrinsic::ID id, StringRef name) {
  const Operand &result = call.step.result;
  if (!call.size() || !result.size() ||
      call.site.getType() != call.site.getArgOperand(0)->getType())
    return false;
  bool hasFlag = id == Intrinsic::abs || id == Intrinsic::ctlz || id == Intrinsic::cttz;
  for (size_t index = 0; index < call.size() - hasFlag; index++)
    if (call.step.operands[index].size() != result.size()) return false;
  for (size_t lane = 0; lane < result.size(); lane++) {
    SmallVector<Scalar, 3> operands;
    for (size_t index = 0; index < call.size() - hasFlag; index++)
      operands.push_back((&call[index])[lane]);
    std::optional<Scalar> value =
        result.lane().isReal()
            ? mathematics(name, call.step.flags, operands, result.lane())
            : integerIntrinsic(id, operands, hasFlag && call[1].bits, result.lane());
    if (!value) return false;
    call.result[lane] = *value;
  }
  fuel_.spend(4 * result.size());
  return true;
}

bool Interpreter::intrinsic(const Call &call) {
  Intrinsic::ID id = call.site.getIntrinsicID();
  if (auto *block = dyn_cast<MemIntrinsic>(&call.site)) {
    checkTail(call, false);
    if (isa<MemTransferInst>(block))
      transfer(call, isa<MemMoveInst>(block));
    else
      fill(call);
    if (block->isVolatile()) volatileBlock(call);
    return true;
  }
  switch (id) {
    case Intrinsic::lifetime_start:
    case Intrinsic::lifetime_end:
      if (address::isLocal(call[1].bits))
        memory_.setAlive(call[1].bits, id == Intrinsic::lifetime_start);
      else if (call[1].defined())
        throw Stop{Stop::Undefined, "marks the lifetime of what is not a local"};
      return true;
    case Intrinsic::vastart: {  // The x86-64 va_list: two offsets, then two areas of arguments.
      Lane word = symbols_.integerLane(32), pointer = call.step.operands[0].lane();
      memory_.store(call[0], word, {8 * (world_.luck(0) % 7)});
      word.offset = 4;
      memory_.store(call[0], word, {48 + 16 * (world_.luck(1) % 9)});
      for (pointer.offset = 8; pointer.offset < 24; pointer.offset += 8)
        memory_.store(call[0], pointer,
                      world_.draw({Source::Choice, 0}, pointer, Constraint::NonNull));
      return true;
    }
    case Intrinsic::vacopy: memory_.copy(call[0], call[1], 24); return true;
    case Intrinsic::assume:
      if (!number(call[0])) throw Stop{Stop::Undefined, "assumes what is false", call[0].origin};
      return true;
    case Intrinsic::vaend:
    case Intrinsic::prefetch:
    case Intrinsic::stackrestore:
    case Intrinsic::donothing:
    case Intrinsic::var_annotation:
    case Intrinsic::experimental_noalias_scope_decl: return true;
    case Intrinsic::stacksave:
    case Intrinsic::is_constant: *call.result = {}; return true;
    case Intrinsic::objectsize:  // It is not known, as at -O0.
      *call.result = {call[1].bits ? 0 : maskOf(call.step.result.lane().width)};
      return true;
    case Intrinsic::expect:
    case Intrinsic::expect_with_probability:
    case Intrinsic::ptr_annotation:
    case Intrinsic::threadlocal_address:
      std::copy_n(&call[0], call.step.result.size(), call.result);
      return true;
    case Intrinsic::is_fpclass:
      for (size_t lane = 0; lane < call.step.result.size(); lane++) {
        const Scalar &value = (&call[0])[lane];
        bool holds = toAPFloat(value.bits, call.step.operands[0].lane()).classify() &
                     FPClassTest(call[1].bits);
        call.result[lane] = {holds && !value.unset, bool(value.unset), value.poison, value.origin};
      }
      return true;
    case Intrinsic::load_relative: {
      // Our addresses are too far apart for the table's 32-bit offsets, so read its initialiser.
      auto *table = dyn_cast<GlobalVariable>(call.site.getArgOperand(0));
      const Constant *entry = table && table->hasInitializer() && number(call[1]) <= UINT32_MAX
                                  ? table->getInitializer()->getAggregateElement(call[1].bits / 4)
                                  : nullptr;
      while (isa_and_nonnull<ConstantExpr>(entry) && !entry->getType()->isPointerTy())
        entry = cast<ConstantExpr>(entry)->getOperand(0);
      if (!entry || !entry->getType()->isPointerTy())
        throw Stop{Stop::Undefined, "reads outside a table"};
      std::vector<Scalar> lanes;
      symbols_.evaluate(*entry, lanes);
      *call.result = lanes[0];
      return true;
    }
  }
  if (auto *checked = dyn_cast<WithOverflowInst>(&call.site)) {
    const Operand &operand = call.step.operands[0];
    for (size_t lane = 0; lane < operand.size(); lane++) {
      const Scalar &left = (&call[0])[lane], &right = (&call[1])[lane];
      Scalar value = calculate(checked->getBinaryOp(), {}, left, right, operand.lane());
      call.result[lane] = value;
      call.result[operand.size() + lane] = {
          !value.unset && overflows(checked->getBinaryOp(), checked->isSigned(), left.bits,
                                    right.bits, operand.lane().width),
          bool(value.unset), value.poison, value.origin};
    }
    return true;
  }
  if (auto [opcode, extreme] = reductionOf(id); opcode || extreme) {
    const Lane &lane = call.step.result.lane();
    *call.result = call[0];
    for (const Scalar &next : drop_begin(call.lanes))
      *call.result = opcode ? calculate(opcode, {}, *call.result, next, lane)
                            : *integerIntrinsic(extreme, {*call.result, next}, false, lane);
    return true;
  }
  return laneWise(call, id, Intrinsic::getBaseName(id).drop_front(strlen("llvm.")));
}

// Adds the arguments to the trace, and to `pointers` the objects that the callee is handed.
void Interpreter::observeArguments(const Call &call, const Callee &callee, bool pure,
                                   SmallVectorImpl<uint64_t> &pointers) {
  for (unsigned index = 0; index < call.size(); index++) {
    bool isPointer = call.isPointer(index);
    if (isPointer && call.site.getParamStructRetType(index)) continue;
    bool captures = !pure && !callee.attributes.hasParamAttr(index, Attribute::NoCapture);
    auto pass = [&](Scalar value, const Lane &lane, Attribute::AttrKind extension) {
      if (lane.width == 64 && !value.poison) {
        if (lane.isPointer() && address::isLocal(value.bits) && !memory_.objectAt(value.bits).alive)
          throw Stop{Stop::Undefined, "passes a local outside its lifetime"};
        if (captures && hasClaims_ && lane.isPointer()) checkNotCaptured(value);
        if (captures) memory_.escape(value.bits);
        if (lane.isPointer() && value.bits) pointers.push_back(value.bits);
        // A pure call may be dropped, so it must not give a local its number.
        if (pure && address::isLocal(value.bits)) value.bits -= memory_.objectAt(value.bits).start;
      }
      observe(value, lane, extension);
    };
    if (Type *copied = isPointer ? call.site.getParamByValType(index) : nullptr) {
      for (const Lane &lane : symbols_.shapeOf(copied))
        pass(memory_.load(call[index], lane), lane, Attribute::None);
      continue;
    }
    for (auto [number, lane] : enumerate(*call.step.operands[index].shape))
      pass((&call[index])[number], lane,
           lane.width < 32 ? extensionOf(call.site, index) : Attribute::None);
  }
}

// Generates a pointer that is either null or to `object`, which no other pointer aliases.
Scalar Interpreter::exclusivePointer(Source source, const Lane &lane, bool nonNull,
                                     uint64_t object) {
  Scalar choice = world_.draw({Source::Choice, source.where, source.kind + 1u}, lane,
                              nonNull ? Constraint::NonNull : Constraint::None);
  return {world_.give(source, lane, choice.bits ? object : 0).bits, 0, false, choice.origin};
}

void Interpreter::giveResult(const Call &call, const Callee &callee, Source source) {
  const CallBase *known = &call.site;
  if (expected_ && source.kind == Source::Result)
    known = cast<CallBase>(expected_->events[source.where].site);
  for (unsigned index = 0; index < call.size(); index++) {
    if (Type *returned = call.isPointer(index) ? call.site.getParamStructRetType(index) : nullptr)
      for (const Lane &lane : symbols_.shapeOf(returned)) {
        fuel_.spend(2);
        memory_.store(call[index], lane, world_.draw(source, lane));
      }
    if (callee.attributes.hasParamAttr(index, Attribute::Returned) && call.isPointer(index) &&
        call.site.getType()->isPointerTy()) {
      *call.result = call[index];
      return;
    }
  }
  // A pure function without arguments, such as the one behind errno, gives no null.
  bool nonNull =
      callee.attributes.hasRetAttr(Attribute::NonNull) ||
      (source.kind == Source::Result ? known->hasRetAttr(Attribute::NonNull) : !call.size());
  for (auto [index, lane] : enumerate(*call.step.result.shape))
    call.result[index] =
        lane.isPointer() && source.kind == Source::Result &&
                callee.attributes.hasRetAttr(Attribute::NoAlias)
            ? exclusivePointer(source, lane, nonNull,
                               memory_.addFresh(code_.parameters.size() + source.where, 0,
                                                versionAfter(source.where)))
            : world_.draw(source, lane, nonNull ? Constraint::NonNull : Constraint::None);
}

// An optimiser may drop, repeat or move such a call, so only its result may show. The result
// depends on the arguments and on the memory that the callee may read.
void Interpreter::pureCall(const Call &call, const Callee &callee) {
  size_t first = trace.values.size();
  SmallVector<uint64_t> pointers;
  observeArguments(call, callee, true, pointers);
  uint64_t key = call.target;
  bool poison = false;
  for (const Observed &argument : drop_begin(trace.values, first)) {
    key = mix(mix(key, argument.value.bits), argument.value.bits >> 64);
    poison |= argument.value.poison;
  }
  trace.values.resize(first);
  if (isRefSet(callee.effects.getModRef(IRMemLocation::ArgMem)))
    for (uint64_t pointer : pointers) key = mix(key, memory_.digest(pointer));
  if (isRefSet(callee.effects.getModRef(IRMemLocation::Other)))
    key = mix(key, memory_.digestOfEscaped());
  giveResult(call, callee, {Source::PureResult, key});
  for (size_t lane = 0; lane < call.step.result.size(); lane++) call.result[lane].poison = poison;
}

void Interpreter::tracedCall(const Call &call, const Callee &callee) {
  ModRefInfo elsewhere = callee.effects.getModRef(IRMemLocation::Other);
  SmallVector<uint64_t> pointers;
  observeArguments(call, callee, false, pointers);
  memory_.view(pointers, isRefSet(elsewhere), trace.views);
  Event event{Event::Call, &call.site, memory_.shown(call.target)};
  // Any call may fail to return. Ending the run at a late call lets endless loops be compared.
  event.exits = call.site.doesNotReturn() ||
                (elsewhere == ModRefInfo::ModRef && callee.library == NotLibFunc && !--callsLeft_);
  size_t number = emit(event);
  if (expected_) {
    checkCallClaims(call, callee, cast<CallBase>(expected_->events[number].site));
    checkTail(call, isRefSet(elsewhere));
  }
  if (trace.events.back().exits) throw Stop{Stop::Exited};
  if (elsewhere == ModRefInfo::ModRef) memory_.changeEscaped(versionAfter(number));
  for (unsigned index = 0; index < call.size(); index++)
    if (call.isPointer(index) && isModSet(callee.effects.getModRef(IRMemLocation::ArgMem)) &&
        !callee.attributes.hasParamAttr(index, Attribute::ReadOnly) &&
        !call.site.isByValArgument(index) && is_contained(pointers, call[index].bits))
      memory_.change(call[index].bits, versionAfter(number));
  giveResult(call, callee, {Source::Result, number});
}

void Interpreter::dispatch(Call &call) {
  if (call.site.getIntrinsicID() && intrinsic(call)) return;
  Global *global = symbols_.globalAt(call.target);
  auto *function = global ? dyn_cast<Function>(global->value) : nullptr;
  bool fits = function && function->getFunctionType() == call.site.getFunctionType();
  if (fits && !function->isVarArg()) {
    auto inlined = trial_.inlined.find(global);
    if (symbols_.isSelf(*global) || inlined != trial_.inlined.end()) {
      checkTail(call, true);
      return invoke(symbols_.isSelf(*global) ? code_ : *inlined->second, call.lanes, call.result);
    }
  }
  const Callee &callee = global ? symbols_.calleeOf(*global, isReference()) : UnknownCallee;
  if (fits && callee.library != NotLibFunc && library(call, callee.library, function->getName()))
    return checkTail(call, false);
  if (!callee.effects.onlyReadsMemory() || callee.attributes.hasFnAttr(Attribute::NoReturn))
    return tracedCall(call, callee);
  if (expected_) checkCallClaims(call, callee, global->referenceCall);
  checkTail(call, false);
  pureCall(call, callee);
}

void Interpreter::call(const Step &step, Scalar *frame) {
  Call call{step, cast<CallInst>(*step.source), frame + step.result.slot};
  for (const Operand &argument : drop_end(step.operands)) {
    call.starts.push_back(call.lanes.size());
    call.lanes.append(frame + argument.slot, frame + argument.slot + argument.size());
  }
  fuel_.spend(1 + call.size() + call.lanes.size() / 2);
  for (const auto &[index, promise] : step.promises)
    if (index >= 0)
      keep(promise, call.lanes.data() + call.starts[index], *step.operands[index].shape);
  const Scalar &target = frame[step.operands.back().slot];
  call.target = number(target);
  if (call.target < address::NullPage)
    throw Stop{Stop::Undefined, "calls a null pointer", target.origin};
  dispatch(call);
}

}  // namespace codegen_ll::execution
