// The debug information and metadata that a build expects of `cc`.
#pragma once

#include <llvm/IR/Module.h>

namespace codegen_ll {

// Notes in the module that the model's bodies are to get Clang's annotations, and readies its debug
// information for output.
void keepAnnotations(llvm::Module &module);
bool keepsAnnotations(const llvm::Module &module);

// Gives each instruction of `exact` the location, debug records and metadata (such as TBAA) of its
// counterpart in `reference`. It is called only after the verdict, and changes no instruction.
void copyAnnotations(llvm::Function &reference, llvm::Function &exact);

}  // namespace codegen_ll
