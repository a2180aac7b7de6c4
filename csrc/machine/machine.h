// The stack machine that turns the model's operations into LLVM IR. It sees a Scope and nothing
// else.
//
// Without an output function it makes a dry run: it builds nothing, and only tracks types and
// labels. A dry-run machine is cheap to copy, so the beam search keeps one for each hypothesis and
// asks it which words would make invalid IR.
#pragma once

#include <llvm/ADT/APSInt.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include <bitset>
#include <optional>
#include <stdexcept>

#include "machine/ops.h"
#include "machine/scope.h"

namespace codegen_ll {

struct InvalidProgram : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// How an entry of the stack was made.
namespace Origin {
enum : uint16_t {
  Unknown,
  Signed,  // an integer that has a declared type
  Unsigned,
  TrueExit,  // the exit of a condition that still waits for its block
  FalseExit,
  FirstOpcode,  // two for each of LLVM's opcodes: without and with `nsw`
  Count = FirstOpcode + 2 * llvm::Instruction::OtherOpsEnd
};
}

// What the model is told of the machine after each word. It follows from the words alone.
struct MachineState {
  uint16_t top;              // the class of the top entry: its type or kind, and if it is constant
  uint16_t topPointee;       // the type that it points at
  uint16_t second;           // the class of the entry below
  uint16_t awaitedArgument;  // the type of the parameter that the top entry would be passed as
  uint16_t newestLabel, secondLabel;  // the kinds of the two newest open labels
  uint16_t blockEnded;
  uint16_t stackDepth, openLabels;
  uint16_t openExits, phiEdges, valueFacts;  // see `openExits`, `phiFacts` and `valueFacts`
  uint16_t topOrigin, secondOrigin;
  uint16_t topAccess, labelBraces, labelFacts, rewriteFacts;  // see the methods of these names
  uint16_t cleanupFacts;                                      // likewise
};

// Clang tests a larger range of `case` values with a comparison.
constexpr unsigned MostCasesInRange = 64;

// The types that have an operation of their own, in the order of those operations.
std::array<llvm::Type *, Op::IntType - Op::Void> simpleTypes(llvm::LLVMContext &context);
llvm::APInt bitFieldPart(const BitField &bits, BitsPart part, const llvm::APInt &value);
// What `minus`, `next`, `previous`, `log2` or `not` makes of an integer, or `minus` of a real.
Literal derived(const Literal &literal, Op op);
// What `whole` makes of a real: its value without the fraction.
std::optional<Literal> wholePart(const Literal &literal);
// What `type.abi` gives: the registers of the first record in the symbol's type; null if none.
llvm::Type *registerTypeOf(const Symbol &symbol);
// What `size.stack` gives: the bytes that an argument of this type takes on the stack.
inline uint64_t stackBytes(llvm::Type *type, const llvm::DataLayout &layout) {
  return llvm::alignTo(layout.getTypeAllocSize(type).getFixedValue(), 8);
}
// What `stride` steps over, from an address that points at `target`.
inline const Declared *elementOf(const Declared *target) {
  return target && target->type->isArrayTy() ? target->inner : target;
}

class Machine {
 public:
  struct Entry {
    enum Kind { Value, Number, Type, Label, Mark, Callee, Edge, Hole, Condition } kind;
    llvm::Value *value = nullptr;
    const Declared *target = nullptr;  // what a value points at; for a type, the type itself
    bool constant = false;
    Literal literal;  // of a Number
    uint16_t origin = Origin::Unknown;

    // Of a Value:
    int id = -1;                        // tells apart the values that are not constants
    int madeIn = 0;                     // the label of the block that makes it
    llvm::Intrinsic::ID intrinsic = 0;  // an intrinsic can be called, and not otherwise used
    int64_t pendingOffset = 0;          // the bytes that `advance` has yet to add to an address
    bool fillable = false;              // made by `data`, so `fill` may give it contents
    unsigned align = 0;                 // of an address within a record; 0 for its type's own
    bool inVolatile = false;            // whether the address is within a volatile record
    int inRegister = -1;                // the register that it stands for, in place of an address
    int readFrom = -1, readAfter = 0;   // the register that `get` read, after so many assignments

    // Of a Label:
    int label = -1, falseLabel = -1;  // a Condition has both
    int phisFed = 0, fedIn = 0;  // how many of its block's phis have a value, and from which block

    int variable = -1;               // of the Mark that `phi.of` pushes
    int edgeFrom = -1, edgeTo = -1;  // of an Edge
  };
  // Names a value or an edge by its token. `rank` picks among those of one token; the newest is 0.
  struct Name {
    int position;
    unsigned rank;
  };

  explicit Machine(const Scope &scope, llvm::Function *output = nullptr);

  // Both throw InvalidProgram, and leave the machine unfit for use.
  void run(Op op, int position);
  void run(const Word &word);

  bool finished() const { return finished_; }
  bool betweenInstructions() const { return argument_.empty() && prefix_.empty() && kind_ < 0; }
  MachineState state() const;
  // A measure that falls with each operation of the shortest sequence that ends the function. The
  // search steers a hypothesis to an end by allowing only words that lower it.
  size_t distanceToEnd() const;
  const std::vector<Entry> &stack() const { return stack_; }
  // The type that `op` works on where none is spelled before it; null if the operands give none.
  const Declared *impliedType(Op op) const;
  const Declared *returnSlotType() const;
  int labelPlacedAt(unsigned kind, int position) const;
  int newestId() const { return ids_ - 1; }
  unsigned rankOfLabel(int label) const;
  // These lookups consider only the definitions that dominate the current block or, if an edge is
  // on top of the stack, the block that the edge comes from.
  std::optional<Entry> valueOfVariable(int variable) const;
  std::optional<Name> nameOfValue(int id) const;
  unsigned rankAmongSame(int id) const;
  std::optional<unsigned> rankOfLive(int id) const;
  int ownVariable() const;
  std::optional<Name> nameOfEdge(int from) const;
  // The label that `break` or `continue` would push, or -1.
  int exitLabel(Op op) const;
  int currentLabel() const { return placed_.back(); }
  int newestOpenLabel() const { return open_.back(); }
  // What `type.call` gives: the type of a call without a prototype, made of its arguments' types.
  llvm::FunctionType *callType() const;
  // Whether the edges so far bring different values of the register just read to one block.
  bool hasDisagreement() const { return disagreement_ >= 0; }
  int lastRegister() const { return lastRegister_; }
  // The heads of the open loops that both set the last register and read its value from before the
  // loop, and have no phi for it. The innermost comes first.
  llvm::SmallVector<int, 2> loopsUsingRegister() const;
  // Whether the newest instruction is of a kind that an earlier one can stand for.
  bool mayRepeat() const { return madeValue_ && (*definitions_)[here().newest].operation; }
  // Blocks of labelled statements, by symbol.
  std::vector<std::pair<int, llvm::BasicBlock *>> labelledBlocks() const;

 private:
  struct Label {
    unsigned kind;
    llvm::BasicBlock *block;
    int symbol = -1, position = -1;  // the position is set once the block is placed
    int dominator = 0, depth = 0;
    bool reached = true;  // whether an edge led here when it was placed
    int newest = -1;      // the last definition that dominates its end
    uint64_t live = 0;    // a bit for each of `lives_`
    int order = -1;       // its index in `placed_`
    int epoch = 0;        // at its end; a write to memory or a join begins a new one
    int braces = 0;       // around the token that opened it
    bool used = false;    // whether a jump leads to it
    bool gone = false;    // discarded, or united with another
  };
  struct Edge {
    int from, to, position;
  };
  // An instruction's result, or the binding of a value to a variable. `earlier` links each to the
  // definition before it, so the chain from a block's `newest` has all that dominate the block.
  struct Definition {
    Entry entry;
    int position, variable = -1;
    size_t operation = 0;  // equal for instructions that do the same to the same operands
    int earlier = -1;
    int epoch = 0;
    Entry firstOperand{Entry::Hole};
  };
  struct Register {
    llvm::Type *type;
    llvm::Value *slot;  // holds the value in the output, until `resolveRegisters`
  };
  // A `set`, or a phi that the model has asked for.
  struct Assignment {
    int variable, block;
    bool isPhi = true;
    int id = -1;                                   // of the value that was set
    const llvm::Value *fixed = nullptr;            // that value, if it is a constant or an argument
    int madeIn = 0, readFrom = -1, readAfter = 0;  // as in its Entry
  };
  // A place at which a register's value is needed: the end of a block, as far as it is written.
  struct Need {
    int variable, block;
  };
  enum class Effect { None, Reads, Writes };
  struct PlacedPhi {
    int label, variable;
    llvm::Type *type;
    llvm::PHINode *instruction;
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
  llvm::Value *valueOf(const Entry &entry, llvm::Type *type = nullptr, int usedIn = -1) const;
  llvm::Value *popValue(llvm::Type *type = nullptr) { return valueOf(pop(), type); }
  llvm::Value *popPointer();
  void push(llvm::Value *value, const Declared *target = nullptr, bool constant = false);
  llvm::Value *place(llvm::Instruction *instruction);
  void emit(llvm::Instruction *instruction, const Declared *target = nullptr);

  // machine_state.cpp
  uint16_t originOf(const llvm::Instruction &instruction) const;
  void noteDeclaredType(const Declared *type);
  void notePartOf(const Entry &whole, uint64_t offset);
  uint16_t topAccess() const;
  uint16_t labelBraces() const;
  uint16_t labelFacts() const;
  uint16_t cleanupFacts() const;
  uint16_t rewriteFacts() const;

  // machine_types.cpp
  void runType(Op op);
  void runView(Op op);

  // machine_operands.cpp
  void runOperand(Op op);
  void pushSymbol();
  void pushNumber(llvm::APInt value);
  void pushAggregate();
  void pushAssembly();
  llvm::StringRef popText();
  void pushText(const llvm::Twine &text);
  void pushData(llvm::Constant *contents);
  Entry newSlot(const Declared *type, const llvm::Twine &name, size_t later, bool counted = true);

  // machine_values.cpp
  void runName(Op op);
  void runLifetime(Op op);
  void define(Definition definition);
  size_t operationOf(const llvm::Instruction &instruction) const;
  template <class Test>
  const Definition *findDefinition(Test test, size_t reach = SIZE_MAX) const;
  const Definition *findSame(llvm::function_ref<bool(const Definition &)> test,
                             size_t reach = SIZE_MAX) const;
  uint16_t valueFacts() const;

  // machine_rewrites.cpp
  bool rewrites() const { return scope_->level == Level::SSA; }
  void runRewrite(Op op);
  Entry retract();
  void replaceNewest(Entry value);
  Effect effectOf(const llvm::Instruction &instruction) const;
  Effect effectOfCalling(const Entry &callee) const;
  size_t accessDigest(const Entry &address, llvm::Type *type) const;
  const Definition *findRecent(size_t operation, bool inThisEpoch) const;
  void noteInstruction(llvm::Instruction &instruction, size_t operation);
  void noteStore(const Entry &address, Entry stored, llvm::Value *value);

  // machine_registers.cpp
  void runRegister(Op op);
  void addPhi(int variable, int block);
  void needPhiValues(int head);
  void findDisagreement();
  int disagreementFor(const Need &need);
  void noteReadFromBefore(int variable, llvm::function_ref<bool(int)> passes);
  int sourceOf(int assignment) const;
  std::vector<llvm::SmallVector<int, 2>> predecessors() const;
  void resolveRegisters();

  // machine_conditions.cpp
  void runCondition(Op op);
  void unite(int kept, int other);

  // machine_phis.cpp
  void runPhi(Op op);
  void runPhiList();
  void runFeed();
  void emitPhi(llvm::Type *type,
               llvm::ArrayRef<std::pair<llvm::Value *, llvm::BasicBlock *>> incoming,
               const Declared *target, int variable);
  std::vector<Edge> unlistedEdges() const;
  const PlacedPhi *awaitingPhi(const Entry &label) const;
  uint16_t phiFacts() const;
  void dropHoles();
  bool blockHasPhis() const { return !phis_.empty() && phis_.back().label == placed_.back(); }

  // machine_instructions.cpp
  void runMemory(Op op);
  void runAddress(Op op);
  void runOffset(Op op);
  void runValue(Op op);
  void runBinary(llvm::Instruction::BinaryOps opcode);
  void runCast(llvm::Instruction::CastOps opcode);
  void runCompare(llvm::CmpInst::Predicate predicate);
  void runCall(Op op);
  void checkIntrinsic(llvm::Intrinsic::ID intrinsic, llvm::ArrayRef<Entry> given) const;
  void checkAtomic(llvm::Type *type, llvm::AtomicOrdering ordering,
                   llvm::AtomicOrdering barred) const;
  llvm::Align alignment(llvm::Type *type);
  llvm::SyncScope::ID syncScope();

  // machine_control.cpp
  void runControl(Op op);
  void runLabel(Op op);
  void runExit(Op op);
  void runSwitch(Op op);
  void beginBlock(int label, bool isLoop = false);
  int popLabel();
  void requireUnplaced(int label) const;
  bool isPlaced(int label) const { return labels_[label].position >= 0; }
  void findDominator();
  bool dominates(int above, int below) const;
  Label &here() { return labels_[placed_.back()]; }
  const Label &here() const { return labels_[placed_.back()]; }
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
  std::vector<Entry> stack_, temporaries_, lives_;
  std::vector<llvm::Value *> slots_;
  llvm::SmallDenseMap<int, llvm::Value *> slotOf_;  // by symbol
  std::optional<Entry> returnSlot_;
  int savedStacks_ = 0;  // calls of llvm.stacksave, less those of llvm.stackrestore
  std::vector<Label> labels_;
  std::vector<int> open_, placed_;  // the head of a loop is in both, until it is discarded
  int lastInLayout_ = 0, lastBefore_ = 0;
  std::vector<Edge> edges_;  // into the current block and the open ones
  std::vector<PlacedPhi> phis_;
  // Copies of a machine share this table. That is safe because they only ever append to it.
  std::shared_ptr<std::deque<Definition>> definitions_ = std::make_shared<std::deque<Definition>>();
  int ids_ = 0;
  size_t operands_ = 0;  // a digest of what the operation has popped
  bool madeValue_ = false, followsValue_ = false;
  std::vector<OpenSwitch> switches_;
  bool terminated_ = false, blockHasBody_ = false, finished_ = false;

  // At -Ossa:
  Entry lastPopped_{Entry::Hole};
  Effect callEffect_ = Effect::Writes;
  int epochs_ = 0;
  bool repeats_ = false;
  llvm::Constant *folded_ =
      nullptr;  // the newest instruction's value, if its operands are constant
  std::vector<Register> registers_;
  llvm::SmallDenseMap<int, int> registerOf_;  // by symbol
  std::vector<Assignment> assignments_;
  std::vector<Edge> pastEdges_;  // those that have left `edges_`
  std::vector<Need> needs_;
  std::vector<Need> readsFromBefore_;  // a register, and the head of an open loop that reads it
  int lastRegister_ = -1, disagreement_ = -1;
  bool loopsChanged_ = false;  // whether the last access bears on `loopsUsingRegister`
};

}  // namespace codegen_ll
