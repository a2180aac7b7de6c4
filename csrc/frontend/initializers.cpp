// The limits are those at which Clang 19 clears an aggregate and then stores its other parts. See
// CheckAggExprForMemSetUse in CGExprAgg.cpp, and shouldUseBZeroPlusStoresToInitialize in
// CGDecl.cpp.
#include "frontend/initializers.h"

#include <llvm/IR/DataLayout.h>

namespace codegen_ll {
using namespace clang;
namespace {

constexpr uint64_t LargestDenseList = 16, LargestDenseConstant = 32;
constexpr size_t MostSparseScalars = 6;

bool isLiteralZero(const Expr *value) {
  value = value->IgnoreParens();
  while (auto *conversion = dyn_cast<CastExpr>(value)) {
    if (conversion->getCastKind() == CK_NullToPointer) return true;
    value = conversion->getSubExpr()->IgnoreParens();
  }
  if (auto *integer = dyn_cast<IntegerLiteral>(value)) return integer->getValue() == 0;
  if (auto *real = dyn_cast<FloatingLiteral>(value)) return real->getValue().isPosZero();
  if (auto *letter = dyn_cast<CharacterLiteral>(value)) return letter->getValue() == 0;
  return isa<ImplicitValueInitExpr>(value);
}

uint64_t nonZeroBytes(const Expr *value, const ASTContext &ast) {
  if (!value || isLiteralZero(value)) return 0;
  auto *list = dyn_cast<InitListExpr>(value->IgnoreParens());
  if (!list) return ast.getTypeSizeInChars(value->getType()).getQuantity();
  uint64_t bytes = 0;
  for (const Expr *part : list->inits()) bytes += nonZeroBytes(part, ast);
  return bytes;
}

// Returns false once there are too many scalars, or at the plain address of a global.
bool addParts(llvm::Constant &data, const llvm::DataLayout &layout, std::vector<NonZeroPart> &parts,
              size_t &scalars) {
  auto *record = dyn_cast<llvm::StructType>(data.getType());
  for (unsigned index = 0; llvm::Constant *part = data.getAggregateElement(index); index++) {
    if (part->isNullValue() || isa<llvm::UndefValue>(part)) continue;
    if (isa<llvm::GlobalValue>(part)) return false;
    uint64_t offset = record ? layout.getStructLayout(record)->getElementOffset(index)
                             : index * layout.getTypeAllocSize(part->getType());
    parts.push_back({data.getType(), index, offset, part});
    if (part->getType()->isAggregateType() ? !addParts(*part, layout, parts, scalars)
                                           : ++scalars > MostSparseScalars)
      return false;
  }
  return true;
}

}  // namespace

uint16_t listFacts(const InitListExpr &list, const ASTContext &ast) {
  QualType type = list.getType();
  if (!type->isRecordType() && !type->isConstantArrayType()) return 0;
  auto *array = ast.getAsConstantArrayType(type);
  uint64_t bytes = ast.getTypeSizeInChars(type).getQuantity();
  return bool(array) | (array && list.getNumInits() < array->getZExtSize()) << 1 |
         (bytes > LargestDenseList && 4 * nonZeroBytes(&list, ast) <= bytes) << 2;
}

std::vector<NonZeroPart> partsIfSparse(llvm::Constant &data, const llvm::DataLayout &layout) {
  std::vector<NonZeroPart> parts;
  size_t scalars = 0;
  if (data.isNullValue() || layout.getTypeAllocSize(data.getType()) <= LargestDenseConstant ||
      !addParts(data, layout, parts, scalars))
    return {};
  return parts;
}

}  // namespace codegen_ll
