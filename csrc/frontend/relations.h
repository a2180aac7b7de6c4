// The facts of a token that depend on the function's other tokens.
#pragma once

#include "machine/scope.h"

namespace codegen_ll {

// `addressed` has the symbols that `&` is applied to.
void relateTokens(Scope &scope, const llvm::DenseSet<int> &addressed);

}  // namespace codegen_ll
