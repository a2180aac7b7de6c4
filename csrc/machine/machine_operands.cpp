// Operations that push a symbol, a slot or a constant.
#include <llvm/IR/InlineAsm.h>
#include <llvm/Support/Error.h>
#include <llvm/Support/xxhash.h>

#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;

Constant *Literal::as(Type *type) const {
  bool losesInfo;
  if (auto *real = dyn_cast<ConstantFP>(number)) {
    if (!type->isFloatingPointTy()) return nullptr;
    APFloat value = real->getValue();
    value.convert(type->getFltSemantics(), APFloat::rmNearestTiesToEven, &losesInfo);
    return ConstantFP::get(type, value);
  }
  APSInt value(cast<ConstantInt>(number)->getValue(), !isSigned);
  if (type->isIntegerTy())
    return ConstantInt::get(type, value.extOrTrunc(type->getIntegerBitWidth()));
  if (type->isPointerTy())
    return ConstantExpr::getIntToPtr(ConstantInt::get(type->getContext(), value.extOrTrunc(64)),
                                     type);
  if (!type->isFloatingPointTy()) return nullptr;
  APFloat real(type->getFltSemantics());
  real.convertFromAPInt(value, isSigned, APFloat::rmNearestTiesToEven);
  return ConstantFP::get(type, real);
}

APInt bitFieldPart(const BitField &bits, BitsPart part, const APInt &value) {
  unsigned wide = std::max({bits.storage, bits.offset + bits.width, 64u});
  APInt mask = APInt::getLowBitsSet(wide, bits.width);
  switch (part) {
    case BitsPart::Offset: return APInt(wide, bits.offset);
    case BitsPart::Mask: return mask;
    case BitsPart::Hole: return ~(mask << bits.offset);
    case BitsPart::LeftShift: return APInt(wide, bits.storage - bits.offset - bits.width);
    case BitsPart::RightShift: return APInt(wide, bits.storage - bits.width);
    case BitsPart::PlacedMask: return mask << bits.offset;
    default: return (value.sextOrTrunc(wide) & mask) << bits.offset;
  }
}

static bool isSymbolName(StringRef name) { return !name.empty() && !name.contains('\0'); }

static APInt fromBytes(StringRef bytes) {
  APInt value(8 * bytes.size() + 8, 0);
  for (unsigned char byte : bytes) value = value.shl(8) | byte;
  return value;
}

static Literal literalOf(LLVMContext &context, const APInt &value) {
  unsigned needed = value.getSignificantBits();
  return {ConstantInt::get(context, value),
          IntegerType::get(context, needed <= 32 ? 32 : alignTo(needed, 64))};
}

Literal derived(const Literal &literal, Op op) {
  if (auto *real = dyn_cast<ConstantFP>(literal.number))
    return {ConstantFP::get(real->getType(), -real->getValue()), literal.ownType};
  APSInt narrow(cast<ConstantInt>(literal.number)->getValue(), !literal.isSigned);
  APInt value = narrow.extend(narrow.getBitWidth() + 2);
  return literalOf(literal.number->getContext(), op == Op::Minus      ? -value
                                                 : op == Op::Next     ? value + 1
                                                 : op == Op::Previous ? value - 1
                                                 : op == Op::Not      ? ~value
                                                                 : APInt(32, value.countr_zero()));
}

std::optional<Literal> wholePart(const Literal &literal) {
  auto *real = dyn_cast<ConstantFP>(literal.number);
  APSInt whole(130, false);
  bool isExact;
  if (!real || real->getValue().convertToInteger(whole, APFloat::rmTowardZero, &isExact) ==
                   APFloat::opInvalidOp)
    return std::nullopt;
  return literalOf(real->getContext(), whole);
}

void Machine::pushNumber(APInt value) {
  stack_.push_back(
      {.kind = Entry::Number, .constant = true, .literal = literalOf(*context_, value)});
}

// Makes an alloca in the entry block. It goes before the last `later` of those made so far.
Machine::Entry Machine::newSlot(const Declared *type, const Twine &name, size_t later,
                                bool counted) {
  require(type->type->isSized(), "a slot without a size");
  require(later <= slots_.size(), "no such place among the slots");
  bool isRegister = flag(Op::Register);
  require(!isRegister || rewrites(), "a register at another level than -Ossa");
  counted &= !isRegister;
  unsigned usual = type->align ? type->align : layout_->getABITypeAlign(type->type).value();
  Align align(std::exchange(prefix_.align, {}).value_or(usual));
  Value *slot = PoisonValue::get(PointerType::get(*context_, 0));
  size_t index = slots_.size() - later;
  if (output_) {
    auto *made = new AllocaInst(type->type, 0, nullptr, align, name);
    Value *previous = !counted      ? nullptr
                      : index       ? slots_[index - 1]
                      : returnSlot_ ? returnSlot_->value
                                    : nullptr;
    if (auto *before = dyn_cast_or_null<AllocaInst>(previous))
      made->insertAfter(before);
    else
      made->insertInto(labels_[0].block, labels_[0].block->begin());
    slot = made;
  }
  if (counted) slots_.insert(slots_.begin() + index, slot);
  Entry address{.kind = Entry::Value, .value = slot, .target = type, .id = ids_++};
  if (!isRegister) return address;
  address.inRegister = registers_.size();
  registers_.push_back({type->type, slot});
  return address;
}

const Declared *Machine::returnSlotType() const {
  Type *returned = scope_->function->getReturnType();
  return returned->isIntegerTy(1) ? scope_->types->plain(returned) : scope_->result;
}

void Machine::pushSymbol() {
  const Symbol &named = symbol();
  int id = scope_->tokens[position_].symbol;
  switch (named.kind) {
    case Symbol::Number:
      stack_.push_back({Entry::Number, nullptr, named.declared->inner, true, named.literal});
      return noteDeclaredType(named.declared);
    case Symbol::Label: {
      auto known = find_if(labels_, [&](const Label &label) { return label.symbol == id; });
      return pushLabel(known == labels_.end() ? newLabel(labelKind("label"), id)
                                              : known - labels_.begin());
    }
    case Symbol::Parameter:
    case Symbol::Local:
      require(slotOf_.contains(id), "a variable that has no slot yet");
      return stack_.push_back({.kind = Entry::Value,
                               .value = slotOf_[id],
                               .target = named.declared,
                               .id = -2 - id,
                               .inRegister = registerOf_.contains(id) ? registerOf_[id] : -1});
    case Symbol::Global:
    case Symbol::Data:
      // An initialiser with the addresses of labels has data only if Clang chose to copy it. That
      // choice is part of the reference, so a dry run must not reveal it by refusing the word.
      if (!named.address && !output_ && named.kind == Symbol::Data)
        return push(PoisonValue::get(PointerType::get(*context_, 0)), named.declared, true);
      require(named.address, "a name that has no address");
      return push(named.address, named.declared, true);
    default: require(false, "the token names no value");
  }
}

void Machine::pushAggregate() {
  Type *type = popType()->type;
  std::vector<Entry> parts = popTo(Entry::Mark);
  pop();
  auto *record = dyn_cast<StructType>(type);
  auto *vector = dyn_cast<FixedVectorType>(type);
  require(record || vector || type->isArrayTy(), "not an aggregate type");
  size_t count = record   ? record->getNumElements()
                 : vector ? vector->getNumElements()
                          : type->getArrayNumElements();
  require(parts.size() == count, "the wrong number of elements");
  std::vector<Constant *> elements;
  for (auto [index, part] : enumerate(parts)) {
    require(part.constant, "an element that is not constant");
    elements.push_back(
        cast<Constant>(valueOf(part, GetElementPtrInst::getTypeAtIndex(type, index))));
  }
  push(record   ? ConstantStruct::get(record, elements)
       : vector ? ConstantVector::get(elements)
                : ConstantArray::get(cast<ArrayType>(type), elements),
       nullptr, true);
}

StringRef Machine::popText() {
  auto *text = dyn_cast<MDString>(
      cast<MetadataAsValue>(popValue(Type::getMetadataTy(*context_)))->getMetadata());
  require(text, "an operand that is no text");
  return text->getString();
}

void Machine::pushText(const Twine &text) {
  push(MetadataAsValue::get(*context_, MDString::get(*context_, text.str())));
}

void Machine::pushData(Constant *contents) {
  Value *address = PoisonValue::get(PointerType::get(*context_, 0));
  if (output_) {
    auto *global = new GlobalVariable(*output_->getParent(), contents->getType(), true,
                                      GlobalValue::PrivateLinkage, contents, "data");
    global->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
    address = global;
  }
  push(address, scope_->types->plain(contents->getType()), true);
}

void Machine::pushAssembly() {
  unsigned options = number(15);
  const Declared *signature = popType();
  StringRef constraints = popText(), text = popText();
  auto *type = dyn_cast<FunctionType>(signature->type);
  require(type && !errorToBool(InlineAsm::verify(type, constraints)),
          "assembly that does not fit its type");
  push(InlineAsm::get(type, text, constraints, options & 1, options & 2,
                      InlineAsm::AsmDialect(options >> 2 & 1), options & 8),
       signature);
}

void Machine::runOperand(Op op) {
  Function &function = output_ ? *output_ : *scope_->function;
  Module &module = *scope_->function->getParent();
  Type *pointer = PointerType::get(*context_, 0);
  auto popSizedType = [&] {
    Type *type = popType()->type;
    require(type->isSized(), "a value of a type that has none");
    return type;
  };
  // In a dry run every global is the same poison constant, so a hash of its name identifies it.
  auto pushNamed = [&](StringRef name, Value *global, const Declared *target) {
    push(global, target, true);
    stack_.back().id = INT_MIN + (xxh3_64bits(name) >> 34);
  };
  switch (op) {
    case Op::Sym: return pushSymbol();
    case Op::Folded:
      require(symbol().folded, "not a constant pointer");
      return push(symbol().folded, symbol().declared->inner, true);
    case Op::Declare: {
      const Symbol &variable = symbol();
      int id = scope_->tokens[position_].symbol;
      require(variable.isVariable() && !slotOf_.contains(id), "nothing to declare");
      const char *suffix = variable.kind == Symbol::Parameter ? ".addr" : "";
      Entry slot = newSlot(variable.declared, variable.name + suffix, number());
      slotOf_[id] = slot.value;
      if (slot.inRegister >= 0) registerOf_[id] = slot.inRegister;
      return;
    }
    case Op::Temp:
      temporaries_.push_back(newSlot(popType(), "tmp", number()));
      return stack_.push_back(temporaries_.back());
    case Op::Slot: {
      size_t rank = number();
      require(rank < temporaries_.size(), "no such temporary");
      return stack_.push_back(temporaries_[temporaries_.size() - 1 - rank]);
    }
    case Op::SlotOf: {
      size_t rank = number();
      Type *type = popType()->type;
      auto found = find_if(reverse(temporaries_),
                           [&](const Entry &slot) { return slot.target->type == type && !rank--; });
      require(found != temporaries_.rend(), "no such temporary");
      return stack_.push_back(*found);
    }
    case Op::Retval:
      if (function.hasStructRetAttr()) return push(function.getArg(0), scope_->result);
      require(!function.getReturnType()->isVoidTy(), "no value to return");
      if (!returnSlot_) returnSlot_ = newSlot(returnSlotType(), "retval", 0, false);
      if (returnSlot_->inRegister >= 0) flag(Op::Register);  // The flag may be repeated.
      return stack_.push_back(*returnSlot_);
    case Op::Param: {
      size_t part = number();
      require(part < symbol().arguments.size(), "no such part of a parameter");
      Argument *argument = function.getArg(symbol().arguments[part]);
      return push(argument,
                  argument->hasByValAttr() ? symbol().declared : symbol().declared->inner);
    }
    case Op::Argument: {
      size_t index = number();
      require(index < function.arg_size(), "no such argument");
      return push(function.getArg(index));
    }
    case Op::Int:
      require(argument_.size() <= 1024, "a number out of range");
      return pushNumber(fromBytes(std::exchange(argument_, {})));
    case Op::Minus:
    case Op::Next:
    case Op::Previous:
    case Op::Log2:
    case Op::Not: {
      Literal literal = pop(Entry::Number).literal;
      require(isa<ConstantInt>(literal.number) || op == Op::Minus, "not an integer");
      return stack_.push_back(
          {.kind = Entry::Number, .constant = true, .literal = derived(literal, op)});
    }
    case Op::Length:
      require(symbol().string().has_value(), "not a string");
      return pushNumber(APInt(65, symbol().string()->size()));
    case Op::Ordinal: {
      require(!symbol().hops.empty(), "not a field");
      const FieldHop &field = symbol().hops[0];
      return push(ConstantInt::get(Type::getInt32Ty(*context_), field.index), field.declared, true);
    }
    case Op::Element:
    case Op::Elements: {
      const Token &token = scope_->tokens[position_];
      uint64_t count = op == Op::Element ? token.nextElement : token.arrayLength;
      require(count, "the token is not within an array's initialiser list");
      return pushNumber(APInt(65, count));
    }
    case Op::Whole: {
      std::optional<Literal> whole = wholePart(pop(Entry::Number).literal);
      require(whole.has_value(), "not a real that an integer can hold");
      return stack_.push_back({.kind = Entry::Number, .constant = true, .literal = *whole});
    }
    case Op::Line: {
      StringRef text = symbol().string().value_or("");
      require(text.consume_back("\n"), "not a line");
      return pushData(ConstantDataArray::getString(*context_, text));
    }
    case Op::Data:
      pushData(PoisonValue::get(popSizedType()));
      stack_.back().fillable = true;
      return;
    case Op::Fill: {
      require(peek(0).constant && peek(1).kind == Entry::Value && peek(1).fillable,
              "nothing to fill");
      auto *contents = cast<Constant>(popValue(peek(1).target->type));
      if (!output_) return;
      auto *table = cast<GlobalVariable>(peek(0).value);
      require(table->getValueType() == contents->getType(), "contents of the wrong type");
      table->setInitializer(contents);
      return;
    }
    case Op::As: {
      Type *type = popType()->type;
      return push(valueOf(pop(Entry::Number), type), nullptr, true);
    }
    case Op::FloatBits: {
      Type *type = popType()->type;
      require(type->isFloatingPointTy() && argument_.size() <= 16, "not a floating-point constant");
      APInt bits =
          fromBytes(std::exchange(argument_, {})).zextOrTrunc(type->getPrimitiveSizeInBits());
      return push(ConstantFP::get(type, APFloat(type->getFltSemantics(), bits)), nullptr, true);
    }
    case Op::Undef: return push(UndefValue::get(popSizedType()), nullptr, true);
    case Op::Poison: return push(PoisonValue::get(popSizedType()), nullptr, true);
    case Op::Zero: {
      Type *type = popSizedType();
      require(!type->isX86_MMXTy(), "a type that has no zero");
      return push(Constant::getNullValue(type), nullptr, true);
    }
    case Op::Aggregate: return pushAggregate();
    case Op::Global: {
      std::string name = std::exchange(argument_, {});
      require(isSymbolName(name) && !StringRef(name).starts_with("llvm."), "not a name");
      Value *global = output_ ? module.getOrInsertGlobal(name, Type::getInt8Ty(*context_))
                              : static_cast<Constant *>(PoisonValue::get(pointer));
      require(!scope_->withheld->contains(global), "no global has that name");
      return pushNamed(name, global, nullptr);
    }
    case Op::Function: {
      std::string name = std::exchange(argument_, {});
      const Declared *signature = popType();
      auto *type = dyn_cast<FunctionType>(signature->type);
      require(type && isSymbolName(name), "not a function");
      Intrinsic::ID intrinsic = Function::lookupIntrinsicID(name);
      SmallVector<Type *> overloads;
      require(!StringRef(name).starts_with("llvm.") ||
                  (intrinsic && Intrinsic::getIntrinsicSignature(intrinsic, type, overloads) &&
                   Intrinsic::getName(intrinsic, overloads, &module, type) == name),
              "no such intrinsic");
      pushNamed(
          name,
          output_ ? module.getOrInsertFunction(name, type).getCallee() : PoisonValue::get(pointer),
          signature);
      stack_.back().intrinsic = intrinsic;
      return;
    }
    case Op::Text: return pushText(std::exchange(argument_, {}));
    case Op::Append: return pushText(popText() + std::exchange(argument_, {}));
    case Op::Quote:
      require(symbol().kind == Symbol::Text, "nothing to quote");
      return pushText(popText() + symbol().name);
    case Op::Node: {
      Metadata *inner =
          cast<MetadataAsValue>(popValue(Type::getMetadataTy(*context_)))->getMetadata();
      return push(MetadataAsValue::get(*context_, MDNode::get(*context_, inner)));
    }
    case Op::Asm: return pushAssembly();
    case Op::Size: {
      const Declared *target = peek(number()).target;
      require(target && target->type->isSized(), "nothing that has a size");
      return pushNumber(APInt(65, layout_->getTypeAllocSize(target->type)));
    }
    case Op::StackSize: {
      const Declared *type = symbol().declared;
      require(type && type->type->isSized(), "nothing that has a size");
      return pushNumber(APInt(65, stackBytes(type->type, *layout_)));
    }
    case Op::Bits: {
      auto part = BitsPart(number(unsigned(BitsPart::Count) - 1));
      require(symbol().bits.width, "not a bit-field");
      APInt value;
      if (part == BitsPart::Placed)
        value =
            cast<ConstantInt>(valueOf(pop(Entry::Number), Type::getInt64Ty(*context_)))->getValue();
      return pushNumber(bitFieldPart(symbol().bits, part, value));
    }
    default: {
      int label = popLabel();
      require(label != 0, "the entry block has no address");
      labels_[label].used = true;
      Constant *address = PoisonValue::get(pointer);
      if (output_) address = BlockAddress::get(labels_[label].block);
      return push(address, nullptr, true);
    }
  }
}

}  // namespace codegen_ll
