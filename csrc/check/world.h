// The generated surroundings that a function runs in: arguments, memory and results of calls.
// Every address is valid, and holds whatever is first looked for there. None of it is real memory.
#pragma once

#include <llvm/IR/Constants.h>
#include <llvm/IR/DataLayout.h>

#include <map>
#include <vector>

namespace codegen_ll {

// Ends a run that does what C or LLVM leave undefined, or that cannot be followed.
struct Stop {
  enum Kind { Undefined, TooLong, Unsupported, Exited } kind;
};

// A byte, or one of these.
using Cell = int16_t;
constexpr Cell Unset = -1, Anything = -2;
using Cells = llvm::SmallVector<Cell, 16>;

uint64_t mix(uint64_t first, uint64_t second);
uint64_t objectAddress(uint64_t key);

// One generated input. The reference runs first, and the candidate finds the same memory.
class World {
 public:
  World(uint64_t seed, llvm::ArrayRef<int64_t> constants)
      : seed_(mix(seed, 1)), constants_(constants) {}

  // The bytes of a scalar of this type, the same for the same key.
  llvm::APInt generate(llvm::Type *type, unsigned bits, uint64_t key, bool isFlag = false) const;

  llvm::DenseMap<uint64_t, uint8_t> initial;

 private:
  uint64_t seed_;
  llvm::ArrayRef<int64_t>
      constants_;  // those of the reference, so that its tests come out both ways
};

// What one run has written.
class Memory {
 public:
  explicit Memory(World &world) : world_(world) {}

  uint64_t addLocal(uint64_t size);
  // Returns whether it is new. A size of 0 is not known.
  bool addGlobal(uint64_t address, uint64_t size);
  void seal(uint64_t address) { objects_[address >> 32].constant = true; }
  bool isLocal(uint64_t address) const;
  bool isConstant(uint64_t address) const;

  Cells read(uint64_t address, uint64_t size, llvm::Type *as = nullptr, bool isFlag = false);
  void write(uint64_t address, llvm::ArrayRef<Cell> cells);
  void beginLifetime(uint64_t address);
  // A call may have filled a local: its unset bytes, or all of them.
  void letCallFill(uint64_t address, uint64_t call, bool overwrite);
  void forget(uint64_t address);

  // These show an address within a local by its offset alone, as slots move between builds.
  uint64_t comparable(uint64_t address) const;
  Cells localContents(uint64_t address) const;
  Cells finalWord(uint64_t address);
  std::vector<uint64_t> writtenWords() const;

 private:
  struct Object {
    uint64_t size = 0, filledBy = 0;
    bool constant = false, hasLifetime = false;
  };
  void check(uint64_t address, uint64_t size);
  void hideLocalAddresses(Cells &cells) const;

  World &world_;
  std::map<uint64_t, Cell> written_;
  llvm::DenseMap<uint32_t, Object> objects_;
  uint32_t locals_ = 0;
  uint64_t touched_ = 0;
};

}  // namespace codegen_ll
