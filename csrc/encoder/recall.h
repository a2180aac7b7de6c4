// Names the values that are not waiting on the stack, in the way that is closest to the source: by
// the variable that the source reads there, or by writing again the expression that it repeats.
#pragma once

#include <llvm/ADT/StringSet.h>

#include "encoder/origins.h"

namespace codegen_ll {

class Recaller {
 public:
  // Where a variable takes a value as soon as it is made.
  struct Binding {
    int position, variable;
  };

  Recaller(const Scope &scope, const Reference &reference, const Alignment &alignment, Speller &out,
           OriginFinder &finder);

  const Binding *bindingOf(const llvm::Value &value) const;
  // Call with the value on top of the stack.
  void noteId(const llvm::Value &value) { ids_[&value] = out_.machine.stack().back().id; }
  void noteNewest(const llvm::Value &value) { ids_[&value] = out_.machine.newestId(); }
  bool hasId(const llvm::Value &value) const { return ids_.contains(&value); }
  int idOf(const llvm::Value &value) const { return ids_.lookup(&value); }
  // Writes `bind` for each copy such as `a = b` before `position`, which has no instruction.
  void copyBefore(int position, const llvm::Instruction &next);
  // Whether the variable has the value, at this point or on this edge.
  bool holds(int variable, const llvm::Value &value) const;
  // Pushes an earlier value. Returns false for an argument that no variable holds.
  bool push(const llvm::Value &value, const Site &site);

  std::function<void(const Site &)> writeAgain;

 private:
  void planBinding(const llvm::Instruction &instruction);
  void bindNear(const llvm::Value &value, int position, llvm::function_ref<bool(int)> isVariable);
  bool pushRepeat(const llvm::Instruction &instruction, const Site &site);

  const Scope &scope_;
  const Reference &reference_;
  const Alignment &alignment_;
  Speller &out_;
  OriginFinder &finder_;
  llvm::StringSet<> variableNames_;
  llvm::DenseMap<const llvm::Value *, int> ids_;
  llvm::DenseMap<const llvm::Value *, Binding> bindings_;
  llvm::DenseMap<const llvm::Value *, llvm::SmallVector<int, 1>> variablesOf_;
  std::vector<Assignment> copies_;  // the last first
};

}  // namespace codegen_ll
