// The memory of one run. Every address outside a known object is valid, and holds what the world
// generates for it. None of it is real memory.
//
// A call may change all memory that has escaped. So each object has a version, the number of the
// last event that changed it, and only the writes made since then are stored.
#pragma once

#include "check/symbols.h"

namespace codegen_ll::execution {

// The type that an access is made at, for C's rule that pointers to different types do not alias.
struct AccessType {
  uint16_t scalar = 0;  // 0 for a character type or a copy, which may alias anything
  uint16_t member = 0;  // 0 unless it is a member of a struct
};

// 16 bytes, and which were written. A location is an address with its object's start at `Middle`.
struct Line {
  static constexpr unsigned Size = 16;
  uint64_t location;
  uint32_t version = 0;
  uint16_t written = 0;
  std::array<Cell, Size> cells = {};
};

struct Object {
  uint64_t start = 0;
  uint64_t size = 0;     // 0 if it is not known
  uint32_t shownAs = 0;  // its number in both runs; a local gets one when it is first seen
  uint32_t version = 0;  // 0 for memory that nothing has initialised
  uint32_t neededAlignment = 1;
  uint32_t lastView = 0;
  uint8_t lives = 0;  // how often its lifetime has begun, up to 2
  bool scoped = false, alive = true, escaped = false;
  Global *global = nullptr;
  llvm::SmallVector<uint32_t, 2> lines = {};
};

// A local as a call finds it.
struct SeenLocal {
  uint32_t shownAs, version;
  uint64_t size, alignment, neededAlignment;
  bool scoped, alive, reborn;
};

// The memory that events can see, with locals under the numbers that they are shown as.
struct Views {
  std::vector<Line> lines;
  std::vector<SeenLocal> locals;
};

class Memory {
 public:
  Memory(Symbols &symbols, World &world, Fuel &fuel)
      : symbols_(symbols), world_(world), fuel_(fuel) {}
  void reset();

  // A scoped local is dead until its lifetime begins.
  uint64_t addLocal(uint64_t size, uint64_t alignment, uint64_t neededAlignment, bool scoped);
  uint64_t addFresh(uint32_t number, uint64_t size, uint32_t version);
  uint32_t localCount() const { return locals_; }
  void setAlive(uint64_t address, bool alive);
  void endLocals(uint32_t first);
  Object &objectAt(uint64_t address);
  // Whether a pointer is within its object or just past it, as far as the size is known.
  bool inBounds(uint64_t address, uint64_t size = 0);

  // These throw Stop for an access that is undefined.
  Scalar load(const Scalar &pointer, const Lane &lane, Constraint constraint = Constraint::None);
  void store(const Scalar &pointer, const Lane &lane, const Scalar &value);
  void copy(const Scalar &to, const Scalar &from, uint64_t size);
  void fill(const Scalar &to, const Scalar &byte, uint64_t size);
  void offerText(uint64_t address);
  // Whether the bytes have been accessed at a type that cannot alias this one, once by a write.
  bool conflicts(uint64_t address, uint64_t size, AccessType type, bool writes);

  // The address with a local's number replaced by `shownAs`, so that the two runs can be compared.
  uint64_t shown(uint64_t address);
  void escape(uint64_t address);
  bool hasEscapedLocal(uint32_t first) const;
  // Adds to `views` the objects that `pointers` point to and, if `all`, what has escaped.
  void view(llvm::ArrayRef<uint64_t> pointers, bool all, Views &views);
  void change(uint64_t address, uint32_t version);
  void changeEscaped(uint32_t version);
  // A hash of the contents of an object, or of all that has escaped.
  uint64_t digest(uint64_t address);
  uint64_t digestOfEscaped();

 private:
  struct Accesses {
    std::array<AccessType, Line::Size> read = {}, written = {};
  };
  Object &checked(const Scalar &pointer, uint64_t offset, uint64_t size, bool writes);
  void read(Object &object, uint64_t address, const Lane &lane, Constraint constraint, Cell *cells);
  void write(Object &object, uint64_t address, llvm::ArrayRef<Cell> cells);
  void forget(Object &object);
  void copyLines(Object &object, std::vector<Line> &lines);
  Object &add(uint32_t number, Object object);
  uint32_t versionOf(const Object &object) const;
  uint64_t digest(Object &object);

  Symbols &symbols_;
  World &world_;
  Fuel &fuel_;
  std::deque<Object> objects_;  // Only the first `objectCount_` are in use; references stay valid.
  uint32_t objectCount_ = 0, locals_ = 0, shownLocals_ = 0, version_ = 1, views_ = 0;
  llvm::DenseMap<uint32_t, Object *> numbered_;
  std::vector<Object *> written_, escaped_;
  std::vector<Line> lines_;
  llvm::DenseMap<uint64_t, uint32_t> lineAt_;
  llvm::DenseMap<uint64_t, Accesses> accesses_;
  std::vector<Cell> buffer_;
};

}  // namespace codegen_ll::execution
