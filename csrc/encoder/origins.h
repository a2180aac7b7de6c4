// Finds the source token that each name, number and field in a reference was copied from.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include "encoder/speller.h"

namespace codegen_ll {

class OriginFinder {
 public:
  using Test = llvm::function_ref<bool(int)>;

  OriginFinder(const Scope &scope, const Reference &reference, const Speller &speller)
      : scope_(scope), reference_(reference), speller_(speller), claimed_(scope.tokens.size()) {}

  // Each token is given to the first operand that matches it. So call this in the order of the
  // instructions, and for each instruction from its last operand to its first.
  Origins find(const Site &site, const llvm::Value &operand);
  int fieldOf(const Site &site, const llvm::GEPOperator &address);
  int caseOf(const llvm::ConstantInt &value, int from);
  // The same for callers that go from the first operand to the last. Prefers tokens after `from`.
  int claimForwards(const Site &site, int from, Test matches);

 private:
  enum Reach { Unclaimed, Extent, Anywhere };

  void add(const Site &site, const llvm::Value &operand, Origins &origins);
  bool addNumber(const Site &site, const llvm::Constant &number, Origins &origins);
  bool addDerivedNumber(const Site &site, const llvm::ConstantInt &number, Origins &origins);
  bool addElementIndex(const Site &site, const llvm::ConstantInt &number, Origins &origins);
  bool addWholePart(const Site &site, const llvm::ConstantInt &number, Origins &origins);
  int movedNumber(const Site &site, const llvm::Constant &number);
  llvm::ArrayRef<int> positionsOf(const llvm::Constant &number);
  bool addBitFieldPart(const Site &site, const llvm::ConstantInt &number, Origins &origins);
  bool holds(int position, const llvm::Constant &number) const;
  int claim(const Site &site, Test matches, Reach reach);

  const Scope &scope_;
  const Reference &reference_;
  const Speller &speller_;
  std::vector<bool> claimed_;
  // The tokens that hold each number, for the types that have been asked about.
  llvm::DenseMap<const llvm::Constant *, llvm::SmallVector<int, 1>> positions_;
  llvm::DenseSet<llvm::Type *> indexed_;
};

}  // namespace codegen_ll
