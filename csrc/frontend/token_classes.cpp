#include "frontend/token_classes.h"

#include <clang/AST/Attr.h>

namespace codegen_ll {
using namespace clang;

QualType innerType(QualType type, const ASTContext &ast) {
  if (type->isPointerType()) return type->getPointeeType();
  if (auto *array = ast.getAsArrayType(type)) return array->getElementType();
  auto *function = type->getAs<FunctionType>();
  return function ? function->getReturnType() : QualType();
}

unsigned loweredAlignment(QualType type, const ASTContext &ast) {
  if (type.isCanonical() || type->isPlaceholderType() || type->isIncompleteType() ||
      type->isFunctionType())
    return 0;
  CharUnits own = ast.getTypeAlignInChars(type);
  return own < ast.getTypeAlignInChars(type.getCanonicalType()) ? own.getQuantity() : 0;
}

uint16_t alignmentClass(QualType type, const ASTContext &ast) {
  if (type.isNull() || type->isIncompleteType() ||
      (!type->isRecordType() && !loweredAlignment(type, ast)))
    return 0;
  return std::min(llvm::Log2_64(ast.getTypeAlignInChars(type).getQuantity()) + 1, 7u);
}

uint16_t valueClass(const Literal &literal) {
  if (literal.number->isNullValue()) return 1;
  auto *integer = dyn_cast<llvm::ConstantInt>(literal.number);
  if (!integer) return 4;
  if (integer->isOne()) return 2;
  if (literal.isSigned && integer->isNegative()) return integer->isMinusOne() ? 7 : 3;
  return integer->getValue().isPowerOf2() ? 5 : integer->getValue().isMask() ? 6 : 4;
}

uint16_t magnitudeClass(const Literal &literal) {
  enum { Small = 5, Large = 70, Negative = 80, One, MinusOne, PowerOfTwo, Whole, Fraction };
  if (auto *real = dyn_cast<llvm::ConstantFP>(literal.number)) {
    const llvm::APFloat &value = real->getValue();
    if (real->isExactlyValue(1) || real->isExactlyValue(-1))
      return value.isNegative() ? MinusOne : One;
    return value.getExactInverse(nullptr) ? PowerOfTwo : value.isInteger() ? Whole : Fraction;
  }
  const llvm::APInt &value = cast<llvm::ConstantInt>(literal.number)->getValue();
  if (literal.isSigned && value.isNegative())
    return value.sge(-4) ? Small + value.getSExtValue() : int(Negative);
  if (value.ule(64)) return Small + value.getZExtValue();
  constexpr unsigned MostBits[] = {7, 8, 15, 16, 30, 31, 32, 62, 63};
  return Large + (llvm::lower_bound(MostBits, value.getActiveBits()) - MostBits);
}

uint16_t atomicOperation(const AtomicExpr &call) {
  constexpr StringRef Operations[] = {"load",
                                      "load_n",
                                      "store",
                                      "store_n",
                                      "exchange",
                                      "exchange_n",
                                      "compare_exchange",
                                      "compare_exchange_n",
                                      "compare_exchange_strong",
                                      "compare_exchange_weak",
                                      "init",
                                      "fetch_add",
                                      "fetch_sub",
                                      "fetch_and",
                                      "fetch_or",
                                      "fetch_xor",
                                      "fetch_nand",
                                      "fetch_min",
                                      "fetch_max",
                                      "add_fetch",
                                      "sub_fetch",
                                      "and_fetch",
                                      "or_fetch",
                                      "xor_fetch",
                                      "nand_fetch",
                                      "min_fetch",
                                      "max_fetch"};
  return llvm::find(Operations, call.getOpAsString().split("atomic_").second) - Operations + 1;
}

uint16_t sizeClasses(QualType type, const ASTContext &ast) {
  auto sizeClass = [&](QualType sized) -> uint16_t {
    if (sized.isNull() || sized->isPlaceholderType() || sized->isFunctionType() ||
        sized->isIncompleteType() || !sized->isConstantSizeType())
      return 0;
    uint64_t bytes = ast.getTypeSizeInChars(sized).getQuantity();
    return !llvm::isPowerOf2_64(bytes) ? 3 : bytes > 8 ? 2 : 1;
  };
  auto *array = ast.getAsArrayType(type);
  return sizeClass(type) | sizeClass(array ? array->getElementType() : type->getPointeeType()) << 2;
}

uint16_t promisesOf(const ValueDecl &decl) {
  auto *object = dyn_cast<VarDecl>(&decl);
  bool isConstant =
      object && object->hasGlobalStorage() && decl.getType().isConstant(decl.getASTContext());
  return isConstant | (isConstant && object->getAnyInitializer()) << 1 |
         (decl.getType().isRestrictQualified() || decl.hasAttr<RestrictAttr>()) << 2 |
         (decl.hasAttr<NonNullAttr>() || decl.hasAttr<ReturnsNonNullAttr>()) << 3 |
         decl.isWeak() << 4;
}

uint16_t stringClass(const Symbol &symbol) {
  StringRef text = symbol.string().value_or("");
  return text.contains('%') | text.ends_with("\n") << 1 | (text.size() <= 1) << 2 |
         llvm::is_contained({"%s", "%c", "%s\n"}, text) << 3;
}

uint16_t constraintClass(StringRef text) {
  auto has = [&](StringRef letters) { return text.find_first_of(letters) != StringRef::npos; };
  return AsmConstraint +
         (has("=") | has("+") << 1 | has("mo") << 2 | has("rgq") << 3 | has("0123456789[") << 4);
}

}  // namespace codegen_ll
