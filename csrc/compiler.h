// Clang, in process.
#pragma once

#include <llvm/IR/Module.h>

#include <memory>

#include "frontend.h"
#include "reference.h"
#include "scope.h"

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

// Where the input is `located`, each instruction's line names the token that it came from.
// `withUnused` emits the static functions that nothing calls, too.
std::shared_ptr<Unit> compile(const Input &input, bool optimised, bool withUnused);
std::string preprocess(const Input &input);

}  // namespace codegen_ll
