// Finds every place in a translation unit that depends on a declaration.
#pragma once

#include <clang/AST/ASTContext.h>

#include <vector>

namespace codegen_ll {

struct DeclarationUse {
  clang::SourceLocation place;
  const clang::NamedDecl *decl;
  // For a struct or union: its members must be known here. A pointer to it needs only its tag.
  bool needsLayout = false;
};

std::vector<DeclarationUse> findUses(clang::ASTContext &ast);

}  // namespace codegen_ll
