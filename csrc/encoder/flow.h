// The order in which an optimised function's blocks are written, and the kinds of their labels.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Function.h>

#include <vector>

namespace codegen_ll {

struct Flow {
  // As the layout has them, but that a block comes after all that lead to it, loops aside.
  std::vector<const llvm::BasicBlock *> order;
  // The optimiser's own names tell a block's history. These tell its place in the graph.
  llvm::DenseMap<const llvm::Value *, unsigned> labelKind;
};

Flow flowOf(llvm::Function &function);

}  // namespace codegen_ll
