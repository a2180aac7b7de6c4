// Runs one function in a generated world. No machine code runs, not even inline assembly, so a
// function has no way to reach files, the network or other processes. LLVM's constant folder does
// the arithmetic; pointers are 64-bit integers.
#pragma once

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

#include <optional>

#include "check/world.h"

namespace codegen_ll {

class Interpreter {
 public:
  // `name` is what the function calls itself by. A `strict` run stops where poison is stored.
  Interpreter(const llvm::Function &function, llvm::StringRef name, World &world, bool strict);

  // Throws Stop unless the function returns, or calls one that does not.
  void run();

  Memory memory;
  std::vector<Cell> trace;  // the calls, then the result

 private:
  using Values = llvm::SmallVector<llvm::Constant *, 4>;
  using Frame = llvm::DenseMap<const llvm::Value *, llvm::Constant *>;

  // interpreter.cpp
  llvm::Constant *invoke(const Values &arguments);
  const llvm::BasicBlock *next(const llvm::Instruction &terminator, Frame &frame);
  llvm::Constant *execute(const llvm::Instruction &instruction, const Values &operands);
  llvm::Constant *compute(const llvm::Operator &operation, const Values &operands);
  llvm::Constant *offset(const llvm::GEPOperator &address, const Values &operands);
  llvm::Constant *update(const llvm::Instruction &atomic, const Values &operands);
  llvm::Constant *valueOf(const llvm::Value *value, const Frame &frame);
  uint64_t addressOf(const llvm::GlobalValue &global);
  llvm::Type *lowered(llvm::Type *type) const;
  llvm::Constant *word(uint64_t value) const;
  uint64_t number(const llvm::Constant *value) const;
  llvm::Constant *load(uint64_t address, llvm::Type *type, bool isFlag = false);
  llvm::Constant *generate(llvm::Type *type, uint64_t key);
  llvm::Constant *assemble(llvm::Type *type,
                           llvm::function_ref<llvm::APInt(llvm::Type *, uint64_t, bool &)> scalar,
                           uint64_t at = 0);
  Cells cellsOf(llvm::Constant *value) const;

  // interpreter_calls.cpp
  llvm::Constant *call(const llvm::CallBase &site, const Values &operands);
  std::optional<llvm::Constant *> intrinsic(const llvm::CallBase &site, const Values &arguments);
  std::optional<llvm::Constant *> library(llvm::StringRef name, const llvm::CallBase &site,
                                          const Values &arguments);
  bool printed(llvm::StringRef name, const Values &arguments);
  llvm::Constant *stub(const llvm::CallBase &site, uint64_t callee, const Values &arguments);
  std::string textAt(uint64_t address, uint64_t most = UINT64_MAX);
  void record(llvm::Constant *value);

  const llvm::Function &function_;
  llvm::StringRef name_;
  const llvm::DataLayout &layout_;
  llvm::TargetLibraryInfo libraries_;
  World &world_;
  bool strict_;
  unsigned steps_ = 0, depth_ = 0, calls_ = 0;
  llvm::DenseMap<const llvm::GlobalValue *, uint64_t> addresses_;
};

}  // namespace codegen_ll
