// Gives each instruction and block of a reference the source token that it stands for.
// The positions only teach the model where to look: any choice decodes to the same IR.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include "encoder/conditions.h"
#include "encoder/flow.h"
#include "encoder/nesting.h"
#include "ir/reference.h"
#include "machine/scope.h"

namespace codegen_ll {

// Where the source has an instruction. It may have one in several places.
struct Site {
  const llvm::Instruction *user;
  int position;
  Span extent;
};

struct Alignment : Flow, Conditions {
  LabelPlan labels;
  llvm::DenseMap<const llvm::Value *, int> position;
  llvm::DenseMap<const llvm::Value *, Span> extent;  // where an instruction's operands are written
  // Conversions that the source does not spell. They stay at the token that made their operand.
  llvm::DenseSet<const llvm::Value *> implicit;
  // `return` statements that jump to a block of another name, which Clang found empty at the end.
  llvm::DenseSet<const llvm::Value *> borrowedReturns;

  Site siteOf(const llvm::Instruction &instruction) const {
    return {&instruction, position.lookup(&instruction), extent.lookup(&instruction)};
  }
};

// The token that Clang made an instruction for, or -1.
int locate(const Scope &scope, const Reference &reference, const llvm::Instruction &instruction);
Alignment align(const Scope &scope, const Reference &reference);

// Clang's name for a value, without the digits that make it unique.
inline llvm::StringRef stem(const llvm::Value &value) {
  return value.getName().rtrim("0123456789");
}

// The position nearest to `from` whose token passes `test`, the left one first; or -1.
template <class Test>
int nearestToken(const Scope &scope, int from, Test test) {
  for (int distance = 0, count = scope.tokens.size(); distance < count; distance++)
    for (int position : {from - distance, from + distance})
      if (position >= 0 && position < count && test(position)) return position;
  return -1;
}

}  // namespace codegen_ll
