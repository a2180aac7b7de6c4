// What both runs share and no input changes: the shapes of types, the addresses of globals, the
// values of constants, and what is known of each callee.
#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>

#include <deque>

#include "check/world.h"

namespace codegen_ll::execution {

// What a function's declaration promises, with what LLVM knows of it if it is the C library's.
struct Callee {
  llvm::AttributeList attributes;
  llvm::MemoryEffects effects = llvm::MemoryEffects::unknown();
  llvm::LibFunc library = llvm::NotLibFunc;
};

struct Global {
  const llvm::Value *value;  // a global, or a piece of inline assembly
  uint64_t start;
  uint64_t size = 0;  // 0 if it is not known
  bool isConstant = false, hasContents = false;
  bool inReference = false, inCandidate = false;
  const llvm::CallBase *referenceCall = nullptr;
  std::vector<Cell> contents = {};
  std::optional<Callee> callee = {};
};

class Symbols {
 public:
  Symbols(const llvm::Function &reference, const llvm::Function &candidate);

  // These throw Stop for what the interpreter cannot represent.
  const Shape &shapeOf(llvm::Type *type);
  void evaluate(const llvm::Constant &constant, std::vector<Scalar> &lanes);
  llvm::ArrayRef<Cell> contentsOf(Global &global);

  Global &globalFor(const llvm::Value &value);
  Global *globalAt(uint64_t address);
  // `byReference` tells which of the two bodies is calling.
  const Callee &calleeOf(Global &global, bool byReference);
  bool isSelf(const Global &global) const { return &global == &globals_.front(); }
  const Lane &integerLane(unsigned width) {
    return shapeOf(llvm::Type::getIntNTy(scratch_.getContext(), width)).front();
  }

  const llvm::DataLayout &layout;
  Mentions mentions;

 private:
  void addLanes(llvm::Type *type, uint64_t offset, Shape &shape, unsigned depth);
  void evaluate(const llvm::Constant &constant, std::vector<Scalar> &lanes, unsigned depth);
  Scalar evaluate(const llvm::ConstantExpr &expression, unsigned depth);
  void layOut(const llvm::Constant &constant, Cell *cells, unsigned depth);
  void spend(uint64_t work, unsigned depth);

  llvm::TargetLibraryInfo libraries_;
  llvm::Module scratch_;
  llvm::DenseMap<llvm::Type *, std::unique_ptr<Shape>> shapes_;
  std::deque<Global> globals_;
  llvm::StringMap<Global *> named_;
  llvm::DenseMap<const llvm::Value *, Global *> known_;
  uint64_t work_ = 0;
};

void toCells(const Scalar &value, const Lane &lane, Cell *cells);
Scalar fromCells(const Cell *cells, const Lane &lane);

}  // namespace codegen_ll::execution
