// Matches a body's conditional branches with the conditions of its source, so that they can be
// written by backpatching. A branch that matches none is written with its labels.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include "ir/reference.h"
#include "machine/ops.h"

namespace codegen_ll {

// A conditional branch within a condition.
struct Test {
  int token = -1;           // the last of the expression that it tests
  std::vector<Word> words;  // from its `fork` to the beginning of the next block
  // For the last test of a condition: the exit whose block does not come next.
  const llvm::BasicBlock *otherExit = nullptr;
};

struct Conditions {
  llvm::DenseMap<const llvm::Value *, Test> tests;
  // The blocks that make the value of a `&&` or a `||`. Their labels wait on the stack.
  llvm::DenseSet<const llvm::Value *> rejoins;
};

Conditions matchConditions(const Reference &reference);

}  // namespace codegen_ll
