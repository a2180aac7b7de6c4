// Facts about an aggregate's initialiser that follow from its constants and from the layout.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>

#include "machine/scope.h"

namespace codegen_ll {

// One bit each for whether the list is an array's, whether it leaves out the array's last elements,
// and whether the aggregate is sparse: over 16 bytes, of which at most a quarter may be non-zero.
uint16_t listFacts(const clang::InitListExpr &list, const clang::ASTContext &ast);

// A member or an element of a constant, which is not zero.
struct NonZeroPart {
  llvm::Type *aggregate;
  unsigned index;
  uint64_t offset;  // in bytes, within `aggregate`
  llvm::Constant *value;
};

// The parts of a sparse constant, outer ones first. A constant is sparse if it has over 32 bytes
// and at most 6 scalars that are not zero. Any other has none, and neither has one that holds the
// plain address of a global.
std::vector<NonZeroPart> partsIfSparse(llvm::Constant &data, const llvm::DataLayout &layout);

}  // namespace codegen_ll
