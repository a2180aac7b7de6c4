// The operations of the stack machine. docs/representations.md describes each one.
#pragma once

#include <llvm/IR/InstrTypes.h>

#include <string>
#include <vector>

namespace codegen_ll {

// clang-format off
#define CODEGEN_LL_OPS(X) \
  X(Sym, "sym") X(Declare, "declare") X(Temp, "temp") X(Slot, "slot") X(Retval, "retval") \
  X(Param, "param") X(Argument, "argument") X(Int, "int") X(Minus, "minus") X(As, "as") \
  X(FloatBits, "float.bits") X(Undef, "undef") X(Poison, "poison") X(Zero, "zero") \
  X(Aggregate, "aggregate") X(Global, "global") X(Function, "function") X(Text, "text") \
  X(Append, "append") X(Quote, "quote") X(Node, "node") X(Asm, "asm") X(Size, "size") \
  X(Bits, "bits") X(Next, "next") X(Previous, "previous") X(Log2, "log2") X(Not, "not") \
  X(Length, "length") X(Ordinal, "ordinal") X(Line, "line") X(Data, "data") X(Fill, "fill") \
  X(BlockAddress, "blockaddress") \
  X(Bind, "bind") X(Var, "var") X(Own, "own") X(Value, "value") X(Same, "same") \
  X(Mark, "mark") X(Drop, "drop") X(Take, "take") X(Copy, "copy") \
  X(Void, "void") X(I1, "i1") X(I8, "i8") X(I16, "i16") X(I32, "i32") X(I64, "i64") X(Ptr, "ptr") \
  X(Half, "half") X(BFloat, "bfloat") X(Float, "float") X(Double, "double") X(FP80, "x86_fp80") \
  X(FP128, "fp128") X(Metadata, "metadata") X(MMX, "x86_mmx") \
  X(IntType, "type.int") X(SpacePtr, "type.ptr") X(Array, "type.array") X(Vector, "type.vector") \
  X(Struct, "type.struct") X(FunctionType, "type.function") X(Named, "type.named") X(TypeOf, "type.of") \
  X(NSW, "nsw") X(NUW, "nuw") X(Exact, "exact") X(Disjoint, "disjoint") X(NNeg, "nneg") \
  X(InBounds, "inbounds") X(NUSW, "nusw") X(Volatile, "volatile") X(Weak, "weak") \
  X(SingleThread, "singlethread") X(Unfolded, "unfolded") \
  X(FastMath, "fastmath") X(Align, "align") X(Atomic, "atomic") X(Tail, "tail") \
  X(Convention, "convention") X(Abi, "abi") \
  X(Load, "load") X(Store, "store") X(Gep, "gep") X(Index, "index") X(Member, "member") \
  X(Field, "field") X(GepList, "gep.list") X(Advance, "advance") X(Offset, "offset") \
  X(Stride, "stride") X(Live, "live") X(Dead, "dead") X(Alloca, "alloca") X(AtomicRMW, "atomicrmw") \
  X(CmpXchg, "cmpxchg") X(Fence, "fence") X(VAArg, "va_arg") \
  X(FNeg, "fneg") X(Freeze, "freeze") X(Select, "select") X(ExtractValue, "extractvalue") \
  X(InsertValue, "insertvalue") X(ExtractElement, "extractelement") \
  X(InsertElement, "insertelement") X(ShuffleVector, "shufflevector") \
  X(Callee, "callee") X(Call, "call") X(Apply, "apply") X(CallBr, "callbr") \
  X(Phi, "phi") X(PhiList, "phi.list") X(PhiOf, "phi.of") X(From, "from") X(Later, "later") \
  X(Feed, "feed") X(Ret, "ret") X(Br, "br") X(CondBr, "condbr") \
  X(Switch, "switch") X(Case, "case") X(Default, "default") X(EndSwitch, "endswitch") \
  X(SwitchList, "switch.list") X(IndirectBr, "indirectbr") X(Unreachable, "unreachable") \
  X(New, "new") X(Open, "open") X(Back, "back") X(Ago, "ago") X(Block, "block") \
  X(Ahead, "ahead") X(Merge, "merge") X(End, "end")

// `if.false` is where an `if` goes when its condition fails, with or without an `else`.
constexpr const char *LabelKinds[] = {
    "bb", "label", "return", "if.then", "if.false", "if.end", "for.cond", "for.body", "for.inc",
    "for.end", "while.cond", "while.body", "while.end", "do.body", "do.cond", "do.end", "sw.bb",
    "sw.default", "sw.epilog", "cond.true", "cond.false", "cond.end", "land.lhs.true", "land.rhs",
    "land.end", "lor.lhs.false", "lor.rhs", "lor.end", "vaarg.in_reg", "vaarg.in_mem", "vaarg.end",
    "cmpxchg.store_expected", "cmpxchg.continue", "arrayinit.body", "arrayinit.end", "cleanup",
    "cleanup.cont", "for.cond.cleanup", "unreachable", "indirectgoto"};
// clang-format on

// Codes under 256 are bytes: they spell the number or text that the next operation takes.
enum class Op : uint16_t {
  LastByte = 255,
#define X(name, text) name,
  CODEGEN_LL_OPS(X)
#undef X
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

// Operations that share one source position. The model writes a word a step.
struct Word {
  int position;
  std::vector<Op> ops;
};

}  // namespace codegen_ll
