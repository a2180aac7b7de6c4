#include "encoder/speller.h"

#include <llvm/IR/Operator.h>

namespace codegen_ll {
using namespace llvm;

void Speller::write(Op op) {
  if (std::exchange(split_, false) || steps.back().word.position != position_)
    steps.push_back({{position_}});
  machine.run(op, position_);
  steps.back().word.ops.push_back(op);
  steps.back().state = machine.state();
}

void Speller::write(Op op, StringRef bytes) {
  for (unsigned char byte : bytes) write(Op(byte));
  write(op);
}

void Speller::write(Op op, const APInt &number) {
  APInt wide = number.zext(alignTo(number.getBitWidth(), 8));
  for (unsigned byte = divideCeil(number.getActiveBits(), 8); byte--;)
    write(Op(wide.extractBitsAsZExtValue(8, 8 * byte)));
  write(op);
}

void Speller::write(Op op, uint64_t number) { write(op, APInt(64, number)); }

void Speller::type(Type *type) {
  auto levelAt = [&](int position) {
    const Symbol *symbol = scope_.symbolAt(position);
    int level = 0;
    for (const Declared *declared = symbol ? symbol->declared : nullptr; declared;
         declared = declared->inner, level++)
      if (declared->type == type) return level;
    return -1;
  };
  bool composite = type->isAggregateType() || type->isFunctionTy() || type->isVectorTy();
  int position =
      composite ? nearestToken(scope_, position_, [&](int at) { return levelAt(at) >= 0; }) : -1;
  if (position < 0)
    return registerType(type) || recordOfField(type) ? void() : structuralType(type);
  moveTo(position);
  write(Op::TypeOf, levelAt(position));
}

// Writes the pair of registers in which the ABI passes a record by pointing at that record's token,
// which is shorter than spelling the type.
bool Speller::registerType(Type *type) {
  if (scope_.isOptimised() || !isa<StructType>(type)) return false;
  int position = nearestToken(scope_, position_, [&](int at) {
    return scope_.symbolAt(at) && registerTypeOf(*scope_.symbolAt(at)) == type;
  });
  if (position < 0) return false;
  moveTo(position);
  write(Op::AbiType);
  return true;
}

// Writes a record that no token has as its type, such as a transparent union, by a member of it.
bool Speller::recordOfField(Type *type) {
  if (scope_.isOptimised() || !isa<StructType>(type)) return false;
  int position = nearestToken(scope_, position_, [&](int at) {
    const Symbol *symbol = scope_.symbolAt(at);
    return symbol && symbol->record && symbol->record->type == type;
  });
  if (position < 0) return false;
  moveTo(position);
  write(Op::RecordType);
  return true;
}

void Speller::structuralType(Type *type) {
  auto simple = simpleTypes(type->getContext());
  auto list = [&](Op op, unsigned option) {
    write(Op::Mark);
    for (Type *part : type->subtypes()) this->type(part);
    write(op, option);
  };
  if (auto *found = find(simple, type); found != simple.end())
    return write(Op::Void + (found - simple.begin()));
  if (type->isIntegerTy()) return write(Op::IntType, type->getIntegerBitWidth());
  if (type->isPointerTy()) return write(Op::SpacePtr, type->getPointerAddressSpace());
  if (auto *function = dyn_cast<FunctionType>(type))
    return list(Op::FunctionType, function->isVarArg());
  if (auto *record = dyn_cast<StructType>(type))
    return record->isLiteral() ? list(Op::Struct, record->isPacked())
                               : write(Op::Named, record->getName());
  if (!isa<ArrayType, FixedVectorType>(type))
    throw Unsupported("a type that C on x86-64 does not have");
  this->type(type->getContainedType(0));
  if (type->isArrayTy()) return write(Op::Array, type->getArrayNumElements());
  write(Op::Vector, cast<FixedVectorType>(type)->getNumElements());
}

void Speller::mainType(Op op, Type *wanted) {
  const Declared *implied = machine.impliedType(op);
  if (implied && implied->type == wanted) return;
  if (op == Op::Call && !scope_.isOptimised() && machine.callType() == wanted)
    return write(Op::CallType);
  // A member at offset 0 may need no getelementptr, but its token still gives the type.
  const Symbol *here = scope_.symbolAt(position_);
  if ((op == Op::Load || op == Op::Store) && here && here->kind == Symbol::Field &&
      here->declared->type == wanted)
    return write(Op::TypeOf);
  type(wanted);
}

void Speller::number(const Constant &value) {
  APSInt integer(65, false);
  bool exact = false;
  if (auto *real = dyn_cast<ConstantFP>(&value)) {
    real->getValue().convertToInteger(integer, APFloat::rmTowardZero, &exact);
    if (!exact) {
      type(value.getType());
      return write(Op::FloatBits, real->getValue().bitcastToAPInt());
    }
  } else if (auto *whole = dyn_cast<ConstantInt>(&value)) {
    integer = APSInt(whole->getValue(), whole->getBitWidth() == 1).extend(whole->getBitWidth() + 1);
    integer.setIsSigned(true);
  }
  write(Op::Int, integer.abs());
  if (integer.isNegative()) write(Op::Minus);
}

void Speller::constant(const Value &value, const Origins &origins, Type *adopted, bool adopts) {
  auto typed = [&](Op op) {
    type(value.getType());
    write(op);
  };
  auto origin = origins.of.find(&value);
  if (origin != origins.of.end() && !isa<GEPOperator>(value)) {
    moveTo(origin->second.position);
    for (Op op : origin->second.after) write(op);
    if (origin->second.bitField >= 0) {
      moveTo(origin->second.bitField);
      write(Op::Bits, unsigned(BitsPart::Placed));
    }
    if (isa<GlobalVariable>(value)) firstMembers();
  } else if (scope_.withheld->contains(&value)) {
    table(cast<GlobalVariable>(value), origins);
  } else if (isa<ConstantInt, ConstantFP, ConstantPointerNull>(value)) {
    number(cast<Constant>(value));
  } else if (auto *global = dyn_cast<GlobalValue>(&value)) {
    if (isa<Function>(global)) structuralType(global->getValueType());
    write(isa<Function>(global) ? Op::Function : Op::Global, global->getName());
  } else if (auto *composed = dyn_cast<ConstantExpr>(&value)) {
    expression(*composed, origins);
  } else if (isa<UndefValue>(value)) {
    typed(isa<PoisonValue>(value) ? Op::Poison : Op::Undef);
  } else if (isa<ConstantAggregateZero>(value)) {
    typed(Op::Zero);
  } else if (isa<ConstantAggregate, ConstantDataSequential>(value)) {
    write(Op::Mark);
    for (unsigned index = 0; Constant *part = cast<Constant>(value).getAggregateElement(index);
         index++)
      constant(*part, origins, nullptr, true);
    typed(Op::Aggregate);
  } else if (auto *address = dyn_cast<BlockAddress>(&value)) {
    label(*address->getBasicBlock());
    write(Op::BlockAddress);
  } else if (auto *code = dyn_cast<InlineAsm>(&value)) {
    assembly(*code);
  } else {
    auto *wrapped = dyn_cast<MetadataAsValue>(&value);
    auto *node = wrapped ? dyn_cast<MDNode>(wrapped->getMetadata()) : nullptr;
    const Metadata *inner =
        node      ? (node->getNumOperands() == 1 ? node->getOperand(0).get() : nullptr)
        : wrapped ? wrapped->getMetadata()
                  : nullptr;
    if (!isa_and_nonnull<MDString>(inner)) throw Unsupported("an operand of an unknown kind");
    write(Op::Text, cast<MDString>(inner)->getString());
    if (node) write(Op::Node);
  }
  const Machine::Entry &top = machine.stack().back();
  if (top.kind == Machine::Entry::Number && !adopts &&
      (adopted ? adopted : top.literal.ownType) != value.getType())
    typed(Op::As);
}

// Writes a constant that the optimiser made. A table of relative addresses refers to itself, and
// such a reference copies the unfinished table from the stack.
void Speller::table(const GlobalVariable &global, const Origins &origins) {
  auto [open, isNew] = beingFilled_.try_emplace(&global, machine.stack().size());
  if (!isNew) return write(Op::Copy, machine.stack().size() - 1 - open->second);
  type(global.getValueType());
  write(Op::Data);
  constant(*global.getInitializer(), origins, nullptr, true);
  write(Op::Fill);
  beingFilled_.erase(open);
}

void Speller::assembly(const InlineAsm &value) {
  auto textAt = [&](int at) -> std::optional<StringRef> {
    const Symbol *symbol = scope_.symbolAt(at);
    return symbol && symbol->kind == Symbol::Text ? std::optional<StringRef>(symbol->name)
                                                  : std::nullopt;
  };
  auto append = [&](StringRef text, int quoted) {
    if (quoted >= 0) moveTo(quoted), text = text.drop_back(textAt(quoted)->size());
    if (!text.empty()) write(Op::Append, text);
    if (quoted >= 0) write(Op::Quote);
  };
  int at =
      nearestToken(scope_, position_, [&](int at) { return textAt(at) == value.getAsmString(); });
  if (at >= 0) moveTo(at);
  write(Op::Text);
  append(value.getAsmString(), at);
  write(Op::Text);
  std::vector<int> strings;  // the asm statement's strings after its template
  for (int depth = 1; at >= 0 && depth && ++at < int(scope_.tokens.size());) {
    depth += (scope_.tokens[at].kind == LParen) - (scope_.tokens[at].kind == RParen);
    if (depth == 1 && textAt(at)) strings.push_back(at);
  }
  // Each constraint is written with the comma before it. A `+` operand quotes its string twice.
  auto next = strings.begin();
  for (StringRef rest = value.getConstraintString(); !rest.empty();) {
    StringRef part = rest.take_front(rest.find(',', 1));
    rest = rest.drop_front(part.size());
    auto fits = [&](int string) { return part.ltrim(",=*") == *textAt(string); };
    auto found = std::find_if(next, strings.end(), fits);
    if (found != strings.end())
      next = found + 1;
    else
      found = find_if(strings, fits);
    append(part, found == strings.end() ? -1 : *found);
  }
  endWord();
  structuralType(value.getFunctionType());
  write(Op::Asm, value.hasSideEffects() | value.isAlignStack() << 1 | value.getDialect() << 2 |
                     value.canThrow() << 3);
}

// For a global, LLVM folds the address of a first member or element to the global's own. The words
// still select the member, so that the model treats all members alike.
void Speller::firstMembers() {
  for (int at = position_ + 1; !scope_.isOptimised() && at + 2 < int(scope_.tokens.size()); at++) {
    uint16_t kind = scope_.tokens[at].kind;
    const Symbol *symbol = scope_.symbolAt(kind == LSquare ? at + 1 : at);
    const Declared *target = machine.stack().back().target;
    if (kind == RSquare && at == position_ + 1) continue;
    if (kind == DotField && all_of(symbol->hops, [](const FieldHop &hop) { return !hop.index; })) {
      for (size_t hop = symbol->hops.size(); hop--;) {
        if (!symbol->hops[hop].record) continue;
        moveTo(at);
        write(Op::InBounds);
        write(Op::Field, hop);
      }
    } else if (kind == LSquare && symbol && symbol->kind == Symbol::Number &&
               symbol->literal.number->isNullValue() && scope_.tokens[at + 2].kind == RSquare &&
               target && target->type->isArrayTy()) {
      moveTo(++at);
      for (Op op : {Op::Sym, Op::InBounds, Op::Index}) write(op);
    } else {
      return;
    }
  }
}

std::optional<int64_t> Speller::byteOffset(const GEPOperator &address) const {
  auto *offset =
      address.getNumIndices() == 1 ? dyn_cast<ConstantInt>(address.getOperand(1)) : nullptr;
  if (!scope_.isOptimised() || !offset || offset->isZero() || offset->getBitWidth() != 64 ||
      !address.getSourceElementType()->isIntegerTy(8) || address.getType()->isVectorTy() ||
      isa<ConstantPointerNull, ConstantExpr>(address.getPointerOperand()))
    return std::nullopt;
  return offset->getSExtValue();
}

void Speller::advance(const GEPOperator &address, const Path &path, Span extent) {
  auto *offset = cast<ConstantInt>(address.getOperand(1));
  for (int position : path) {
    moveTo(position);
    bool isField = scope_.symbolAt(position)->kind == Symbol::Field;
    if (!isField) write(Op::Sym);
    write(isField ? Op::Offset : Op::Stride);
  }
  if (path.empty()) {
    const Declared *element = elementOf(machine.stack().back().target);
    int64_t size = element && element->type->isSized()
                       ? scope_.function->getDataLayout().getTypeAllocSize(element->type)
                       : 0;
    if (!size || offset->getSExtValue() % size) {
      number(*offset);
      return this->address(address, -1);
    }
    APInt count = offset->getValue().sdiv(size);
    auto counts = [&](int at) {
      const Symbol *symbol = scope_.symbolAt(at);
      return symbol && symbol->kind == Symbol::Number &&
             symbol->literal.as(offset->getType()) ==
                 ConstantInt::get(offset->getType(), count.abs());
    };
    while (extent.last >= extent.first && !counts(extent.last)) extent.last--;
    if (extent.last < extent.first) {
      write(Op::Int, count.abs());
    } else {
      moveTo(extent.last);
      write(Op::Sym);
    }
    if (count.isNegative()) write(Op::Minus);
    write(Op::Stride);
  }
  flags(address);
  write(Op::Advance);
}

void Speller::expression(const ConstantExpr &value, const Origins &origins) {
  if (auto *gep = dyn_cast<GEPOperator>(&value)) {
    auto [form, unsaid] = addressForm(*gep);
    constant(*gep->getPointerOperand(), origins, nullptr, true);
    if (auto offset = byteOffset(*gep))
      return advance(*gep, pathFrom(scope_, position_ + 1, machine.stack().back().target, *offset),
                     {0, -1});
    if (form == Op::GepList) write(Op::Mark);
    for (const Use &index : drop_begin(gep->indices(), unsaid))
      constant(*index, origins, Type::getInt64Ty(value.getContext()), false);
    auto field = origins.of.find(&value);
    address(*gep, field == origins.of.end() ? -1 : field->second.position);
    return firstMembers();
  }
  for (const Use &operand : value.operands()) constant(*operand, origins, nullptr, false);
  if (value.isCast())
    type(value.getType());
  else if (!Instruction::isBinaryOp(value.getOpcode()))
    throw Unsupported("a constant expression on vectors");
  flags(value);
  write(Op::FirstOpcode + value.getOpcode());
}

void Speller::flags(const User &user) {
  auto flag = [&](Op op, bool set) {
    if (set) write(op);
  };
  auto *instruction = dyn_cast<Instruction>(&user);
  if (auto *address = dyn_cast<GEPOperator>(&user)) {
    flag(Op::InBounds, address->isInBounds());
    flag(Op::NUSW, address->hasNoUnsignedSignedWrap() && !address->isInBounds());
    flag(Op::NUW, address->hasNoUnsignedWrap());
  } else if (auto *wrapping = dyn_cast<OverflowingBinaryOperator>(&user)) {
    flag(Op::NSW, wrapping->hasNoSignedWrap());
    flag(Op::NUW, wrapping->hasNoUnsignedWrap());
  }
  if (!instruction) return;
  if (isa<TruncInst>(user)) {
    flag(Op::NSW, instruction->hasNoSignedWrap());
    flag(Op::NUW, instruction->hasNoUnsignedWrap());
  }
  flag(Op::Exact, isa<PossiblyExactOperator>(user) && instruction->isExact());
  flag(Op::NNeg, isa<PossiblyNonNegInst>(user) && instruction->hasNonNeg());
  flag(Op::Disjoint,
       isa<PossiblyDisjointInst>(user) && cast<PossiblyDisjointInst>(user).isDisjoint());
  if (isa<FPMathOperator>(user) && instruction->getFastMathFlags().any())
    write(Op::FastMath, std::bit_cast<unsigned>(instruction->getFastMathFlags()) & 127);
  flag(Op::Unfolded,
       isa<GetElementPtrInst, BinaryOperator, CastInst>(user) &&
           all_of(user.operands(), [](const Value *operand) { return isa<Constant>(operand); }));
}

std::pair<Op, unsigned> Speller::addressForm(const GEPOperator &address) const {
  if (address.getNumIndices() == 1) return {Op::Gep, 0};
  auto *first =
      address.getNumIndices() == 2 ? dyn_cast<ConstantInt>(address.getOperand(1)) : nullptr;
  if (!first || !first->isZero()) return {Op::GepList, 0};
  auto *second = dyn_cast<ConstantInt>(address.getOperand(2));
  if (first->getBitWidth() == 32 && second && second->getBitWidth() == 32 &&
      second->getZExtValue() < 1 << 24 && address.getSourceElementType()->isAggregateType())
    return {Op::Member, 2};
  if (first->getBitWidth() == 64 && address.getSourceElementType()->isArrayTy())
    return {Op::Index, 1};
  return {Op::GepList, 0};
}

int Speller::hopOf(int position, const GEPOperator &address) const {
  if (const Symbol *symbol = scope_.symbolAt(position))
    for (auto [number, hop] : enumerate(symbol->hops))
      if (hop.record == address.getSourceElementType() &&
          cast<ConstantInt>(address.getOperand(2))->equalsInt(hop.index))
        return number;
  return -1;
}

void Speller::address(const GEPOperator &address, int field) {
  Op form = addressForm(address).first;
  if (field >= 0)
    moveTo(field);
  else
    mainType(form, address.getSourceElementType());
  flags(address);
  if (field >= 0)
    write(Op::Field, hopOf(field, address));
  else
    write(form, form == Op::Member ? cast<ConstantInt>(address.getOperand(2))->getZExtValue() : 0);
}

}  // namespace codegen_ll
