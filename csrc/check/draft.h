// A candidate body in a function of its own, beside the one that it is meant for.
#pragma once

#include "check/bodies.h"

namespace codegen_ll {

class Draft {
 public:
  // Throws InvalidProgram where the body makes no function of the right type.
  Draft(const Scope &scope, const Body &body);

  struct Eraser {
    void operator()(llvm::Function *function) const;
  };
  std::unique_ptr<llvm::Function, Eraser> function;
  std::vector<std::pair<int, llvm::BasicBlock *>> labelled;  // by symbol

 private:
  void fill(const Scope &scope, const Program &program);
  void fill(const Scope &scope, const std::string &text);
  void fill(const Scope &scope, const std::shared_ptr<ForeignModule> &foreign);
};

}  // namespace codegen_ll
