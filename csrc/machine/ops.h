// The operations of the stack machine. docs/representations.md describes each one.
#pragma once

#include <llvm/IR/InstrTypes.h>

#include <string>
#include <vector>

namespace codegen_ll {

// clang-format off
// `if.false` is where an `if` goes when its condition fails, with or without an `else`.
constexpr const char *LabelKinds[] = {
    "bb", "label", "return", "if.then", "if.false", "if.end", "for.cond", "for.body", "for.inc",
    "for.end", "while.cond", "while.body", "while.end", "do.body", "do.cond", "do.end", "sw.bb",
    "sw.default", "sw.epilog", "cond.true", "cond.false", "cond.end", "land.lhs.true", "land.rhs",
    "land.end", "lor.lhs.false", "lor.rhs", "lor.end", "vaarg.in_reg", "vaarg.in_mem", "vaarg.end",
    "cmpxchg.store_expected", "cmpxchg.continue", "arrayinit.body", "arrayinit.end", "cleanup",
    "cleanup.cont", "for.cond.cleanup", "unreachable", "indirectgoto", "pending"};
// clang-format on

// Codes under 256 are bytes: they spell the number or text that the next operation takes.
enum class Op : uint16_t {
  LastByte = 255,
#define OP(name, text, handler) name,
#include "machine/op_list.h"
  FirstOpcode,  // binary operators and casts, by LLVM's opcode
  FirstPredicate = FirstOpcode + llvm::Instruction::CastOpsEnd,
  FirstKind = FirstPredicate + llvm::CmpInst::LAST_ICMP_PREDICATE + 1,
  Count = FirstKind + std::size(LabelKinds)
};

constexpr Op operator+(Op op, unsigned offset) { return Op(unsigned(op) + offset); }
constexpr unsigned operator-(Op op, Op first) { return unsigned(op) - unsigned(first); }

constexpr unsigned labelKind(std::string_view name) {
  for (unsigned kind = 0; kind < std::size(LabelKinds); kind++)
    if (name == LabelKinds[kind]) return kind;
  return 0;
}

// What `bits` gives for a bit-field.
enum class BitsPart { Offset, Mask, Hole, LeftShift, RightShift, Placed, PlacedMask, Count };

// The attributes of an argument that the ABI depends on.
constexpr llvm::Attribute::AttrKind AbiAttributes[] = {
    llvm::Attribute::SExt,  llvm::Attribute::ZExt,      llvm::Attribute::InReg,
    llvm::Attribute::ByVal, llvm::Attribute::StructRet, llvm::Attribute::ElementType};

llvm::AttributeList abiOnly(llvm::LLVMContext &context, llvm::AttributeList attributes,
                            unsigned arguments);

// By code. Codes that stand for nothing have empty names.
const std::vector<std::string> &opNames();

// Operations that share one source position. The model writes a common word in one step.
struct Word {
  int position;
  std::vector<Op> ops;
};

}  // namespace codegen_ll
