// Writes the slots that LLVM lists at a function's top: each where the source declares it, or else
// at its first use, so that the model need not foresee any.
#pragma once

#include <llvm/IR/Intrinsics.h>

#include "encoder/speller.h"

namespace codegen_ll {

// Adds the variable-length arrays to `symbolOf`. Clang does not name their slots after them.
void nameVariableArrays(const Scope &scope, Reference &reference);

class SlotWriter {
 public:
  SlotWriter(const Scope &scope, const Reference &reference, Speller &out);

  void plan(const llvm::AllocaInst &instruction);
  bool has(const llvm::Value *value) const {
    return indices_.contains(value) || arrays_.contains(value);
  }
  // If `instruction` makes a variable-length array, gives the top of the stack to that variable.
  bool bindArray(const llvm::Instruction &instruction);
  // The slot whose whole lifetime this begins or ends, if any.
  const llvm::Value *markedBy(const llvm::Instruction &instruction,
                              llvm::Intrinsic::ID marker) const;
  // Makes the slots of the variables declared before `position`, and of unused temporaries among
  // them.
  void declareBefore(int position);
  // `position` has the variable's name; -1 stands for its declaration.
  void push(const llvm::Value *value, int position);

 private:
  struct Slot {
    const llvm::AllocaInst *instruction;
    int declaredAt = -1;  // the position of the variable's name; -1 for a temporary
    bool made = false;
  };
  void make(size_t index);
  bool isRegister(const llvm::Value *slot) const {
    return reference_.rewrites && reference_.rewrites->promoted.contains(slot);
  }
  // Writes the `register` or `align` flag of a slot, if it needs one.
  void describe(const llvm::AllocaInst &slot, const Declared &type);

  const Scope &scope_;
  const Reference &reference_;
  const llvm::Function &body_;
  Speller &out_;
  std::vector<Slot> slots_;
  llvm::DenseMap<const llvm::Value *, int> indices_;
  llvm::DenseMap<const llvm::Value *, int> arrays_;  // of variable length, with their `declaredAt`
  std::vector<const llvm::Value *> temporaries_;
  size_t firstUnmade_ = 0;
  const llvm::AllocaInst *returnSlot_ = nullptr;
  bool returnSlotMade_ = false;
};

}  // namespace codegen_ll
