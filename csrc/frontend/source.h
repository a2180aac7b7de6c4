// Turns a function's preprocessed tokens into the model's typed tokens.
#pragma once

#include <clang/Basic/TokenKinds.h>

#include "frontend/declarations.h"
#include "ir/reference.h"

namespace codegen_ll {

// Every token of a translation unit after preprocessing.
struct RawTokens {
  std::vector<clang::tok::TokenKind> kinds;
  std::vector<clang::SourceLocation> written;          // where the user's files have each token
  std::vector<clang::SourceLocation> buffers;          // where moved tokens lie, one after another
  llvm::DenseMap<clang::SourceLocation, int> indexAt;  // for the others

  int index(clang::SourceLocation location) const {
    if (auto after = llvm::upper_bound(buffers, location); after != buffers.begin())
      if (unsigned offset = location.getRawEncoding() - after[-1].getRawEncoding();
          offset < TokensPerBuffer)
        return (after - 1 - buffers.begin()) * TokensPerBuffer + offset;
    auto found = indexAt.find(location);
    return found == indexAt.end() ? -1 : found->second;
  }
};

void readSource(const clang::FunctionDecl &function, const RawTokens &raw,
                Declarations &declarations, Scope &scope, Reference &reference);

}  // namespace codegen_ll
