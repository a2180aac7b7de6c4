// The level -Ossa: LLVM's unreachableblockelim, early-cse and mem2reg, in that order.
#pragma once

#include <llvm/Transforms/Utils/ValueMapper.h>

#include "ir/reference.h"

namespace codegen_ll {

// Runs the passes on the reference's body, and notes what they did in `reference.rewrites`.
// `keepCopy` is to clone the body, and to fill the map with the clone's values.
void rewriteToSsa(Reference &reference,
                  llvm::function_ref<llvm::Function *(llvm::ValueToValueMapTy &)> keepCopy);

// Sorts each phi's edges by the layout, and each block's phis by their first use. Neither order
// means anything, so at -Ossa both a reference and a candidate are put in this one.
void orderPhis(llvm::Function &function);

}  // namespace codegen_ll
