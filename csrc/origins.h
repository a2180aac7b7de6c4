// Finds the source token that each name, number and field in a reference was copied from.
#pragma once

#include "speller.h"

namespace codegen_ll {

class OriginFinder {
 public:
  OriginFinder(const Scope &scope, const Reference &reference, const Alignment &alignment,
               const Speller &speller)
      : scope_(scope),
        reference_(reference),
        alignment_(alignment),
        speller_(speller),
        claimed_(scope.tokens.size()) {}

  // Ask in the order of the instructions, last operand first: a token goes to the first who asks.
  Origins find(const llvm::Instruction &user, const llvm::Value &operand);
  int fieldOf(const llvm::Instruction &user, const llvm::GEPOperator &address);
  int caseOf(const llvm::ConstantInt &value, int from);

 private:
  void add(const llvm::Instruction &user, const llvm::Value &operand, Origins &origins);
  bool addNumber(const llvm::Instruction &user, const llvm::Constant &number, Origins &origins);
  bool addBitFieldPart(const llvm::Instruction &user, const llvm::ConstantInt &number,
                       Origins &origins);
  bool holds(int position, const llvm::Constant &number) const;
  int claim(const llvm::Instruction &user, llvm::function_ref<bool(int)> matches, bool anywhere);

  const Scope &scope_;
  const Reference &reference_;
  const Alignment &alignment_;
  const Speller &speller_;
  std::vector<bool> claimed_;
};

}  // namespace codegen_ll
