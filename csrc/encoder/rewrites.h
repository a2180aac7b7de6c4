// Writes what the passes of -Ossa did: the phis of variables, and the replacement of instructions.
#pragma once

#include "encoder/blocks.h"

namespace codegen_ll {

class RewriteWriter {
 public:
  // `rewrites` is null at the other levels.
  RewriteWriter(const Rewrites *rewrites, Speller &out, const BlockWriter &blocks)
      : rewrites_(rewrites), out_(out), blocks_(blocks) {}

  // Writes the `get` or `set` of a load or store of a promoted slot. False for any other.
  bool writeAccess(const llvm::Instruction &instruction);
  // Follows an instruction's own words. Returns whether it took the result off the stack.
  bool follow(const llvm::Instruction &instruction);
  // Call with the slot on top of the stack.
  void noteSlot(const llvm::Value &slot) { ids_[&slot] = out_.machine.stack().back().id; }

 private:
  bool accessesRegister(const llvm::Instruction &instruction) const;
  bool isDead(const llvm::Instruction &instruction) const;
  void askForPhis();
  bool gives(llvm::ArrayRef<Op> ops, const llvm::Value &wanted) const;
  void replace(const llvm::Value &replacement);

  const Rewrites *rewrites_;
  Speller &out_;
  const BlockWriter &blocks_;
  llvm::DenseMap<const llvm::Value *, int> ids_;
  llvm::DenseMap<int, const llvm::Value *> slotOfRegister_;
};

}  // namespace codegen_ll
