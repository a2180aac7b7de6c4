#include "check/world.h"

#include <llvm/Support/xxhash.h>

namespace codegen_ll {
using namespace llvm;
namespace {

// An address is an object's number, then an offset from the middle of its 4 GB.
constexpr uint64_t Middle = 1ull << 31, FirstLocal = 0x7f000000, NullPage = 1 << 16;
constexpr uint64_t MostBytesTouched = 1 << 18, MostBytesShown = 256;

uint64_t startOf(uint64_t address) { return (address >> 32 << 32) + Middle; }

}  // namespace

uint64_t mix(uint64_t first, uint64_t second) {
  uint64_t both[] = {first, second};
  return xxh3_64bits(ArrayRef(reinterpret_cast<const uint8_t *>(both), sizeof both));
}

uint64_t objectAddress(uint64_t key) { return ((key % (1 << 29) + (1 << 29)) << 32) + Middle; }

APInt World::generate(Type *type, unsigned bits, uint64_t key, bool isFlag) const {
  uint64_t luck = mix(seed_, key), pick = luck >> 16;
  // Some worlds are full of zeros and nulls, and some have next to none.
  constexpr unsigned ZerosIn64[] = {1, 6, 16, 32};
  bool zero = luck % 64 < ZerosIn64[(seed_ >> (type && type->isPointerTy() ? 8 : 0)) % 4];
  if (isFlag || bits == 1) return APInt(bits, pick % 2);
  if (type && type->isPointerTy()) return APInt(bits, zero && luck & 64 ? 0 : objectAddress(pick));
  if (zero) return APInt(bits, 0);
  int64_t value = pick % 8 + 1;
  switch ((luck >> 8) % (seed_ >> 16 & 1 ? 8 : 16)) {
    case 0: value = -value; break;
    case 1: value = bits <= 16 ? pick : pick % 200; break;
    case 2: value = seed_ >> 17 & 1 ? int64_t(mix(pick, 0)) >> (pick % 40) : value; break;
    case 3:
    case 4:
    case 5:
      if (!constants_.empty())
        value = uint64_t(constants_[pick % constants_.size()]) +
                (pick >> 20 & 3 ? 0 : (pick >> 24 & 2) - 1);
  }
  if (!type || !type->isFloatingPointTy()) return APInt(64, value).sextOrTrunc(bits);
  APFloat real(value % 100000 * (pick >> 30 & 1 ? 1.0 : 0.375));
  bool losesInfo;
  real.convert(type->getFltSemantics(), APFloat::rmNearestTiesToEven, &losesInfo);
  return real.bitcastToAPInt().zextOrTrunc(bits);
}

uint64_t Memory::addLocal(uint64_t size) {
  if (size >= Middle) throw Stop{Stop::Undefined};
  objects_[FirstLocal + locals_].size = std::max<uint64_t>(size, 1);
  return ((FirstLocal + locals_++) << 32) + Middle;
}

bool Memory::addGlobal(uint64_t address, uint64_t size) {
  return objects_.try_emplace(address >> 32, Object{size}).second;
}

bool Memory::isLocal(uint64_t address) const { return (address >> 32) - FirstLocal < locals_; }

bool Memory::isConstant(uint64_t address) const {
  return address >> 63 == 0 && objects_.lookup(address >> 32).constant;
}

void Memory::check(uint64_t address, uint64_t size) {
  if (size > MostBytesTouched || (touched_ += size) > MostBytesTouched) throw Stop{Stop::TooLong};
  if (address < NullPage || address >> 63) throw Stop{Stop::Undefined};
  uint64_t limit = objects_.lookup(address >> 32).size, offset = address - startOf(address);
  if (limit && (offset > limit || offset + size > limit)) throw Stop{Stop::Undefined};
}

Cells Memory::read(uint64_t address, uint64_t size, Type *as, bool isFlag) {
  check(address, size);
  uint64_t filledBy = objects_.lookup(address >> 32).filledBy;
  uint64_t key =
      isLocal(address) ? objectAddress(filledBy) + (address - startOf(address)) : address;
  Cells cells;
  for (uint64_t index = 0; index < size; index++) {
    if (auto found = written_.find(address + index); found != written_.end()) {
      cells.push_back(found->second);
    } else if (isLocal(address) && !filledBy) {
      cells.push_back(Unset);
    } else {
      // Bytes of no known type are made a word at a time, as small numbers.
      uint64_t within = as ? index : (key + index) % 4;
      auto [known, isNew] = world_.initial.try_emplace(key + index);
      if (isNew)
        known->second = world_.generate(as, as ? 8 * size : 32, key + index - within, isFlag)
                            .extractBitsAsZExtValue(8, 8 * within);
      cells.push_back(known->second);
    }
  }
  return cells;
}

void Memory::write(uint64_t address, ArrayRef<Cell> cells) {
  check(address, cells.size());
  if (isConstant(address)) throw Stop{Stop::Undefined};
  for (Cell cell : cells) written_[address++] = cell;
}

void Memory::forget(uint64_t address) {
  written_.erase(written_.lower_bound(address >> 32 << 32),
                 written_.upper_bound(address | UINT32_MAX));
}

void Memory::beginLifetime(uint64_t address) {
  if (!isLocal(address)) return;
  forget(address);
  Object &local = objects_[address >> 32];
  local.filledBy = 0;
  local.hasLifetime = true;
}

void Memory::letCallFill(uint64_t address, uint64_t call, bool overwrite) {
  if (!isLocal(address)) return;
  if (overwrite) forget(address);
  objects_[address >> 32].filledBy = mix(call, address - startOf(address)) | 1;
}

uint64_t Memory::comparable(uint64_t address) const {
  return isLocal(address) ? FirstLocal << 32 | uint32_t(address) : address;
}

void Memory::hideLocalAddresses(Cells &cells) const {
  for (size_t start = 0; start + 8 <= cells.size(); start += 8) {
    uint64_t word = 0;
    for (size_t index = 8; index--;) word = word << 8 | uint8_t(cells[start + index]);
    for (size_t index = 0; index < 8 && isLocal(word); index++)
      cells[start + index] = uint8_t(comparable(word) >> 8 * index);
  }
}

Cells Memory::localContents(uint64_t address) const {
  Object local = objects_.lookup(address >> 32);
  // Where a slot's lifetime has begun again, the other build may still hold its last contents.
  Cells cells(MostBytesShown, local.hasLifetime ? Anything : Unset);
  for (auto cell = written_.lower_bound(address);
       cell != written_.end() && cell->first - address < cells.size(); ++cell)
    cells[cell->first - address] = cell->second;
  hideLocalAddresses(cells);
  return cells;
}

Cells Memory::finalWord(uint64_t address) {
  Cells cells;
  for (uint64_t at = address; at < address + 8; at++) {
    auto found = written_.find(at);
    cells.push_back(found != written_.end()
                        ? found->second
                        : world_.initial.try_emplace(at, mix(at, 0)).first->second);
  }
  hideLocalAddresses(cells);
  return cells;
}

std::vector<uint64_t> Memory::writtenWords() const {
  std::vector<uint64_t> words;
  for (auto [address, cell] : written_)
    if (!isLocal(address) && !isConstant(address) &&
        (words.empty() || words.back() != (address & ~7ull)))
      words.push_back(address & ~7ull);
  return words;
}

}  // namespace codegen_ll
