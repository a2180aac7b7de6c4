// The order in which an optimised function's blocks are written, and the kinds of their labels.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Function.h>

#include <vector>

namespace codegen_ll {

struct Flow {
  // The layout's order, changed so that a block follows all its predecessors but for back edges.
  std::vector<const llvm::BasicBlock *> order;
  // A kind describes the block's place in the graph, since its name after optimisation does not.
  llvm::DenseMap<const llvm::Value *, unsigned> labelKind;
};

Flow flowOf(llvm::Function &function);

}  // namespace codegen_ll
