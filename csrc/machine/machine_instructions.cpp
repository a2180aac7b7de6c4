// Operations that make an instruction within a block.
#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;

Align Machine::alignment(Type *type) {
  require(type->isSized(), "an access to a type without a size");
  auto given = std::exchange(prefix_.align, {});
  return given ? Align(*given) : layout_->getABITypeAlign(type);
}

SyncScope::ID Machine::syncScope() {
  return flag(Op::SingleThread) ? SyncScope::SingleThread : SyncScope::System;
}

void Machine::checkAtomic(Type *type, AtomicOrdering ordering, AtomicOrdering barred) const {
  if (ordering == AtomicOrdering::NotAtomic) return;
  require(ordering != barred &&
              (barred == AtomicOrdering::Unordered || ordering != AtomicOrdering::AcquireRelease),
          "no such ordering");
  require((type->isIntOrPtrTy() || type->isFloatingPointTy()) &&
              layout_->getTypeSizeInBits(type) >= 8 &&
              isPowerOf2_64(layout_->getTypeSizeInBits(type)),
          "an atomic access to the wrong type");
}

void Machine::runMemory(Op op) {
  auto ordering = AtomicOrdering(std::exchange(prefix_.ordering, {}).value_or(0));
  require(isValidAtomicOrdering(unsigned(ordering)), "no such ordering");
  switch (op) {
    case Op::Load: {
      const Declared *type = mainType(op);
      Align align = alignment(type->type);
      Value *address = popPointer();
      checkAtomic(type->type, ordering, AtomicOrdering::Release);
      emit(new LoadInst(type->type, address, "", flag(Op::Volatile), align, ordering, syncScope()),
           type->type->isPointerTy() ? type->inner : nullptr);
      return noteDeclaredType(type);
    }
    case Op::Store: {
      Type *type = mainType(op)->type;
      Align align = alignment(type);
      Entry target = peek(0), stored = peek(1);
      Value *address = popPointer(), *value = popValue(type);
      checkAtomic(type, ordering, AtomicOrdering::Acquire);
      emit(new StoreInst(value, address, flag(Op::Volatile), align, ordering, syncScope()));
      if (rewrites()) noteStore(target, stored, value);
      return;
    }
    case Op::Alloca: {
      const Declared *type = popType();
      Align align = alignment(type->type);
      Value *count = popValue();
      require(count->getType()->isIntegerTy(), "a count that is no integer");
      return emit(new AllocaInst(type->type, 0, count, align), type);
    }
    case Op::AtomicRMW: {
      auto operation = AtomicRMWInst::BinOp(number(AtomicRMWInst::LAST_BINOP));
      Value *value = popValue(), *address = popPointer();
      require(isStrongerThanUnordered(ordering), "an atomic without an ordering");
      checkAtomic(value->getType(), ordering, AtomicOrdering::Unordered);
      require(operation == AtomicRMWInst::Xchg ||
                  (AtomicRMWInst::isFPOperation(operation) ? value->getType()->isFloatingPointTy()
                                                           : value->getType()->isIntegerTy()),
              "an operator on the wrong type");
      auto *update = new AtomicRMWInst(operation, address, value, alignment(value->getType()),
                                       ordering, syncScope());
      update->setVolatile(flag(Op::Volatile));
      return emit(update);
    }
    case Op::CmpXchg: {
      auto onFailure = AtomicOrdering(number(unsigned(AtomicOrdering::LAST)));
      Value *wanted = popValue(), *expected = popValue(wanted->getType()), *address = popPointer();
      require(isValidAtomicOrdering(unsigned(onFailure)) &&
                  AtomicCmpXchgInst::isValidSuccessOrdering(ordering) &&
                  AtomicCmpXchgInst::isValidFailureOrdering(onFailure),
              "an atomic without an ordering");
      checkAtomic(wanted->getType(), ordering, AtomicOrdering::Unordered);
      require(wanted->getType()->isIntOrPtrTy(), "an operator on the wrong type");
      auto *exchange =
          new AtomicCmpXchgInst(address, expected, wanted, alignment(wanted->getType()), ordering,
                                onFailure, syncScope());
      exchange->setVolatile(flag(Op::Volatile));
      exchange->setWeak(flag(Op::Weak));
      return emit(exchange);
    }
    case Op::Fence:
      require(isStrongerThanMonotonic(ordering), "no such ordering");
      return emit(new FenceInst(*context_, ordering, syncScope()));
    default: {
      Type *type = popType()->type;
      require(type->isSized(), "an argument without a size");
      return emit(new VAArgInst(popPointer(), type));
    }
  }
}

void Machine::runAddress(Op op) {
  Type *i32 = Type::getInt32Ty(*context_), *i64 = Type::getInt64Ty(*context_), *source;
  const Declared *target = nullptr;
  SmallVector<Value *, 4> indices;
  bool constant = true;
  auto addIndex = [&](const Entry &entry) {
    constant &= entry.constant;
    indices.push_back(valueOf(entry, entry.kind == Entry::Number ? i64 : nullptr));
    require(indices.back()->getType()->isIntegerTy(), "an index that is no integer");
  };
  if (op == Op::Field) {
    size_t hop = number();
    require(hop < symbol().hops.size() && symbol().hops[hop].record, "not a field of a struct");
    const FieldHop &field = symbol().hops[hop];
    source = field.record;
    target = field.declared;
    indices = {ConstantInt::get(i32, 0), ConstantInt::get(i32, field.index)};
  } else if (op == Op::Advance) {
    require(peek(0).kind == Entry::Value && peek(0).pendingOffset, "no offset to add");
    source = Type::getInt8Ty(*context_);
    target = peek(0).target;
    indices = {ConstantInt::get(i64, std::exchange(stack_.back().pendingOffset, 0))};
  } else if (op == Op::GepList) {
    source = mainType(op)->type;
    for (const Entry &entry : popTo(Entry::Mark)) {
      addIndex(entry);
      target = entry.constant ? entry.target : nullptr;
      // A struct's index must be constant. A dry run would miss that, as its values are poison.
      Type *outer = GetElementPtrInst::getIndexedType(source, ArrayRef(indices).drop_back());
      require(indices.size() == 1 || entry.constant || !isa_and_nonnull<StructType>(outer),
              "no such member");
    }
    pop();
  } else {
    const Declared *type = mainType(op);
    source = type->type;
    require(op == Op::Gep || (op == Op::Index ? source->isArrayTy() : source->isAggregateType()),
            "not an aggregate");
    if (op == Op::Member) indices = {ConstantInt::get(i32, 0), ConstantInt::get(i32, number())};
    if (op == Op::Index) indices = {ConstantInt::get(i64, 0)};
    if (op != Op::Member) addIndex(pop());
    target = op == Op::Gep ? type : source->isArrayTy() ? type->inner : nullptr;
  }
  Type *reached = source->isSized() ? GetElementPtrInst::getIndexedType(source, indices) : nullptr;
  require(reached, "no such member");
  if (!target) target = scope_->types->plain(reached);
  constant &= peek(0).constant && !flag(Op::Unfolded);
  Entry whole = peek(0);
  Value *base = popPointer();
  GEPNoWrapFlags flags = flag(Op::InBounds) ? GEPNoWrapFlags::inBounds() : GEPNoWrapFlags::none();
  if (flag(Op::NUSW)) flags |= GEPNoWrapFlags::noUnsignedSignedWrap();
  if (flag(Op::NUW)) flags |= GEPNoWrapFlags::noUnsignedWrap();
  if (constant)
    push(ConstantExpr::getGetElementPtr(source, cast<Constant>(base), indices, flags), target,
         true);
  else
    emit(GetElementPtrInst::Create(source, base, indices, flags), target);
  if (op == Op::Field && source->isStructTy())
    notePartOf(whole, layout_->getStructLayout(cast<StructType>(source))
                          ->getElementOffset(cast<ConstantInt>(indices[1])->getZExtValue()));
  if (op == Op::Index) notePartOf(whole, layout_->getTypeAllocSize(reached));
}

// Optimised IR adds up the constant parts of an address, in bytes. `advance` makes the instruction.
void Machine::runOffset(Op op) {
  uint64_t count = 0;
  if (op == Op::Stride) {
    auto *steps = dyn_cast<ConstantInt>(valueOf(pop(Entry::Number), Type::getInt64Ty(*context_)));
    count = steps->getZExtValue();
  }
  require(peek(0).kind == Entry::Value && peek(0).value->getType()->isPointerTy(),
          "an address that is no pointer");
  Entry &address = stack_.back();
  require(op == Op::Stride || symbol().kind == Symbol::Field, "not a field");
  address.target = op == Op::Stride ? elementOf(address.target) : symbol().declared;
  require(op == Op::Offset || (address.target && address.target->type->isSized()),
          "nothing that has a size");
  address.pendingOffset +=
      op == Op::Stride ? count * layout_->getTypeAllocSize(address.target->type) : symbol().offset;
}

void Machine::runBinary(Instruction::BinaryOps opcode) {
  Type *type = mainType(Op::FirstOpcode)->type;
  Entry right = pop(), left = pop();
  bool real = is_contained({Instruction::FAdd, Instruction::FSub, Instruction::FMul,
                            Instruction::FDiv, Instruction::FRem},
                           opcode);
  require(real ? type->isFPOrFPVectorTy() : type->isIntOrIntVectorTy(),
          "an operator on the wrong type");
  Value *a = valueOf(left, type), *b = valueOf(right, type);
  // A difference of pointers is divided by the size of what they point at.
  const Declared *target = opcode == Instruction::Sub ? left.target : nullptr;
  if (left.constant && right.constant && !flag(Op::Unfolded) &&
      ConstantExpr::isSupportedBinOp(opcode)) {
    unsigned wraps = flag(Op::NUW) * OverflowingBinaryOperator::NoUnsignedWrap |
                     flag(Op::NSW) * OverflowingBinaryOperator::NoSignedWrap;
    return push(ConstantExpr::get(opcode, cast<Constant>(a), cast<Constant>(b), wraps), target,
                true);
  }
  emit(BinaryOperator::Create(opcode, a, b), target);
}

void Machine::runCast(Instruction::CastOps opcode) {
  Type *type = popType()->type;
  Entry operand = pop();
  Value *value = valueOf(operand);
  require(CastInst::castIsValid(opcode, value, type), "a cast between the wrong types");
  const Declared *target = opcode == Instruction::PtrToInt ? operand.target : nullptr;
  if (operand.constant && !flag(Op::Unfolded) && ConstantExpr::isSupportedCastOp(opcode))
    return push(ConstantExpr::getCast(opcode, cast<Constant>(value), type), target, true);
  emit(CastInst::Create(opcode, value, type), target);
  if (scope_->tokens[position_].kind == Cast && symbol().declared->type == type)
    noteDeclaredType(symbol().declared);
}

void Machine::runCompare(CmpInst::Predicate predicate) {
  Type *type = mainType(Op::FirstPredicate)->type;
  bool real = CmpInst::isFPPredicate(predicate);
  require(
      real ? type->isFPOrFPVectorTy() : type->isIntOrIntVectorTy() || type->isPtrOrPtrVectorTy(),
      "a comparison of the wrong type");
  Value *right = popValue(type), *left = popValue(type);
  emit(CmpInst::Create(real ? Instruction::FCmp : Instruction::ICmp, predicate, left, right));
}

void Machine::runValue(Op op) {
  auto popPath = [&] {  // two bytes an index, the last index last
    std::vector<unsigned> path(std::max<size_t>((argument_.size() + 1) / 2, 1));
    for (auto [place, byte] : enumerate(reverse(argument_)))
      path[path.size() - 1 - place / 2] |= uint8_t(byte) << 8 * (place % 2);
    argument_.clear();
    return path;
  };
  switch (op) {
    case Op::FNeg: {
      Value *value = popValue();
      require(value->getType()->isFPOrFPVectorTy(), "an operator on the wrong type");
      return emit(UnaryOperator::CreateFNeg(value));
    }
    case Op::Freeze: return emit(new FreezeInst(popValue()));
    case Op::Select: {
      Type *type = mainType(op)->type;
      const Declared *target = peek(1).target;
      Value *no = popValue(type), *yes = popValue(type), *condition = popValue();
      require(!SelectInst::areInvalidOperands(condition, yes, no), "a select on the wrong types");
      return emit(SelectInst::Create(condition, yes, no), target);
    }
    case Op::ExtractValue:
    case Op::InsertValue: {
      std::vector<unsigned> path = popPath();
      Value *part = op == Op::InsertValue ? popValue() : nullptr, *whole = popValue();
      Type *type = ExtractValueInst::getIndexedType(whole->getType(), path);
      require(type && (!part || part->getType() == type), "no such member");
      return part ? emit(InsertValueInst::Create(whole, part, path))
                  : emit(ExtractValueInst::Create(whole, path));
    }
    case Op::ExtractElement: {
      Value *index = popValue(), *vector = popValue();
      require(ExtractElementInst::isValidOperands(vector, index), "no such element");
      return emit(ExtractElementInst::Create(vector, index));
    }
    case Op::InsertElement: {
      Value *index = popValue(), *element = popValue(), *vector = popValue();
      require(InsertElementInst::isValidOperands(vector, element, index), "no such element");
      return emit(InsertElementInst::Create(vector, element, index));
    }
    default: {
      require(peek(0).constant, "a mask that is not constant");
      Value *mask = popValue(), *second = popValue(), *first = popValue();
      require(ShuffleVectorInst::isValidOperands(first, second, mask),
              "a shuffle of the wrong types");
      return emit(new ShuffleVectorInst(first, second, mask));
    }
  }
}

void Machine::checkIntrinsic(Intrinsic::ID intrinsic, ArrayRef<Entry> given) const {
  AttributeList attributes = Intrinsic::getAttributes(*context_, intrinsic);
  for (auto [index, entry] : enumerate(given))
    require(!attributes.hasParamAttr(index, Attribute::ImmArg) || entry.kind == Entry::Number ||
                (entry.constant && isa<ConstantInt, ConstantFP>(entry.value)),
            "an argument that must be a number");
  require(intrinsic != Intrinsic::vastart || scope_->function->isVarArg(),
          "va_start in a function that is not variadic");
  auto *global = intrinsic == Intrinsic::threadlocal_address
                     ? dyn_cast_or_null<GlobalValue>(given[0].value)
                     : nullptr;
  require(intrinsic != Intrinsic::threadlocal_address || (global && global->isThreadLocal()),
          "threadlocal.address of a global that is not thread-local");
  // LLVM's verifier accepts any register name, and its back end then aborts on an unknown one.
  if (is_contained(
          {Intrinsic::read_register, Intrinsic::read_volatile_register, Intrinsic::write_register},
          intrinsic)) {
    auto *node = dyn_cast<MDNode>(cast<MetadataAsValue>(given[0].value)->getMetadata());
    auto *name = node ? dyn_cast<MDString>(node->getOperand(0)) : nullptr;
    require(name && is_contained({"esp", "rsp", "ebp", "rbp", "r14", "r15"}, name->getString()),
            "no such register");
  }
}

FunctionType *Machine::callType() const {
  SmallVector<Type *> arguments;
  for (const Entry &entry : reverse(stack_)) {
    if (entry.kind == Entry::Callee) {
      auto *declared = entry.target ? dyn_cast<FunctionType>(entry.target->type) : nullptr;
      std::reverse(arguments.begin(), arguments.end());
      return declared ? FunctionType::get(declared->getReturnType(), arguments, true) : nullptr;
    }
    if (entry.kind != Entry::Value && entry.kind != Entry::Number) break;
    arguments.push_back(entry.kind == Entry::Value ? entry.value->getType()
                                                   : entry.literal.ownType);
  }
  return nullptr;
}

void Machine::runCall(Op op) {
  if (op == Op::Callee) {
    Entry callee = peek(0);
    stack_.back().intrinsic = 0;
    callee.value = popPointer();
    callee.kind = Entry::Callee;
    return stack_.push_back(callee);
  }
  std::vector<BasicBlock *> destinations;
  if (op == Op::CallBr) {
    for (const Entry &label : popTo(Entry::Mark)) destinations.push_back(jumpTo(label));
    require(!destinations.empty(), "too few operands");
    pop();
  }
  const Declared *signature = mainType(op == Op::Call ? op : Op::Apply);
  auto *type = dyn_cast<FunctionType>(signature->type);
  require(type, "a call of what is no function");
  std::vector<Entry> given;
  Value *callee;
  Intrinsic::ID intrinsic;
  auto popCallee = [&] {
    intrinsic = peek(0).intrinsic;
    require(!intrinsic || (peek(0).target->type == type && op != Op::CallBr),
            "an intrinsic of another type");
    if (rewrites()) callEffect_ = effectOfCalling(peek(0));
    stack_.back().intrinsic = 0;
    callee = popPointer();
  };
  if (op == Op::Call) {
    given = popTo(Entry::Callee);
    stack_.back().kind = Entry::Value;
    popCallee();
  } else {
    popCallee();
    given.resize(type->getNumParams());
    for (Entry &entry : reverse(given)) entry = pop();
  }
  require(type->isVarArg() ? given.size() >= type->getNumParams()
                           : given.size() == type->getNumParams(),
          "the wrong number of arguments");
  std::vector<Value *> arguments;
  for (auto [index, entry] : enumerate(given))
    arguments.push_back(
        valueOf(entry, index < type->getNumParams() ? type->getParamType(index) : nullptr));
  if (intrinsic) checkIntrinsic(intrinsic, given);
  savedStacks_ += (intrinsic == Intrinsic::stacksave) - (intrinsic == Intrinsic::stackrestore);

  AttributeList attributes = abiOnly(*context_, signature->abi, arguments.size());
  for (auto [index, replacement] : std::exchange(prefix_.abi, {})) {
    require(index <= arguments.size(), "no such argument");
    attributes = attributes.removeAttributesAtIndex(*context_, index)
                     .addAttributesAtIndex(*context_, index, AttrBuilder(*context_, replacement));
  }
  CallBase *call;
  if (op == Op::CallBr) {
    call = CallBrInst::Create(type, callee, destinations[0], ArrayRef(destinations).drop_front(),
                              arguments);
  } else {
    call = CallInst::Create(type, callee, arguments);
    cast<CallInst>(call)->setTailCallKind(
        CallInst::TailCallKind(std::exchange(prefix_.tail, {}).value_or(0)));
  }
  call->setAttributes(attributes);
  call->setCallingConv(std::exchange(prefix_.convention, {}).value_or(signature->convention));
  emit(call, signature->inner && type->getReturnType()->isPointerTy() ? signature->inner->inner
                                                                      : nullptr);
  if (madeValue_) noteDeclaredType(signature->inner);
}

}  // namespace codegen_ll
