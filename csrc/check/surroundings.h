// A candidate that comes in its own module can have the right instructions and the wrong globals.
// This compares the globals that it uses with Clang's.
#pragma once

#include "check/promises.h"

namespace codegen_ll {

// Describes the first difference that can change the function's behaviour, or returns nothing. A
// global that the candidate only declares need not be defined, and the body of another function
// counts against that function alone.
std::string checkSurroundings(const llvm::Function &theirs, const llvm::Function &reference,
                              PromiseChecker &promises);

}  // namespace codegen_ll
