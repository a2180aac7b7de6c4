// The values of the interpreter. A vector, array or struct is a run of scalars, called its lanes.
#pragma once

#include <llvm/ADT/APFloat.h>
#include <llvm/IR/Type.h>

#include <vector>

namespace codegen_ll::execution {

using Bits = unsigned __int128;
constexpr unsigned MostBits = 128;

// The number of the generated value that a scalar was computed from, or 0. It tells which value to
// change so that a comparison comes out another way, and which parameter a pointer is based on.
using Origin = uint16_t;

struct Scalar {
  Bits bits = 0;
  Bits unset = 0;  // The bits that come from uninitialised memory or `undef`. They are 0 in `bits`.
  bool poison = false;
  Origin origin = 0;

  bool defined() const { return !poison && !unset; }
};

struct Lane {
  llvm::Type *type;
  uint32_t offset;  // in bytes, from the start of the whole value in memory
  uint8_t width;    // in bits

  unsigned bytes() const { return (width + 7) / 8; }
  bool isPointer() const { return type->isPointerTy(); }
  bool isReal() const { return type->isFloatingPointTy(); }
};
using Shape = std::vector<Lane>;

// Thrown to end a run early.
struct Stop {
  enum Kind { Undefined, TooLong, Unsupported, Exited, Differs } kind;
  const char *reason = "needs what the interpreter does not support";  // follows "the candidate"
  Origin culprit = 0;  // a generated value that, if changed, may let the run go on
};

// Bounds the time of a run. A unit is about the work of one instruction.
struct Fuel {
  uint64_t left = 0;

  void spend(uint64_t units) {
    if (units > left) throw Stop{Stop::TooLong, "does not end"};
    left -= units;
  }
};

inline Bits maskOf(unsigned width) { return ~Bits(0) >> (MostBits - width); }
inline __int128 asSigned(Bits bits, unsigned width) {
  return __int128(bits << (MostBits - width)) >> (MostBits - width);
}

inline llvm::APInt toAPInt(Bits bits, unsigned width) {
  return llvm::APInt(width, {uint64_t(bits), uint64_t(bits >> 64)});
}
inline Bits toBits(const llvm::APInt &value) {
  const uint64_t *words = value.getRawData();
  return value.getNumWords() > 1 ? Bits(words[1]) << 64 | words[0] : words[0];
}
inline llvm::APFloat toAPFloat(Bits bits, const Lane &lane) {
  return llvm::APFloat(lane.type->getFltSemantics(), toAPInt(bits, lane.width));
}
// LLVM promises nothing of the bits of a computed NaN, so all are made alike.
inline Bits toBits(const llvm::APFloat &real) {
  return toBits(
      (real.isNaN() ? llvm::APFloat::getNaN(real.getSemantics()) : real).bitcastToAPInt());
}
inline llvm::APFloat converted(llvm::APFloat real, const llvm::fltSemantics &semantics) {
  bool losesInfo;
  real.convert(semantics, llvm::APFloat::rmNearestTiesToEven, &losesInfo);
  return real;
}

// A hash that is the same in every process, so that verdicts are too.
inline uint64_t mix(uint64_t first, uint64_t second) {
  Bits product = Bits(first ^ 0x9e3779b97f4a7c15) * (second ^ 0xd1b54a32d192ed03);
  uint64_t folded = (uint64_t(product) ^ uint64_t(product >> 64)) * 0xaef17502108ef2d9;
  return folded ^ folded >> 32;
}

// An address is a 27-bit object number and a 37-bit offset. An object starts near the middle of its
// range, so that any 32-bit index stays within it. The number also tells the object's kind.
namespace address {

constexpr unsigned OffsetBits = 37;
constexpr uint64_t Middle = 1ull << (OffsetBits - 1), NullPage = 1 << 16;
constexpr uint32_t FirstShown = 0x110000,  // locals, numbered alike in both runs
    FirstLocal = 0x510000,                 // locals, in the order of their allocas
    FirstFresh = 0x910000,                 // memory that no other pointer aliases, as from malloc
    FirstGlobal = 0x1000000, FirstGenerated = 0x2000000, End = 0x4000000;

inline uint32_t objectOf(uint64_t address) { return address >> OffsetBits; }
inline uint64_t startOf(uint32_t object) { return (uint64_t(object) << OffsetBits) + Middle; }
inline int64_t offsetOf(uint64_t address) { return address - startOf(objectOf(address)); }
inline bool within(uint64_t address, uint32_t first, uint32_t end) {
  return objectOf(address) - first < end - first;
}
inline bool isLocal(uint64_t address) { return within(address, FirstLocal, FirstFresh); }
// A call cannot reach a private object until its address has escaped.
inline bool isPrivate(uint64_t address) { return within(address, FirstLocal, FirstGlobal); }
inline bool isGlobal(uint64_t address) { return within(address, FirstGlobal, FirstGenerated); }

}  // namespace address
}  // namespace codegen_ll::execution
