#pragma once

#include <llvm/IR/Module.h>

#include <memory>

#include "ir/reference.h"
#include "machine/scope.h"

namespace codegen_ll {

// A translation unit: its module, and a scope and a reference for each function that it defines.
struct Unit {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::BasicBlock> nowhere{llvm::BasicBlock::Create(context)};
  std::unique_ptr<llvm::Module> module;
  TypePool types;
  llvm::DenseSet<const llvm::Value *> madeByOptimiser;
  std::vector<Scope> scopes;
  std::vector<Reference> references;

  // It is optimised when it is first asked for: many never are.
  const Reference &reference(size_t function);
};

}  // namespace codegen_ll
