// Operations that push a type, or give one to an operand.
#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;

std::array<Type *, Op::IntType - Op::Void> simpleTypes(LLVMContext &context) {
  return {Type::getVoidTy(context),     Type::getInt1Ty(context),     Type::getInt8Ty(context),
          Type::getInt16Ty(context),    Type::getInt32Ty(context),    Type::getInt64Ty(context),
          PointerType::get(context, 0), Type::getHalfTy(context),     Type::getBFloatTy(context),
          Type::getFloatTy(context),    Type::getDoubleTy(context),   Type::getX86_FP80Ty(context),
          Type::getFP128Ty(context),    Type::getMetadataTy(context), Type::getX86_MMXTy(context)};
}

Type *registerTypeOf(const Symbol &symbol) {
  const Declared *type = symbol.declared;
  while (type && !type->inRegisters) type = type->inner;
  return type ? type->inRegisters : nullptr;
}

// Gives the top entry the type of a cast or of a union's member, where that needs no instruction.
void Machine::runView(Op) {
  const Symbol &named = symbol();
  bool isMember = named.kind == Symbol::Field;
  require(isMember || scope_->tokens[position_].kind == Cast, "the token is no cast or member");
  Entry whole = peek(0), &view = stack_.back();
  require(whole.kind == Entry::Value && !whole.intrinsic &&
              (isMember ? whole.value->getType()->isPointerTy()
                        : whole.value->getType() == named.declared->type),
          "a view of the wrong type");
  if (isMember) {
    view.target = named.declared;
    return notePartOf(whole, 0);
  }
  if (named.declared->inner) view.target = named.declared->inner;
  view.align = view.inVolatile = 0;
  noteDeclaredType(named.declared);
}

void Machine::runType(Op op) {
  auto pushType = [&](Type *type) {
    stack_.push_back({Entry::Type, nullptr, scope_->types->plain(type)});
  };
  auto popTypes = [&] {
    std::vector<Type *> types;
    for (const Entry &entry : popTo(Entry::Mark)) {
      require(entry.kind == Entry::Type, "an operand that is no type");
      types.push_back(entry.target->type);
    }
    pop();
    return types;
  };
  switch (op) {
    case Op::IntType: {
      unsigned width = number(IntegerType::MAX_INT_BITS);
      require(width, "an integer of no bits");
      return pushType(IntegerType::get(*context_, width));
    }
    case Op::SpacePtr: return pushType(PointerType::get(*context_, number(0xffffff)));
    case Op::Array: {
      Type *element = popType()->type;
      require(element->isSized(), "an array of a type without a size");
      return pushType(ArrayType::get(element, number(1ull << 48)));
    }
    case Op::Vector: {
      Type *element = popType()->type;
      unsigned count = number(1 << 16);
      require(count && VectorType::isValidElementType(element), "not a vector");
      return pushType(FixedVectorType::get(element, count));
    }
    case Op::Struct: {
      std::vector<Type *> members = popTypes();
      require(all_of(members, [](Type *type) { return type->isSized(); }),
              "a member without a size");
      return pushType(StructType::get(*context_, members, number(1)));
    }
    case Op::FunctionType: {
      std::vector<Type *> types = popTypes();
      ArrayRef<Type *> parameters = ArrayRef(types).drop_front(!types.empty());
      require(!types.empty() && FunctionType::isValidReturnType(types[0]) &&
                  all_of(parameters, FunctionType::isValidArgumentType),
              "not a function type");
      return pushType(FunctionType::get(types[0], parameters, number(1)));
    }
    case Op::Named: {
      Type *type = StructType::getTypeByName(*context_, std::exchange(argument_, {}));
      require(type, "no type has that name");
      return pushType(type);
    }
    case Op::TypeOf: {
      const Declared *type = symbol().declared;
      for (size_t level = number(); level && type; level--) type = type->inner;
      require(type, "the token has no such type");
      return stack_.push_back({Entry::Type, nullptr, type});
    }
    case Op::AbiType: {
      Type *type = registerTypeOf(symbol());
      require(type, "the token has no type that is passed in registers");
      return pushType(type);
    }
    case Op::RecordType:
      require(symbol().record, "not a field");
      return stack_.push_back({Entry::Type, nullptr, symbol().record});
    case Op::CallType: {
      Type *type = callType();
      require(type, "no call is being written");
      return pushType(type);
    }
    default: return pushType(simpleTypes(*context_)[op - Op::Void]);
  }
}

}  // namespace codegen_ll
