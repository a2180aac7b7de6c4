// The order in which the machine takes an instruction's operands, and the operation that ends it.
#pragma once

#include "encoder/speller.h"

namespace codegen_ll {

struct Operand {
  const llvm::Value *value;  // null for a mark
  bool adopts = true;        // whether the instruction gives a number its type
  llvm::Type *assumed = nullptr;
  bool isCallee = false;
};

// Whether a switch's cases can be added, in their order, as their blocks begin.
bool casesFollowBlocks(const llvm::SwitchInst &instruction, const Scope &scope);
// Whether the short `phi` fits: one value from the last edge, one from all the others.
bool isPlainPhi(const llvm::PHINode &phi, const Scope &scope);
// In the order of pushing. Empty for a phi that is not plain, whose own words name its values.
std::vector<Operand> operandsOf(const llvm::Instruction &instruction, const Speller &speller);
// `field` is the position of the member that the instruction addresses, or -1.
void writeOperation(const llvm::Instruction &instruction, int field, Speller &speller);

}  // namespace codegen_ll
