// Keeps the machine's open labels in step with the nesting of statements. A statement reserves its
// labels when it begins, whether or not a jump will lead to them, and closes them all at its last
// token. So the newest label always tells the model which statement it is in.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Instructions.h>

#include "ir/reference.h"

namespace codegen_ll {

struct LabelPlan {
  struct Label {
    unsigned kind;
    const llvm::BasicBlock *block = nullptr;  // null if no jump leads to it
    const llvm::SwitchInst *endOf = nullptr;
  };
  struct Change {
    enum { Reserve, Discard } what;
    int label, position;
  };
  std::vector<Label> labels;
  // What is written just before and just after a block begins. Null stands for the function's end.
  llvm::DenseMap<const llvm::Value *, std::vector<Change>> before, after;
  llvm::DenseSet<const llvm::Value *> loops;  // the heads whose labels stay open
};

// Fills a `LabelPlan`. Give it each block and then its terminator, in the order of the layout.
class Nesting {
 public:
  Nesting(const Reference &reference, LabelPlan &plan) : reference_(reference), plan_(plan) {}

  // Also treats a labelled statement as the head of a loop, until the last jump back to it.
  void findLoopsOfGotos();
  // These return the token that a statement gives the block or the terminator, or -1.
  int begin(const llvm::BasicBlock &block, bool fallenInto);
  int end(const llvm::Instruction &terminator, int position);
  // For the last test of an `if`, in place of `end`.
  void beginIf(int headerEnd, const llvm::BasicBlock &otherExit);
  // Closes the statements that end before `position`, just before `block` begins.
  void reach(const llvm::BasicBlock *block, int position);

 private:
  struct Open {
    const Statement *statement;
    int head = -1, middle = -1, exit = -1;  // labels
  };

  const Statement *statementWith(int token, Statement::Kind kind) const;
  int add(LabelPlan::Label label);
  int reserve(std::vector<LabelPlan::Change> &changes, std::string_view kind, int position);
  int beginLoop(const llvm::BasicBlock &head);
  void assign(const llvm::BasicBlock &block);
  bool is(int label, const llvm::BasicBlock &block) const {
    return label >= 0 && plan_.labels[label].block == &block;
  }
  void close(const llvm::BasicBlock *next);

  const Reference &reference_;
  LabelPlan &plan_;
  std::vector<Open> open_;
  llvm::DenseSet<const llvm::Value *> assigned_;
  llvm::DenseMap<const llvm::Value *, llvm::SmallVector<int, 1>> lastJumpsBack_;  // by their block
};

}  // namespace codegen_ll
