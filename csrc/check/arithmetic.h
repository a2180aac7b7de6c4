// LLVM's operations on one lane. A broken flag gives poison, and unset bits spread to the bits of
// the result that depend on them. Division that LLVM leaves undefined throws Stop.
#pragma once

#include <llvm/IR/InstrTypes.h>

#include <optional>

#include "check/scalar.h"

namespace codegen_ll::execution {

// The flags of an instruction that make it poison for some operands.
struct Flags {
  bool nsw = false, nuw = false, exact = false, disjoint = false, nneg = false, nnan = false,
       ninf = false;

  static Flags of(const llvm::Instruction &instruction);
  bool forbid(const llvm::APFloat &real) const {
    return (nnan && real.isNaN()) || (ninf && real.isInfinity());
  }
};

// A binary operator, or `fneg` with the same operand twice.
Scalar calculate(unsigned opcode, Flags flags, const Scalar &left, const Scalar &right,
                 const Lane &lane);
Scalar convert(unsigned opcode, Flags flags, const Scalar &value, const Lane &from, const Lane &to);
Scalar compare(llvm::CmpInst::Predicate predicate, Flags flags, const Scalar &left,
               const Scalar &right, const Lane &lane);

// These take up to three operands of one type, and return nothing for what they do not know.
// `flag` is the last operand of abs, ctlz and cttz.
std::optional<Scalar> integerIntrinsic(llvm::Intrinsic::ID id, llvm::ArrayRef<Scalar> operands,
                                       bool flag, const Lane &lane);
// `name` is that of the function of <math.h> for double.
std::optional<Scalar> mathematics(llvm::StringRef name, Flags flags,
                                  llvm::ArrayRef<Scalar> operands, const Lane &lane);
// Whether the operation of llvm.*.with.overflow overflows.
bool overflows(unsigned opcode, bool isSigned, Bits left, Bits right, unsigned width);

}  // namespace codegen_ll::execution
