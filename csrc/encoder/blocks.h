// Writes labels, the beginnings of blocks, and the cases of a switch as their blocks begin.
#pragma once

#include "encoder/origins.h"

namespace codegen_ll {

class BlockWriter {
 public:
  BlockWriter(const Scope &scope, const Reference &reference, const Alignment &alignment,
              Speller &out, OriginFinder &finder);

  const llvm::BasicBlock *current() const { return current_; }
  bool hasBegun(const llvm::BasicBlock *block) const { return begun_.contains(block); }
  int labelOf(const llvm::BasicBlock *block) const { return labelOf_.lookup(block); }
  const llvm::BasicBlock *blockOf(int label) const { return blockOf_.lookup(label); }
  // A jump may name its target as that of `break` or `continue`.
  void pushLabel(const llvm::BasicBlock &block, bool forJump = false);
  void pushReturnLabel();
  void begin(const llvm::BasicBlock &block);
  // Writes a branch within a condition, whose operand is on the stack, and begins the next block.
  void writeTest(const Test &test);
  // Writes the jump to a block whose label is at this depth of the stack, and begins the block.
  void rejoin(const llvm::BasicBlock &block, size_t depth);
  void endFunction() { change(alignment_.labels.before.lookup(nullptr)); }
  void awaitCases(const llvm::SwitchInst &choice) { switches_.push_back({&choice}); }

 private:
  struct OpenSwitch {
    const llvm::SwitchInst *instruction;
    unsigned cases = 0;
    bool hasDefault = false;
    bool isComplete() const { return hasDefault && cases == instruction->getNumCases(); }
  };
  int positionOf(const llvm::BasicBlock *block) const { return alignment_.position.lookup(block); }
  // Writes `ahead` if the function's layout has this block before one that is already written.
  void layOut(const llvm::BasicBlock &block);
  void change(llvm::ArrayRef<LabelPlan::Change> changes);
  void discard(int label);
  void addRange(OpenSwitch &open, size_t rank);
  void addCases(size_t index, const llvm::BasicBlock &block);

  const Scope &scope_;
  const Reference &reference_;
  const Alignment &alignment_;
  Speller &out_;
  OriginFinder &finder_;
  const llvm::BasicBlock *current_;
  llvm::DenseSet<const llvm::BasicBlock *> begun_;
  llvm::DenseMap<const llvm::BasicBlock *, size_t> layout_;
  std::map<size_t, const llvm::BasicBlock *> laidOut_;
  llvm::DenseMap<const llvm::BasicBlock *, int> labelOf_;
  llvm::DenseMap<int, const llvm::BasicBlock *> blockOf_;
  llvm::DenseMap<int, int> reserved_;  // the machine's label for one of the plan's
  bool nextHasBegun_ = false;
  llvm::DenseMap<const llvm::BasicBlock *, bool> closedAt_;
  std::vector<OpenSwitch> switches_;
  bool returnLabelMade_ = false;
};

}  // namespace codegen_ll
