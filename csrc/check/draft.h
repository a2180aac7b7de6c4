// A candidate body in a function of its own, beside the one that it is meant for.
#pragma once

#include <llvm/IR/ValueHandle.h>

#include "check/bodies.h"

namespace codegen_ll {

class Draft {
 public:
  // Throws InvalidProgram where the body makes no function of the right type.
  Draft(const Scope &scope, const Body &body);

  struct Eraser {
    Eraser() {}
    void operator()(llvm::Function *function) const;
    // The globals that came with a foreign body. They go too, unless the body was installed.
    std::vector<llvm::WeakVH> imported;
  };
  std::unique_ptr<llvm::Function, Eraser> function;
  std::vector<std::pair<int, llvm::BasicBlock *>> labelled;  // by symbol

 private:
  // A context has one struct of each name. While this lives, a foreign module's structs have the
  // names that its text gave them, so that the draft prints as it was written.
  struct BorrowedNames {
    ~BorrowedNames() { exchange(); }
    void exchange() const;
    std::vector<std::pair<llvm::StructType *, llvm::StructType *>> namesakes;
  };
  BorrowedNames names_;

  void fill(const Scope &scope, const Program &program);
  void fill(const Scope &scope, const std::string &text);
  void fill(const Scope &scope, const std::shared_ptr<ForeignModule> &foreign);
};

}  // namespace codegen_ll
