// Clang, in process.
#pragma once

#include <llvm/IR/Module.h>

#include <memory>
#include <optional>
#include <stdexcept>

#include "reference.h"
#include "scope.h"

namespace codegen_ll {

// Holds diagnostics that name the file and line.
struct CompileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Input {
  std::string path;
  std::optional<std::string> text;  // read from `path` where absent
  std::vector<std::string> flags;
  int level = 0;
  bool locateTokens = false;  // give each instruction the token it came from, for training
  bool withUnused = true;     // emit the static functions that nothing calls, too
};

// A translation unit: its module, and a scope and a reference for each function that it defines.
struct Unit {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::BasicBlock> nowhere{llvm::BasicBlock::Create(context)};
  std::unique_ptr<llvm::Module> module;
  TypePool types;
  std::vector<Scope> scopes;
  std::vector<Reference> references;
};

std::shared_ptr<Unit> compile(const Input &input);
std::string preprocess(const Input &input);

}  // namespace codegen_ll
