// A function decoded for the interpreter: its values are slots in a frame, and its instructions
// have their flags, offsets and hints at hand. It is decoded once and run on every input.
#pragma once

#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/Instructions.h>

#include <map>

#include "check/arithmetic.h"
#include "check/coverage.h"
#include "check/memory.h"

namespace codegen_ll::execution {

// What attributes or metadata say of a value.
struct Promise {
  explicit Promise(llvm::AttributeSet attributes);
  explicit Promise(const llvm::LoadInst &load);
  bool empty() const;

  bool noundef = false, nonnull = false;
  uint64_t alignment = 1, dereferenceable = 0, dereferenceableOrNull = 0;
  std::optional<llvm::ConstantRange> range;
  llvm::FPClassTest excluded = llvm::fcNone;
};

// The slots of a value.
struct Operand {
  uint32_t slot = 0;
  const Shape *shape = nullptr;

  size_t size() const { return shape->size(); }
  const Lane &lane() const { return shape->front(); }
};

struct Edge {
  uint32_t target;  // the number of a step
  Goal goal;
  const llvm::BasicBlock *from, *to;
  std::vector<std::pair<uint32_t, uint32_t>> moves = {};  // of the phis: to a slot, from a slot
};

struct Step {
  // Besides LLVM's opcodes. The first three stand for the accesses of a local that is only loaded
  // and stored whole, which is kept in a slot.
  enum Opcode : unsigned { Get = llvm::Instruction::OtherOpsEnd, Set, Clear, Unsupported };
  // A variable index of a getelementptr. `bound` is the length of its array, or 0.
  struct Index {
    Operand operand;
    uint64_t stride, bound;
  };

  unsigned opcode;
  const llvm::Instruction *source;
  Operand result = {};
  llvm::SmallVector<Operand, 3> operands = {};
  Flags flags = {};
  Goal goals = 0;       // of an icmp: less, equal and greater
  uint64_t amount = 0;  // a constant offset or lane, or the size of an alloca's element
  uint64_t alignment = 1;
  AccessType type = {};
  bool isFlag = false;            // It loads a `_Bool`.
  bool leavesArray = false;       // A constant index is outside its array.
  bool scoped = false;            // The alloca has lifetime markers.
  const Shape *copied = nullptr;  // of a memcpy, where the type of one side is known
  llvm::SmallVector<Index, 0> indices = {};
  llvm::SmallVector<uint32_t, 2> edges = {};
  std::vector<std::pair<Bits, uint32_t>> cases = {};  // sorted; the default is the first edge
  // By the number of the argument; -1 is the result.
  std::vector<std::pair<int, Promise>> promises = {};
};

struct Code {
  // Throws Stop if the function is too large. What cannot be run stops only a run that reaches it.
  Code(const llvm::Function &function, bool isReference, Symbols &symbols, Coverage &coverage);

  const llvm::Function &function;
  std::vector<Step> steps;
  std::vector<Edge> edges;
  std::vector<Operand> parameters;
  std::vector<Promise> parameterPromises;
  Promise resultPromise;
  std::vector<Scalar> constants;    // a frame in which only the constants are set
  std::vector<uint32_t> weakSlots;  // those that hold the address of a weak declaration
};

}  // namespace codegen_ll::execution
