// Turns a function's preprocessed tokens into the model's typed tokens.
#pragma once

#include <clang/Basic/TokenKinds.h>

#include "declarations.h"
#include "reference.h"

namespace codegen_ll {

// Every token of a translation unit after preprocessing.
struct RawTokens {
  std::vector<clang::tok::TokenKind> kinds;
  std::vector<clang::SourceLocation> written;  // where the user's files have each token
  llvm::DenseMap<clang::SourceLocation, int> indexAt;

  int index(clang::SourceLocation location) const {
    auto found = indexAt.find(location);
    return found == indexAt.end() ? -1 : found->second;
  }
};

void readSource(const clang::FunctionDecl &function, const RawTokens &raw,
                Declarations &declarations, Scope &scope, Reference &reference);

}  // namespace codegen_ll
