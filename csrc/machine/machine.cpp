// The machine's dispatch, prefixes and stack, and the types that follow from operands.
#include "machine/machine.h"

#include <llvm/IR/Operator.h>

namespace codegen_ll {
using namespace llvm;

Machine::Machine(const Scope &scope, Function *output)
    : scope_(&scope),
      output_(output),
      context_(&scope.function->getContext()),
      layout_(&scope.function->getDataLayout()) {
  labels_.push_back(
      {0, output ? BasicBlock::Create(*context_, "entry", output) : scope.nowhere, -1, 0});
  labels_[0].order = 0;
  placed_.push_back(0);
}

void Machine::run(const Word &word) {
  for (Op op : word.ops) run(op, word.position);
}

void Machine::run(Op op, int position) {
  require(!finished_, "the function has ended");
  require(op < Op::Count && !opNames()[unsigned(op)].empty(), "no such operation");
  require(position >= 0 && size_t(position) < scope_->tokens.size(), "no such source position");
  position_ = position;
  if (op <= Op::LastByte) return argument_.push_back(char(op));
  if (op >= Op::FirstKind) {
    require(kind_ < 0, "two kinds for one label");
    kind_ = op - Op::FirstKind;
    return;
  }
  operands_ = 0;
  followsValue_ = std::exchange(madeValue_, false);
  loopsChanged_ &= op == Op::Join || op == Op::Carry;
  dispatch(op);
  require(argument_.empty(), "bytes that no operation reads");
  require(kind_ < 0, "a label kind that no label operation reads");
  require(prefix_.empty() || (op >= Op::Void && op <= Op::Abi), "a flag that no instruction reads");
}

void Machine::dispatch(Op op) {
  switch (op) {
#define OP(name, text, handler) \
  case Op::name: return handler(op);
#include "machine/op_list.h"
    default: break;
  }
  if (op >= Op::FirstPredicate) return runCompare(CmpInst::Predicate(op - Op::FirstPredicate));
  unsigned opcode = op - Op::FirstOpcode;
  if (Instruction::isCast(opcode)) return runCast(Instruction::CastOps(opcode));
  runBinary(Instruction::BinaryOps(opcode));
}

void Machine::runStack(Op op) {
  if (op == Op::Mark) return stack_.push_back({Entry::Mark});
  if (op == Op::Drop) return void(pop(Entry::Value));
  size_t depth = number();
  Entry entry = peek(depth);
  if (op == Op::Take) stack_.erase(stack_.end() - 1 - depth);
  stack_.push_back(entry);
}

void Machine::runPrefix(Op op) {
  auto set = [&](std::optional<unsigned> &field, unsigned limit) {
    require(!field, "a flag given twice");
    field = number(limit);
  };
  switch (op) {
    case Op::FastMath: return set(prefix_.fastMath, 127);
    case Op::Atomic: return set(prefix_.ordering, unsigned(AtomicOrdering::LAST));
    case Op::Tail: return set(prefix_.tail, CallInst::TCK_LAST);
    case Op::Convention: return set(prefix_.convention, CallingConv::MaxID);
    case Op::Align:
      set(prefix_.align, 1 << 30);
      return require(isPowerOf2_32(*prefix_.align), "an alignment that is no power of two");
    case Op::Abi: {
      uint64_t packed = number();  // the attribute's index, then a byte with a bit for each kind
      AttrBuilder attributes(*context_);
      for (auto [bit, kind] : enumerate(AbiAttributes)) {
        if (!(packed >> bit & 1)) continue;
        if (Attribute::isTypeAttrKind(kind))
          attributes.addTypeAttr(kind, popType()->type);
        else
          attributes.addAttribute(kind);
      }
      if (auto align = std::exchange(prefix_.align, {})) attributes.addAlignmentAttr(*align);
      return prefix_.abi.push_back({packed >> 8, AttributeSet::get(*context_, attributes)});
    }
    default:
      require(!prefix_.flags[op - Op::NSW], "a flag given twice");
      prefix_.flags.set(op - Op::NSW);
  }
}

uint64_t Machine::number(uint64_t limit) {
  require(argument_.size() <= 8, "a number out of range");
  uint64_t value = 0;
  for (unsigned char byte : std::exchange(argument_, {})) value = value << 8 | byte;
  require(value <= limit, "a number out of range");
  return value;
}

bool Machine::flag(Op op) {
  bool set = prefix_.flags[op - Op::NSW];
  prefix_.flags.reset(op - Op::NSW);
  return set;
}

const Symbol &Machine::symbol() const {
  const Symbol *found = scope_->symbolAt(position_);
  require(found, "the token names nothing");
  return *found;
}

const Machine::Entry &Machine::peek(size_t depth) const {
  require(depth < stack_.size(), "too few operands");
  return stack_[stack_.size() - 1 - depth];
}

Machine::Entry Machine::pop() {
  Entry top = peek(0);
  stack_.pop_back();
  if (top.id != -1) operands_ = hash_combine(operands_, top.id);
  if (rewrites()) lastPopped_ = top;
  return top;
}

Machine::Entry Machine::pop(Entry::Kind kind) {
  require(peek(0).kind == kind, "an operand of the wrong kind");
  return pop();
}

// Pops and returns the entries above the newest one of this kind, which itself stays on the stack.
std::vector<Machine::Entry> Machine::popTo(Entry::Kind kind) {
  size_t count = 0;
  while (peek(count).kind != kind) count++;
  std::vector<Entry> above(count);
  for (Entry &entry : reverse(above)) entry = pop();
  return above;
}

Value *Machine::valueOf(const Entry &entry, Type *type, int usedIn) const {
  if (entry.kind == Entry::Number) {
    Constant *constant = entry.literal.as(type ? type : entry.literal.ownType);
    require(constant, "a number used at a type that is not numeric");
    return constant;
  }
  require(entry.kind == Entry::Value, "an operand that is no value");
  require(!entry.intrinsic, "an intrinsic that is not called");
  require(entry.inRegister < 0, "the address of a register");
  require(!entry.pendingOffset, "an offset that is never added");
  require(dominates(entry.madeIn, usedIn < 0 ? placed_.back() : usedIn),
          "a value that does not dominate its use");
  require(type ? entry.value->getType() == type : !entry.value->getType()->isMetadataTy(),
          "an operand of the wrong type");
  return entry.value;
}

Value *Machine::popPointer() {
  Entry entry = pop();
  Value *value =
      valueOf(entry, entry.kind == Entry::Number ? PointerType::get(*context_, 0) : nullptr);
  require(value->getType()->isPointerTy(), "an address that is no pointer");
  return value;
}

void Machine::push(Value *value, const Declared *target, bool constant) {
  stack_.push_back({Entry::Value, value, target, constant});
}

const Declared *Machine::impliedType(Op op) const {
  auto common = [&](size_t left, size_t right) -> const Declared * {
    for (size_t depth : {left, right})
      if (peek(depth).kind == Entry::Value)
        return scope_->types->plain(peek(depth).value->getType());
    return peek(left).kind == Entry::Number ? scope_->types->plain(peek(left).literal.ownType)
                                            : nullptr;
  };
  switch (op) {
    case Op::Load:
    case Op::Member:
    case Op::Apply: return peek(0).target;
    case Op::Gep:
    case Op::Index: return peek(1).target;
    case Op::Store: return peek(1).kind == Entry::Value ? common(1, 1) : peek(0).target;
    case Op::GepList:
      for (size_t depth = 0;; depth++)
        if (peek(depth).kind == Entry::Mark) return peek(depth + 1).target;
    case Op::PhiList:
      for (size_t depth = 0; peek(depth).kind != Entry::Mark; depth++)
        if (peek(depth).kind == Entry::Value) return common(depth, depth);
      return nullptr;
    case Op::Call:
      for (const Entry &entry : reverse(stack_))
        if (entry.kind == Entry::Callee) return entry.target;
      return nullptr;
    default: return common(1, 0);
  }
}

const Declared *Machine::mainType(Op op) {
  const Declared *type = peek(0).kind == Entry::Type ? popType() : impliedType(op);
  require(type, "no type is known");
  return type;
}

Value *Machine::place(Instruction *instruction) {
  std::unique_ptr<Instruction, ValueDeleter> owned(instruction);
  require(!terminated_, "an instruction after the end of a block");
  if (isa<OverflowingBinaryOperator, TruncInst>(instruction)) {
    instruction->setHasNoSignedWrap(flag(Op::NSW));
    instruction->setHasNoUnsignedWrap(flag(Op::NUW));
  }
  if (isa<PossiblyExactOperator>(instruction)) instruction->setIsExact(flag(Op::Exact));
  if (isa<PossiblyNonNegInst>(instruction)) instruction->setNonNeg(flag(Op::NNeg));
  if (auto *bitwise = dyn_cast<PossiblyDisjointInst>(instruction))
    bitwise->setIsDisjoint(flag(Op::Disjoint));
  if (isa<FPMathOperator>(instruction) && prefix_.fastMath) {
    unsigned bits = *std::exchange(prefix_.fastMath, {});
    instruction->setFastMathFlags(std::bit_cast<FastMathFlags>(bits));
  }
  terminated_ = instruction->isTerminator();
  blockHasBody_ |= !isa<PHINode>(instruction);
  if (!output_)
    return instruction->getType()->isVoidTy() ? nullptr : PoisonValue::get(instruction->getType());
  BasicBlock *block = here().block;
  instruction->insertInto(block, block->end());
  return owned.release();
}

void Machine::emit(Instruction *instruction, const Declared *target) {
  bool hasResult = !instruction->getType()->isVoidTy();
  size_t operation = operationOf(*instruction);
  uint16_t origin = originOf(*instruction);
  if (rewrites()) noteInstruction(*instruction, operation);
  Value *result = place(instruction);
  if (!hasResult) return;
  stack_.push_back({.kind = Entry::Value,
                    .value = result,
                    .target = target,
                    .origin = origin,
                    .id = ids_++,
                    .madeIn = placed_.back()});
  define({.entry = stack_.back(),
          .position = position_,
          .operation = operation,
          .firstOperand = lastPopped_});
  madeValue_ = true;
}

}  // namespace codegen_ll
