// The debug information and metadata that a build expects of `cc`.
#pragma once

#include <llvm/IR/Module.h>

namespace codegen_ll {

// Gives each instruction of `exact` the location, debug records and metadata (such as TBAA) of its
// counterpart in `reference`. It is called only after the verdict, and changes no instruction.
void copyAnnotations(llvm::Function &reference, llvm::Function &exact);

// `LocalNames` has Clang call a local `x#3#` while it generates code. This gives the variables and
// labels of the debug information their own names back.
void restoreDebugNames(llvm::Module &module);

}  // namespace codegen_ll
