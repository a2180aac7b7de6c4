#pragma once

#include <llvm/IR/Module.h>

#include <memory>

#include "ir/hints.h"
#include "ir/reference.h"
#include "machine/scope.h"

namespace codegen_ll {

// A translation unit: its module, and a `Scope` and a `Reference` for each function defined.
struct Unit {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::BasicBlock> nowhere{llvm::BasicBlock::Create(context)};
  std::unique_ptr<llvm::Module> module;
  // Copies of the front end's bodies, made before they are optimised. They use `module`'s globals.
  std::unique_ptr<llvm::Module> beforeOptimising = std::make_unique<llvm::Module>("", context);
  TypePool types;
  CallDefaults callDefaults;
  llvm::DenseSet<const llvm::Value *> madeByOptimiser;
  std::vector<Scope> scopes;
  std::vector<Reference> references;

  // Clang's body at the unit's level. It is optimised on first use, as many are never needed.
  const Reference &reference(size_t function);
  // The functions that have a body but no `Scope`, as the file has no C for them: the resolver of
  // `target_clones`, for example. The model cannot write these.
  std::vector<llvm::Function *> generated() const;
  // The body as the front end emitted it, which defines what the C means at every level.
  const llvm::Function &unoptimised(size_t function);
};

}  // namespace codegen_ll
