#pragma once

#include <llvm/IR/Function.h>

namespace codegen_ll {

// Runs Clang's -O1 pipeline on one function, with all the others as declarations.
void optimizeAlone(llvm::Function &function);

}  // namespace codegen_ll
