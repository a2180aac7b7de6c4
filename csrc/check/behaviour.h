// Whether a candidate behaves as the reference does, on generated inputs.
#pragma once

#include <llvm/IR/Function.h>

#include <string>

namespace codegen_ll {

struct Behaviour {
  unsigned compared =
      0;  // inputs on which the reference is defined and ends; 0 if it could not be run
  std::string difference;  // empty if there was none
};

Behaviour compareBehaviour(const llvm::Function &reference, const llvm::Function &candidate,
                           unsigned inputs);

}  // namespace codegen_ll
