// Finds the tokens of a function's statements, conditions and casts. Only the encoder reads the
// result, to place the words of a training target. The model never sees it.
#pragma once

#include <clang/AST/Stmt.h>

#include "ir/reference.h"

namespace codegen_ll {

// The position of the token at a location or, with an offset, of one that follows it in the source.
using PositionAt = llvm::function_ref<int(clang::SourceLocation, int offset)>;

// `nodes` has the function's statements and expressions, each after those within it.
Structure findStructure(llvm::ArrayRef<const clang::Stmt *> nodes, const clang::ASTContext &ast,
                        PositionAt positionAt);

}  // namespace codegen_ll
