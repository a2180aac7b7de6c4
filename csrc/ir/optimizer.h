#pragma once

#include <llvm/ADT/DenseSet.h>

#include "ir/reference.h"

namespace codegen_ll {

// Runs Clang's -O1 pipeline on one function, with all the others as declarations. The tables
// and strings that it makes are added to `madeGlobals`.
void optimizeAlone(Reference &reference, llvm::DenseSet<const llvm::Value *> &madeGlobals);

}  // namespace codegen_ll
