#include "check/interpreter.h"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/xxhash.h>

#include "ir/render.h"

namespace codegen_ll {
using namespace llvm;
namespace {

// A candidate gets more steps than the reference, so that it is not failed for being slower.
constexpr unsigned MostSteps = 20000, CandidateAllowance = 8, MostDepth = 32;

const TargetLibraryInfoImpl &knownLibraries() {
  static const TargetLibraryInfoImpl known(Triple("x86_64-pc-linux-gnu"));
  return known;
}

// Whether the operation breaks a promise that its flags make, which the folder does not check.
bool breaksFlags(const Operator &operation, ArrayRef<Constant *> operands) {
  auto *instruction = dyn_cast<Instruction>(&operation);
  auto *left = dyn_cast<ConstantInt>(operands.front()),
       *right = dyn_cast<ConstantInt>(operands.back());
  if (!instruction || !left || !right || !instruction->hasPoisonGeneratingFlags()) return false;
  const APInt &a = left->getValue(), &b = right->getValue();
  auto wraps = [&](APInt (APInt::*asSigned)(const APInt &, bool &) const,
                   APInt (APInt::*asUnsigned)(const APInt &, bool &) const) {
    bool signedWrap, unsignedWrap;
    (void)(a.*asSigned)(b, signedWrap), (void)(a.*asUnsigned)(b, unsignedWrap);
    return (signedWrap && instruction->hasNoSignedWrap()) ||
           (unsignedWrap && instruction->hasNoUnsignedWrap());
  };
  switch (instruction->getOpcode()) {
    case Instruction::Add: return wraps(&APInt::sadd_ov, &APInt::uadd_ov);
    case Instruction::Sub: return wraps(&APInt::ssub_ov, &APInt::usub_ov);
    case Instruction::Mul: return wraps(&APInt::smul_ov, &APInt::umul_ov);
    case Instruction::Shl: return wraps(&APInt::sshl_ov, &APInt::ushl_ov);
    case Instruction::SDiv: return !a.srem(b).isZero();
    case Instruction::UDiv: return !a.urem(b).isZero();
    case Instruction::AShr:
    case Instruction::LShr: return !a.isZero() && b.ugt(a.countr_zero());
    case Instruction::Or: return a.intersects(b);
    case Instruction::Trunc: {
      unsigned bits = instruction->getType()->getIntegerBitWidth();
      return (instruction->hasNoSignedWrap() && !a.isSignedIntN(bits)) ||
             (instruction->hasNoUnsignedWrap() && !a.isIntN(bits));
    }
    default: return isa<PossiblyNonNegInst>(instruction) && a.isNegative();
  }
}

}  // namespace

Interpreter::Interpreter(const Function &function, StringRef name, World &world, bool strict)
    : memory(world),
      function_(function),
      name_(name),
      layout_(function.getDataLayout()),
      libraries_(knownLibraries()),
      world_(world),
      strict_(strict) {}

Type *Interpreter::lowered(Type *type) const {
  if (type->isPtrOrPtrVectorTy()) return layout_.getIntPtrType(type);
  if (type->isArrayTy())
    return ArrayType::get(lowered(type->getArrayElementType()), type->getArrayNumElements());
  auto *record = dyn_cast<StructType>(type);
  if (!record) return type;
  SmallVector<Type *> members;
  for (Type *member : record->elements()) members.push_back(lowered(member));
  return StructType::get(type->getContext(), members, record->isPacked());
}

Constant *Interpreter::word(uint64_t value) const {
  return ConstantInt::get(Type::getInt64Ty(function_.getContext()), value);
}

uint64_t Interpreter::number(const Constant *value) const {
  auto *integer = dyn_cast<ConstantInt>(value);
  if (!integer) throw Stop{isa<UndefValue>(value) ? Stop::Undefined : Stop::Unsupported};
  return integer->getValue().zextOrTrunc(64).getZExtValue();
}

// Makes a value of its scalars. `scalar` gets each one's type and offset, and may say it is unset.
Constant *Interpreter::assemble(Type *type, function_ref<APInt(Type *, uint64_t, bool &)> scalar,
                                uint64_t at) {
  auto *record = dyn_cast<StructType>(type);
  auto *vector = dyn_cast<FixedVectorType>(type);
  if (!record && !vector && !type->isArrayTy()) {
    bool unset = false;
    APInt bits = scalar(type, at, unset).zextOrTrunc(layout_.getTypeSizeInBits(type));
    if (unset) return PoisonValue::get(lowered(type));
    if (type->isFloatingPointTy())
      return ConstantFP::get(type, APFloat(type->getFltSemantics(), bits));
    return ConstantInt::get(type->getContext(), bits);
  }
  uint64_t count = record   ? record->getNumElements()
                   : vector ? vector->getNumElements()
                            : type->getArrayNumElements();
  if (count > MostSteps) throw Stop{Stop::TooLong};
  SmallVector<Constant *> parts;
  for (uint64_t index = 0; index < count; index++) {
    Type *part = GetElementPtrInst::getTypeAtIndex(type, index);
    uint64_t within = record ? layout_.getStructLayout(record)->getElementOffset(index)
                             : index * layout_.getTypeAllocSize(part);
    parts.push_back(assemble(part, scalar, at + within));
  }
  return record   ? ConstantStruct::get(cast<StructType>(lowered(type)), parts)
         : vector ? ConstantVector::get(parts)
                  : ConstantArray::get(cast<ArrayType>(lowered(type)), parts);
}

Constant *Interpreter::generate(Type *type, uint64_t key) {
  return assemble(type, [&](Type *part, uint64_t at, bool &) {
    return world_.generate(part, layout_.getTypeSizeInBits(part), mix(key, at));
  });
}

Constant *Interpreter::load(uint64_t address, Type *type, bool isFlag) {
  return assemble(type, [&](Type *part, uint64_t at, bool &unset) {
    Cells cells = memory.read(address + at, layout_.getTypeStoreSize(part), part, isFlag);
    unset =
        all_of(cells, [](Cell cell) { return cell == Unset; });  // else the unset ones are padding
    APInt bits(8 * cells.size(), 0);
    for (auto [index, cell] : enumerate(cells))
      bits.insertBits(cell == Unset ? 0 : cell, 8 * index, 8);
    if (isFlag && bits.ugt(1)) throw Stop{Stop::Undefined};
    return bits;
  });
}

Cells Interpreter::cellsOf(Constant *value) const {
  Type *type = value->getType();
  uint64_t size = layout_.getTypeStoreSize(type);
  if (size > 8 * MostSteps) throw Stop{Stop::TooLong};
  Cells cells(size, Unset);
  if (isa<UndefValue>(value)) return cells;
  if (!type->isAggregateType() && !type->isVectorTy()) {
    auto *real = dyn_cast<ConstantFP>(value);
    if (!real && !isa<ConstantInt>(value)) throw Stop{Stop::Unsupported};
    // LLVM promises nothing of the bits of a NaN.
    APInt bits = !real
                     ? value->getUniqueInteger()
                     : (real->isNaN() ? APFloat::getNaN(type->getFltSemantics()) : real->getValue())
                           .bitcastToAPInt();
    bits = bits.zext(8 * size);
    for (auto [index, cell] : enumerate(cells)) cell = bits.extractBitsAsZExtValue(8, 8 * index);
    return cells;
  }
  if (type->isVectorTy() && type->getScalarSizeInBits() % 8) throw Stop{Stop::Unsupported};
  auto *record = dyn_cast<StructType>(type);
  for (unsigned index = 0; Constant *part = value->getAggregateElement(index); index++) {
    uint64_t within = record ? layout_.getStructLayout(record)->getElementOffset(index)
                             : index * layout_.getTypeAllocSize(part->getType());
    copy(cellsOf(part), cells.begin() + within);
  }
  return cells;
}

uint64_t Interpreter::addressOf(const GlobalValue &global) {
  if (uint64_t known = addresses_.lookup(&global)) return known;
  uint64_t address = addresses_[&global] =
      objectAddress(xxh3_64bits(&global == &function_ ? name_.str() : commonName(global)));
  auto *variable = dyn_cast<GlobalVariable>(&global);
  if (!variable) return address;
  Type *type = variable->getValueType();
  // Only constants keep their initial value: other code may have changed the rest.
  if (memory.addGlobal(address,
                       type->isSized() ? layout_.getTypeAllocSize(type).getFixedValue() : 0) &&
      variable->isConstant() && variable->hasDefinitiveInitializer()) {
    memory.write(address, cellsOf(valueOf(variable->getInitializer(), Frame())));
    memory.seal(address);
  }
  return address;
}

Constant *Interpreter::valueOf(const Value *value, const Frame &frame) {
  auto *constant = const_cast<Constant *>(dyn_cast<Constant>(value));
  if (!constant) return frame.lookup(value);  // null for labels, metadata and assembly
  if (isa<ConstantInt, ConstantFP, ConstantDataSequential>(constant)) return constant;
  Type *type = lowered(constant->getType());
  if (isa<UndefValue>(constant))
    return isa<PoisonValue>(constant) ? PoisonValue::get(type) : UndefValue::get(type);
  if (constant->isNullValue()) return Constant::getNullValue(type);
  if (auto *global = dyn_cast<GlobalValue>(constant)) return word(addressOf(*global));
  if (!isa<ConstantExpr, ConstantAggregate>(constant)) throw Stop{Stop::Unsupported};
  Values parts;
  for (const Use &part : constant->operands()) parts.push_back(valueOf(part, frame));
  if (isa<ConstantExpr>(constant)) return compute(*cast<Operator>(constant), parts);
  if (auto *record = dyn_cast<StructType>(type)) return ConstantStruct::get(record, parts);
  return type->isArrayTy() ? ConstantArray::get(cast<ArrayType>(type), parts)
                           : ConstantVector::get(parts);
}

Constant *Interpreter::offset(const GEPOperator &address, const Values &operands) {
  if (any_of(operands, [](Constant *operand) { return isa<UndefValue>(operand); }))
    return PoisonValue::get(word(0)->getType());
  uint64_t base = number(operands[0]), result = base;
  auto step = gep_type_begin(address);
  ArrayType *array = nullptr;
  for (Constant *index : drop_begin(operands)) {
    if (!isa<ConstantInt>(index)) throw Stop{Stop::Unsupported};
    uint64_t count = index->getUniqueInteger().sextOrTrunc(64).getZExtValue();
    // C forbids leaving an array within a struct too. One of a single element may be open-ended.
    // Just past the end, a constant index is taken for a bound and a variable one for an access.
    if (strict_ && array && array->getNumElements() > 1 &&
        count >= array->getNumElements() + isa<Constant>(step.getOperand()))
      throw Stop{Stop::Undefined};
    array = dyn_cast<ArrayType>(step.getIndexedType());
    StructType *record = step.getStructTypeOrNull();
    result += record ? layout_.getStructLayout(record)->getElementOffset(count).getFixedValue()
                     : count * step.getSequentialElementStride(layout_).getFixedValue();
    bool leavesObject = !record && index->getUniqueInteger().getSignificantBits() > 31;
    if (address.isInBounds() && (leavesObject || result >> 32 != base >> 32 || (!base && result)))
      return PoisonValue::get(word(0)->getType());
    ++step;
  }
  return word(result);
}

Constant *Interpreter::compute(const Operator &operation, const Values &operands) {
  Type *type = lowered(operation.getType());
  unsigned opcode = operation.getOpcode();
  if (auto *address = dyn_cast<GEPOperator>(&operation)) return offset(*address, operands);
  if (Instruction::isIntDivRem(opcode) && operands[1]->getType()->isIntegerTy()) {
    bool isSigned = opcode == Instruction::SDiv || opcode == Instruction::SRem;
    if (isa<UndefValue>(operands[1]) || operands[1]->isNullValue() ||
        (isSigned && operands[1]->isAllOnesValue() && operands[0]->isMinSignedValue()))
      throw Stop{Stop::Undefined};
  }
  if (breaksFlags(operation, operands)) return PoisonValue::get(type);
  if (opcode == Instruction::Freeze)
    return isa<UndefValue>(operands[0]) ? Constant::getNullValue(type) : operands[0];
  Constant *result;
  if (opcode == Instruction::PtrToInt || opcode == Instruction::IntToPtr ||
      opcode == Instruction::AddrSpaceCast)
    result = ConstantFoldIntegerCast(operands[0], type, false, layout_);
  else if (Instruction::isCast(opcode))
    result = ConstantFoldCastOperand(opcode, operands[0], type, layout_);
  else if (Instruction::isBinaryOp(opcode))
    result = ConstantFoldBinaryOpOperands(opcode, operands[0], operands[1], layout_);
  else if (opcode == Instruction::Select && isa<ConstantInt>(operands[0]))
    result = operands[operands[0]->isNullValue() ? 2 : 1];
  else
    result = isa<Instruction>(operation)
                 ? ConstantFoldInstOperands(
                       const_cast<Instruction *>(cast<Instruction>(&operation)), operands, layout_)
                 : nullptr;
  if (!result) throw Stop{Stop::Unsupported};
  return result;
}

Constant *Interpreter::update(const Instruction &atomic, const Values &operands) {
  uint64_t address = number(operands[0]);
  Constant *old = load(address, atomic.getOperand(1)->getType()), *stored = operands.back();
  if (isa<AtomicCmpXchgInst>(atomic)) {
    if (old == operands[1]) memory.write(address, cellsOf(stored));
    return ConstantStruct::getAnon(
        {old, ConstantInt::getBool(old->getContext(), old == operands[1])});
  }
  static const std::map<AtomicRMWInst::BinOp, unsigned> opcodes{
      {AtomicRMWInst::Add, Instruction::Add},
      {AtomicRMWInst::Sub, Instruction::Sub},
      {AtomicRMWInst::And, Instruction::And},
      {AtomicRMWInst::Or, Instruction::Or},
      {AtomicRMWInst::Xor, Instruction::Xor}};
  AtomicRMWInst::BinOp kind = cast<AtomicRMWInst>(atomic).getOperation();
  if (kind != AtomicRMWInst::Xchg && !opcodes.contains(kind)) throw Stop{Stop::Unsupported};
  if (kind != AtomicRMWInst::Xchg)
    stored = ConstantFoldBinaryOpOperands(opcodes.at(kind), old, stored, layout_);
  memory.write(address, cellsOf(stored));
  return old;
}

Constant *Interpreter::execute(const Instruction &instruction, const Values &operands) {
  auto aligned = [&](Constant *pointer, Align align) {
    if (!isAligned(align, number(pointer))) throw Stop{Stop::Undefined};
    return number(pointer);
  };
  if (auto *slot = dyn_cast<AllocaInst>(&instruction))
    return word(memory.addLocal(SaturatingMultiply<uint64_t>(
        layout_.getTypeAllocSize(slot->getAllocatedType()), number(operands[0]))));
  if (auto *read = dyn_cast<LoadInst>(&instruction)) {
    bool isFlag = read->getType()->isIntegerTy(8) && read->hasOneUse() &&
                  isa<TruncInst>(read->user_back()) && read->user_back()->getType()->isIntegerTy(1);
    return load(aligned(operands[0], read->getAlign()), read->getType(), isFlag);
  }
  if (auto *store = dyn_cast<StoreInst>(&instruction)) {
    if (strict_ && isa<PoisonValue>(operands[0])) throw Stop{Stop::Undefined};
    memory.write(aligned(operands[1], store->getAlign()), cellsOf(operands[0]));
    return nullptr;
  }
  if (auto *site = dyn_cast<CallInst>(&instruction)) return call(*site, operands);
  if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) return update(instruction, operands);
  if (isa<FenceInst>(instruction)) return nullptr;
  if (operands.empty() || is_contained(operands, nullptr)) throw Stop{Stop::Unsupported};
  return compute(cast<Operator>(instruction), operands);
}

const BasicBlock *Interpreter::next(const Instruction &terminator, Frame &frame) {
  if (auto *branch = dyn_cast<BranchInst>(&terminator))
    return branch->getSuccessor(branch->isConditional() &&
                                !number(valueOf(branch->getCondition(), frame)));
  auto *choice = dyn_cast<SwitchInst>(&terminator);
  if (!choice) throw Stop{isa<UnreachableInst>(terminator) ? Stop::Undefined : Stop::Unsupported};
  auto *value = dyn_cast<ConstantInt>(valueOf(choice->getCondition(), frame));
  if (!value) throw Stop{Stop::Undefined};
  return choice->findCaseValue(value)->getCaseSuccessor();
}

Constant *Interpreter::invoke(const Values &arguments) {
  if (++depth_ > MostDepth * (strict_ ? 1 : CandidateAllowance)) throw Stop{Stop::TooLong};
  Frame frame;
  for (auto [parameter, argument] : zip(function_.args(), arguments)) {
    frame[&parameter] = argument;
    if (Type *copied = parameter.getParamByValType()) {
      uint64_t size = layout_.getTypeAllocSize(copied), own = memory.addLocal(size);
      memory.write(own, depth_ == 1 ? cellsOf(generate(copied, parameter.getArgNo()))
                                    : memory.read(number(argument), size));
      frame[&parameter] = word(own);
    }
  }
  for (const BasicBlock *block = &function_.getEntryBlock(), *from = nullptr;;) {
    Values incoming;
    for (const PHINode &phi : block->phis())
      incoming.push_back(valueOf(phi.getIncomingValueForBlock(from), frame));
    for (auto [phi, value] : zip(block->phis(), incoming)) frame[&phi] = value;
    for (const Instruction &instruction : make_range(block->getFirstNonPHIIt(), block->end())) {
      if (++steps_ > MostSteps * (strict_ ? 1 : CandidateAllowance)) throw Stop{Stop::TooLong};
      if (instruction.isTerminator()) break;
      Values operands;
      for (const Use &operand : instruction.operands()) operands.push_back(valueOf(operand, frame));
      if (Constant *result = execute(instruction, operands)) frame[&instruction] = result;
    }
    if (auto *exit = dyn_cast<ReturnInst>(block->getTerminator())) {
      depth_--;
      return exit->getReturnValue() ? valueOf(exit->getReturnValue(), frame) : nullptr;
    }
    from = std::exchange(block, next(*block->getTerminator(), frame));
  }
}

void Interpreter::run() {
  Values arguments;
  for (const Argument &parameter : function_.args()) {
    arguments.push_back(generate(parameter.getType(), parameter.getArgNo()));
    if (parameter.hasStructRetAttr() || parameter.hasAttribute(Attribute::NonNull))
      arguments.back() = word(objectAddress(mix(parameter.getArgNo(), 2)));
  }
  try {
    if (Constant *result = invoke(arguments)) record(result);
  } catch (Stop stop) {
    if (stop.kind != Stop::Exited) throw;
  }
}

}  // namespace codegen_ll
