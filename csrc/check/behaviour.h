// Whether a candidate behaves as the reference does, on generated inputs. See docs/behaviour.md.
#pragma once

#include <llvm/IR/Function.h>

#include <string>

namespace codegen_ll {

struct Behaviour {
  unsigned compared = 0;  // the inputs on which the reference is defined and ends
  // The input and what differed on it or, if none was compared, why. Empty if nothing differed.
  std::string difference;
};

// Both must pass LLVM's verifier. If `thorough`, a branch of the candidate that few inputs take
// counts as a difference too.
Behaviour compareBehaviour(const llvm::Function &reference, const llvm::Function &candidate,
                           unsigned inputs, bool thorough);

}  // namespace codegen_ll
