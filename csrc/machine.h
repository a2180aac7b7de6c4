// The stack machine that turns the model's operations into LLVM IR. It sees a Scope and nothing
// else.
//
// Given no function to fill, it only tracks types and labels. That is cheap to copy, so the search
// keeps one for each hypothesis and learns from it which words would make invalid IR.
#pragma once

#include <llvm/ADT/APSInt.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include <bitset>
#include <optional>
#include <stdexcept>

#include "ops.h"
#include "scope.h"

namespace codegen_ll {

struct InvalidProgram : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Top type, its pointee, the type below, the awaited argument type, the two newest open labels,
// whether the block has ended, the depth of the stack, the number of open labels, and the open
// exits.
using MachineState = std::array<uint16_t, 10>;

// The first types in the order of their operations, from Op::Void on.
std::array<llvm::Type *, Op::IntType - Op::Void> simpleTypes(llvm::LLVMContext &context);
llvm::APInt bitFieldPart(const BitField &bits, BitsPart part, const llvm::APInt &value);

class Machine {
 public:
  struct Entry {
    enum Kind { Value, Number, Type, Label, Mark, Callee } kind;
    llvm::Value *value = nullptr;
    const Declared *target = nullptr;  // what a value points at; for a type, the type itself
    bool constant = false;
    Literal literal;
    int label = -1;
  };

  explicit Machine(const Scope &scope, llvm::Function *output = nullptr);

  // Both throw InvalidProgram, and leave the machine unfit for use.
  void run(Op op, int position);
  void run(const Word &word);

  bool finished() const { return finished_; }
  bool betweenInstructions() const { return argument_.empty() && prefix_.empty() && kind_ < 0; }
  MachineState state() const;
  const std::vector<Entry> &stack() const { return stack_; }
  // The type that `op` works on where none is spelled before it; null if the operands give none.
  const Declared *impliedType(Op op) const;
  const Declared *returnSlotType() const;
  int labelPlacedAt(unsigned kind, int position) const;
  // Blocks of labelled statements, by symbol.
  std::vector<std::pair<int, llvm::BasicBlock *>> labelledBlocks() const;

 private:
  struct Label {
    unsigned kind;
    llvm::BasicBlock *block;
    int symbol = -1, position = -1;  // the position is set once the block is placed
  };
  struct OpenSwitch {
    llvm::SwitchInst *instruction;
    llvm::Type *type;
    int block, firstLabel;
    bool hasDefault = false;
    std::vector<llvm::Constant *> cases;
  };
  struct Prefix {
    std::bitset<Op::FastMath - Op::NSW> flags;
    std::optional<unsigned> fastMath, align, ordering, tail, convention;
    std::vector<std::pair<unsigned, llvm::AttributeSet>> abi;
    bool empty() const {
      return flags.none() && !fastMath && !align && !ordering && !tail && !convention &&
             abi.empty();
    }
  };

  static void require(bool holds, const char *otherwise) {
    if (!holds) throw InvalidProgram(otherwise);
  }

  // machine.cpp
  void dispatch(Op op);
  void runStack(Op op);
  void runPrefix(Op op);
  uint64_t number(uint64_t limit = 1 << 24);
  bool flag(Op op);
  const Symbol &symbol() const;
  const Entry &peek(size_t depth) const;
  Entry pop();
  Entry pop(Entry::Kind kind);
  std::vector<Entry> popTo(Entry::Kind kind);
  const Declared *popType() { return pop(Entry::Type).target; }
  const Declared *mainType(Op op);
  llvm::Value *valueOf(const Entry &entry, llvm::Type *type = nullptr) const;
  llvm::Value *popValue(llvm::Type *type = nullptr) { return valueOf(pop(), type); }
  llvm::Value *popPointer();
  void push(llvm::Value *value, const Declared *target = nullptr, bool constant = false);
  llvm::Value *place(llvm::Instruction *instruction);
  void emit(llvm::Instruction *instruction, const Declared *target = nullptr);

  // machine_operands.cpp
  void runOperand(Op op);
  void runType(Op op);
  void pushSymbol();
  void pushNumber(llvm::APInt value);
  void pushAggregate();
  void pushAssembly();
  Entry newSlot(const Declared *type, const llvm::Twine &name, size_t later, bool counted = true);

  // machine_instructions.cpp
  void runMemory(Op op);
  void runAddress(Op op);
  void runValue(Op op);
  void runBinary(llvm::Instruction::BinaryOps opcode);
  void runCast(llvm::Instruction::CastOps opcode);
  void runCompare(llvm::CmpInst::Predicate predicate);
  void runCall(Op op);
  llvm::Align alignment(llvm::Type *type);
  llvm::SyncScope::ID syncScope();

  // machine_control.cpp
  void runControl(Op op);
  void runLabel(Op op);
  void runSwitch(Op op);
  void runPhi(Op op);
  int newLabel(unsigned kind, int symbol = -1);
  uint16_t openExits() const;
  void pushLabel(int label) { stack_.push_back({.kind = Entry::Label, .label = label}); }
  llvm::BasicBlock *jumpTo(const Entry &label);

  const Scope *scope_;
  llvm::Function *output_;
  llvm::LLVMContext *context_;
  const llvm::DataLayout *layout_;
  int position_ = 0;
  std::string argument_;
  Prefix prefix_;
  int kind_ = -1;
  std::vector<Entry> stack_, temporaries_;
  std::vector<llvm::Value *> slots_, forwards_;
  llvm::SmallDenseMap<int, llvm::Value *> slotOf_;  // by symbol
  std::optional<Entry> returnSlot_;
  std::vector<Label> labels_;
  std::vector<int> open_, placed_;
  std::vector<std::pair<int, int>> edges_;
  std::vector<OpenSwitch> switches_;
  bool terminated_ = false, blockHasBody_ = false, finished_ = false;
};

}  // namespace codegen_ll
