#include "check/arithmetic.h"

#include <llvm/ADT/APSInt.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/Operator.h>

#include <cmath>

namespace codegen_ll::execution {
using namespace llvm;
namespace {

constexpr auto Nearest = APFloat::rmNearestTiesToEven;

// A result of which every bit depends on every bit of the operands.
Scalar resultOf(Bits bits, bool poison, ArrayRef<Scalar> operands, unsigned width) {
  Scalar result{bits & maskOf(width), 0, poison};
  bool unset = false;
  for (const Scalar &operand : operands) unset |= bool(operand.unset);
  if (unset) result = {0, maskOf(width)};
  for (const Scalar &operand : operands) {
    result.poison |= operand.poison;
    if (!result.origin) result.origin = operand.origin;
  }
  return result;
}

Scalar divide(unsigned opcode, Flags flags, const Scalar &left, const Scalar &right,
              unsigned width) {
  if (!right.defined() || !right.bits) throw Stop{Stop::Undefined, "divides by zero", right.origin};
  Bits quotient;
  if (opcode == Instruction::SDiv || opcode == Instruction::SRem) {
    if (right.bits == maskOf(width) && left.bits == Bits(1) << (width - 1))
      throw Stop{Stop::Undefined, "divides the least integer by -1", right.origin};
    quotient = asSigned(left.bits, width) / asSigned(right.bits, width);
  } else {
    quotient = left.bits / right.bits;
  }
  Bits remainder = (left.bits - quotient * right.bits) & maskOf(width);
  bool isQuotient = opcode == Instruction::SDiv || opcode == Instruction::UDiv;
  return resultOf(isQuotient ? quotient : remainder, flags.exact && remainder, {left, right},
                  width);
}

// APFloat's own remainder takes a step for each bit by which the exponents differ.
APFloat remainderOf(const APFloat &left, const APFloat &right) {
  if (APFloat::getSizeInBits(left.getSemantics()) > 64) throw Stop{Stop::Unsupported};
  auto asDouble = [](const APFloat &real) {
    return converted(real, APFloat::IEEEdouble()).convertToDouble();
  };
  return converted(APFloat(std::fmod(asDouble(left), asDouble(right))), left.getSemantics());
}

Scalar calculateReal(unsigned opcode, Flags flags, const Scalar &left, const Scalar &right,
                     const Lane &lane) {
  APFloat a = toAPFloat(left.bits, lane), b = toAPFloat(right.bits, lane);
  bool poison = flags.forbid(a) || flags.forbid(b);
  switch (opcode) {
    case Instruction::FAdd: a.add(b, Nearest); break;
    case Instruction::FSub: a.subtract(b, Nearest); break;
    case Instruction::FMul: a.multiply(b, Nearest); break;
    case Instruction::FDiv: a.divide(b, Nearest); break;
    case Instruction::FRem: a = remainderOf(a, b); break;
    case Instruction::FNeg:
      return resultOf(left.bits ^ Bits(1) << (lane.width - 1), poison, left, lane.width);
    default: throw Stop{Stop::Unsupported};
  }
  return resultOf(toBits(a), poison || flags.forbid(a), {left, right}, lane.width);
}

using Host = double (*)(double, double);

// The host's C library computes these, as it does for LLVM's constant folder.
const StringMap<Host> &hostFunctions() {
#define UNARY(name) {#name, [](double x, double) { return std::name(x); }}
#define BINARY(name) {#name, [](double x, double y) { return std::name(x, y); }}
  static const StringMap<Host> functions{
      UNARY(sqrt),   UNARY(cbrt),
      UNARY(sin),    UNARY(cos),
      UNARY(tan),    UNARY(asin),
      UNARY(acos),   UNARY(atan),
      UNARY(sinh),   UNARY(cosh),
      UNARY(tanh),   UNARY(exp),
      UNARY(exp2),   UNARY(log),
      UNARY(log2),   UNARY(log10),
      BINARY(atan2), BINARY(pow),
      BINARY(fmod),  {"exp10", [](double x, double) { return std::pow(10, x); }}};
#undef UNARY
#undef BINARY
  return functions;
}

}  // namespace

Flags Flags::of(const Instruction &instruction) {
  Flags flags;
  if (isa<OverflowingBinaryOperator, TruncInst>(instruction)) {
    flags.nsw = instruction.hasNoSignedWrap();
    flags.nuw = instruction.hasNoUnsignedWrap();
  }
  if (auto *element = dyn_cast<GetElementPtrInst>(&instruction)) {
    flags.nsw = element->hasNoUnsignedSignedWrap();
    flags.nuw = element->hasNoUnsignedWrap();
  }
  flags.exact = isa<PossiblyExactOperator>(instruction) && instruction.isExact();
  flags.nneg = isa<PossiblyNonNegInst>(instruction) && instruction.hasNonNeg();
  if (auto *either = dyn_cast<PossiblyDisjointInst>(&instruction))
    flags.disjoint = either->isDisjoint();
  flags.nnan = isa<FPMathOperator>(instruction) && instruction.hasNoNaNs();
  flags.ninf = isa<FPMathOperator>(instruction) && instruction.hasNoInfs();
  return flags;
}

bool overflows(unsigned opcode, bool isSigned, Bits left, Bits right, unsigned width) {
  auto wraps = [&](auto a, auto b, auto &result) {
    return opcode == Instruction::Add   ? __builtin_add_overflow(a, b, &result)
           : opcode == Instruction::Sub ? __builtin_sub_overflow(a, b, &result)
                                        : __builtin_mul_overflow(a, b, &result);
  };
  if (__int128 result; isSigned)
    return wraps(asSigned(left, width), asSigned(right, width), result) ||
           result != asSigned(result, width);
  Bits result;
  return wraps(left, right, result) || result > maskOf(width);
}

Scalar calculate(unsigned opcode, Flags flags, const Scalar &left, const Scalar &right,
                 const Lane &lane) {
  unsigned width = lane.width;
  Bits a = left.bits, b = right.bits, mask = maskOf(width), unset = left.unset | right.unset, bits;
  bool poison = false;
  switch (opcode) {
    case Instruction::Add:
    case Instruction::Sub:
    case Instruction::Mul:
      bits = opcode == Instruction::Add ? a + b : opcode == Instruction::Sub ? a - b : a * b;
      poison = !unset && ((flags.nsw && overflows(opcode, true, a, b, width)) ||
                          (flags.nuw && overflows(opcode, false, a, b, width)));
      unset |= -unset;  // A carry may reach every higher bit.
      break;
    case Instruction::And:
      bits = a & b;
      unset &= (a | left.unset) & (b | right.unset);
      break;
    case Instruction::Or:
      bits = a | b;
      unset &= ~bits;
      poison = flags.disjoint && a & b;
      break;
    case Instruction::Xor: bits = a ^ b; break;
    case Instruction::Shl:
    case Instruction::LShr:
    case Instruction::AShr: {
      if (b >= width || right.unset) return resultOf(0, true, {right, left}, width);
      auto shifted = [&](Bits value) -> Bits {
        if (opcode == Instruction::Shl) return value << b & mask;
        return opcode == Instruction::LShr ? value >> b : asSigned(value, width) >> b;
      };
      bits = shifted(a);
      poison = (flags.nuw && bits >> b != a) || (flags.exact && a >> b << b != a) ||
               (flags.nsw && !unset && asSigned(bits, width) >> b != asSigned(a, width));
      unset = shifted(left.unset);
      break;
    }
    case Instruction::UDiv:
    case Instruction::SDiv:
    case Instruction::URem:
    case Instruction::SRem: return divide(opcode, flags, left, right, width);
    default: return calculateReal(opcode, flags, left, right, lane);
  }
  return {bits & ~unset & mask, unset & mask, poison || left.poison || right.poison,
          left.origin ? left.origin : right.origin};
}

Scalar convert(unsigned opcode, Flags flags, const Scalar &value, const Lane &from,
               const Lane &to) {
  Bits mask = maskOf(to.width);
  bool poison = flags.nneg && asSigned(value.bits, from.width) < 0;
  switch (opcode) {
    case Instruction::SExt:
      return {asSigned(value.bits, from.width) & mask, asSigned(value.unset, from.width) & mask,
              value.poison, value.origin};
    case Instruction::FPTrunc:
    case Instruction::FPExt:
      return resultOf(toBits(converted(toAPFloat(value.bits, from), to.type->getFltSemantics())),
                      false, value, to.width);
    case Instruction::FPToSI:
    case Instruction::FPToUI: {
      APSInt integer(to.width, opcode == Instruction::FPToUI);
      bool exact;
      poison =
          toAPFloat(value.bits, from).convertToInteger(integer, APFloat::rmTowardZero, &exact) &
          APFloat::opInvalidOp;
      return resultOf(toBits(integer), poison, value, to.width);
    }
    case Instruction::SIToFP:
    case Instruction::UIToFP: {
      APFloat real(to.type->getFltSemantics());
      real.convertFromAPInt(toAPInt(value.bits, from.width), opcode == Instruction::SIToFP,
                            Nearest);
      return resultOf(toBits(real), poison, value, to.width);
    }
    default:
      poison |= (flags.nuw && value.bits > mask) ||
                (flags.nsw && !value.unset &&
                 asSigned(value.bits, to.width) != asSigned(value.bits, from.width));
      return {value.bits & mask, value.unset & mask, poison || value.poison, value.origin};
  }
}

Scalar compare(CmpInst::Predicate predicate, Flags flags, const Scalar &left, const Scalar &right,
               const Lane &lane) {
  if (CmpInst::isFPPredicate(predicate)) {
    APFloat a = toAPFloat(left.bits, lane), b = toAPFloat(right.bits, lane);
    return resultOf(FCmpInst::compare(a, b, predicate), flags.forbid(a) || flags.forbid(b),
                    {left, right}, 1);
  }
  // With the sign bits flipped, the signed order is the unsigned one.
  Bits flip = Bits(predicate >= CmpInst::ICMP_SGT) << (lane.width - 1);
  auto holds = [&](Bits a, Bits b) {
    switch (predicate) {
      case CmpInst::ICMP_EQ: return a == b;
      case CmpInst::ICMP_NE: return a != b;
      case CmpInst::ICMP_UGT:
      case CmpInst::ICMP_SGT: return a > b;
      case CmpInst::ICMP_UGE:
      case CmpInst::ICMP_SGE: return a >= b;
      case CmpInst::ICMP_ULT:
      case CmpInst::ICMP_SLT: return a < b;
      default: return a <= b;
    }
  };
  Bits a = (left.bits ^ flip) & ~left.unset, b = (right.bits ^ flip) & ~right.unset;
  bool result = holds(a, b), known = true;
  // The bits that are set may settle it, as when a bit-field is tested within its word.
  if (Bits unset = left.unset | right.unset)
    known = ICmpInst::isEquality(predicate) ? bool((a ^ b) & ~unset)
                                            : holds(a | left.unset, b) == holds(a, b | right.unset);
  return {result && known, !known, left.poison || right.poison,
          left.origin ? left.origin : right.origin};
}

std::optional<Scalar> integerIntrinsic(Intrinsic::ID id, ArrayRef<Scalar> operands, bool flag,
                                       const Lane &lane) {
  unsigned width = lane.width;
  APInt a = toAPInt(operands[0].bits, width),
        b = toAPInt(operands[operands.size() > 1].bits, width);
  auto result = [&](Bits bits, bool poison = false) {
    return resultOf(bits, poison, operands, width);
  };
  switch (id) {
    case Intrinsic::abs: return result(toBits(a.abs()), flag && a.isMinSignedValue());
    case Intrinsic::ctlz: return result(a.countl_zero(), flag && a.isZero());
    case Intrinsic::cttz: return result(a.countr_zero(), flag && a.isZero());
    case Intrinsic::ctpop: return result(a.popcount());
    case Intrinsic::bswap: return result(toBits(a.byteSwap()));
    case Intrinsic::bitreverse: return result(toBits(a.reverseBits()));
    case Intrinsic::smax: return result(toBits(APIntOps::smax(a, b)));
    case Intrinsic::smin: return result(toBits(APIntOps::smin(a, b)));
    case Intrinsic::umax: return result(toBits(APIntOps::umax(a, b)));
    case Intrinsic::umin: return result(toBits(APIntOps::umin(a, b)));
    case Intrinsic::sadd_sat: return result(toBits(a.sadd_sat(b)));
    case Intrinsic::uadd_sat: return result(toBits(a.uadd_sat(b)));
    case Intrinsic::ssub_sat: return result(toBits(a.ssub_sat(b)));
    case Intrinsic::usub_sat: return result(toBits(a.usub_sat(b)));
    case Intrinsic::fshl:
    case Intrinsic::fshr: {
      unsigned amount = operands[2].bits % width;
      return result(
          toBits(a.concat(b).extractBits(width, id == Intrinsic::fshl ? width - amount : amount)));
    }
    default: return std::nullopt;
  }
}

std::optional<Scalar> mathematics(StringRef name, Flags flags, ArrayRef<Scalar> operands,
                                  const Lane &lane) {
  static const StringMap<RoundingMode> roundings{{"floor", APFloat::rmTowardNegative},
                                                 {"ceil", APFloat::rmTowardPositive},
                                                 {"trunc", APFloat::rmTowardZero},
                                                 {"rint", Nearest},
                                                 {"round", APFloat::rmNearestTiesToAway},
                                                 {"nearbyint", Nearest},
                                                 {"roundeven", Nearest}};
  APFloat a = toAPFloat(operands[0].bits, lane),
          b = toAPFloat(operands[operands.size() > 1].bits, lane);
  bool poison = flags.forbid(a);
  if (name == "fabs") {
    a.clearSign();
  } else if (name == "copysign") {
    a.copySign(b);
  } else if (name == "fmin" || name == "minnum") {
    a = minnum(a, b);
  } else if (name == "fmax" || name == "maxnum") {
    a = maxnum(a, b);
  } else if (name == "fmuladd") {  // x86-64 does not fuse it unless the processor is named.
    a = a * b + toAPFloat(operands.back().bits, lane);
  } else if (name == "fma") {
    a.fusedMultiplyAdd(b, toAPFloat(operands.back().bits, lane), Nearest);
  } else if (name == "ldexp") {
    a = scalbn(a, std::clamp(int(operands.back().bits), -INT16_MAX, +INT16_MAX), Nearest);
  } else if (auto rounding = roundings.find(name); rounding != roundings.end()) {
    a.roundToIntegral(rounding->second);
  } else if (Host host = hostFunctions().lookup(name); host && lane.width <= 64) {
    double x = converted(a, APFloat::IEEEdouble()).convertToDouble(),
           y = converted(b, APFloat::IEEEdouble()).convertToDouble();
    a = converted(APFloat(host(x, y)), a.getSemantics());
  } else {
    return std::nullopt;
  }
  return resultOf(toBits(a), poison || flags.forbid(a), operands, lane.width);
}

}  // namespace codegen_ll::execution
