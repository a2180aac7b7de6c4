// Runs Clang's -O1 pipeline on one function at a time, with all the others as declarations.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Analysis/TargetLibraryInfo.h>

#include "ir/reference.h"

namespace codegen_ll {

// The C library as a file sees it. LLVM recognises its functions by name, and where the file has
// its own `static ffs`, it must neither fold a call of it nor make one.
llvm::TargetLibraryInfoImpl libraryOf(const llvm::Module &home);

// Replaces the body by its optimised form. The tables and strings that the optimiser makes are
// added to `madeGlobals`.
void optimizeAlone(Reference &reference, llvm::DenseSet<const llvm::Value *> &madeGlobals);

// By name, the attributes that the optimiser finds for a function and for those that it calls.
using InferredAttributes = llvm::StringMap<llvm::AttributeList>;
// `home` holds the function's globals. A callee that `trusted` defines is taken to have the
// attributes that it has there.
InferredAttributes inferAttributes(const llvm::Function &function, const llvm::Module &home,
                                   const llvm::Module *trusted);

}  // namespace codegen_ll
