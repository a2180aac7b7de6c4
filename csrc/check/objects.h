// Runs LLVM's code generator on one function.
#pragma once

#include <llvm/IR/Module.h>

namespace codegen_ll {

// Declares a global of another module in `module`, which has the same context.
llvm::GlobalValue *declareIn(llvm::Module &module, const llvm::GlobalValue &global);

// Returns the code generator's complaint, or nothing. `function` must pass the verifier, and is
// compiled for the processor that `declared` asks for. On some input LLVM ends the process instead.
std::string compileAlone(const llvm::Function &function, const llvm::Function &declared);

// The bytes of machine code and of private data that -O1's back end makes of `function`, which is
// not optimised first. It is empty if the back end complains. As above, LLVM may end the process.
std::optional<uint64_t> objectSize(const llvm::Function &function, const llvm::Function &declared);

}  // namespace codegen_ll
