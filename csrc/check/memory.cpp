#include "check/memory.h"

namespace codegen_ll::execution {
using namespace llvm;
namespace {

constexpr uint64_t LargestLocal = 1 << 30, BytesPerStep = 4;

bool isPrivate(const Object &object) { return address::isPrivate(object.start); }

uint64_t locationOf(const Object &object, uint64_t at) {
  return at - address::offsetOf(object.start);
}

uint64_t shownLocation(const Object &object, uint64_t location) {
  return address::startOf(object.shownAs) + address::offsetOf(location);
}

bool mayAlias(AccessType a, AccessType b) {
  return !a.scalar || !b.scalar ||
         (a.scalar == b.scalar && (a.member == b.member || !a.member || !b.member));
}

// A type that aliases only what both do.
AccessType narrower(AccessType a, AccessType b) {
  if (!mayAlias(a, b)) return {UINT16_MAX};
  return !a.scalar || (b.scalar && b.member) ? b : a;
}

}  // namespace

void Memory::reset() {
  objectCount_ = locals_ = shownLocals_ = views_ = 0;
  version_ = 1;
  numbered_.clear();
  written_.clear();
  escaped_.clear();
  lines_.clear();
  lineAt_.clear();
  accesses_.clear();
}

Object &Memory::add(uint32_t number, Object object) {
  if (objectCount_ == objects_.size()) objects_.emplace_back();
  return *(numbered_[number] = &(objects_[objectCount_++] = std::move(object)));
}

uint64_t Memory::addLocal(uint64_t size, uint64_t alignment, uint64_t neededAlignment,
                          bool scoped) {
  if (size > LargestLocal) throw Stop{Stop::Undefined, "overflows the stack"};
  uint32_t number = address::FirstLocal + locals_++;
  // It is aligned as declared and no further, so that a claim of more is seen to be false.
  return add(number, {.start = address::startOf(number) + alignment,
                      .size = std::max<uint64_t>(size, 1),
                      .neededAlignment = uint32_t(neededAlignment),
                      .scoped = scoped,
                      .alive = !scoped})
      .start;
}

uint64_t Memory::addFresh(uint32_t number, uint64_t size, uint32_t version) {
  number += address::FirstFresh;
  return add(number, {address::startOf(number), size, number, version}).start;
}

Object &Memory::objectAt(uint64_t at) {
  uint32_t number = address::objectOf(at);
  if (Object *known = numbered_.lookup(number)) return *known;
  Global *global = symbols_.globalAt(at);
  // A private object that was never added is an integer that happens to look like one.
  return add(number, {.start = global ? global->start : address::startOf(number),
                      .size = global ? global->size : 0,
                      .shownAs = number,
                      .alive = !address::isPrivate(at),
                      .global = global});
}

uint32_t Memory::versionOf(const Object &object) const {
  if (object.global && object.global->isConstant) return 1;
  return isPrivate(object) ? object.version : std::max(object.version, version_);
}

void Memory::forget(Object &object) {
  for (uint32_t line : object.lines) lines_[line].written = 0;
  object.lines.clear();
}

void Memory::setAlive(uint64_t at, bool alive) {
  Object &object = objectAt(at);
  forget(object);
  object.alive = alive;
  object.version = 0;
  if (alive && object.lives < 2) object.lives++;
}

void Memory::endLocals(uint32_t first) {
  fuel_.spend((locals_ - first) / 4);
  for (uint32_t local = first; local < locals_; local++) {
    uint64_t start = address::startOf(address::FirstLocal + local);
    setAlive(start, false);
    objectAt(start).scoped = true;
  }
}

bool Memory::inBounds(uint64_t at, uint64_t size) {
  if (!address::within(at, address::FirstLocal, address::FirstGenerated)) return true;
  const Object &object = objectAt(at);
  uint64_t offset = at - object.start;
  return !object.size || (offset <= object.size && size <= object.size - offset);
}

Object &Memory::checked(const Scalar &pointer, uint64_t offset, uint64_t size, bool writes) {
  auto undefined = [&](const char *reason) {
    return Stop{Stop::Undefined, reason, pointer.origin};
  };
  uint64_t at = pointer.bits + offset;
  if (!pointer.defined()) throw undefined("accesses memory through poison or an unset pointer");
  if (at < address::NullPage || at >> 63) throw undefined("accesses memory at a null pointer");
  Object &object = objectAt(at);
  uint64_t within = at - object.start;
  if (object.size && (within > object.size || size > object.size - within))
    throw undefined("accesses memory outside an object");
  if (!object.alive) throw undefined("accesses an object outside its lifetime");
  if (writes && object.global && object.global->isConstant) throw undefined("writes to a constant");
  return object;
}

void Memory::read(Object &object, uint64_t at, const Lane &lane, Constraint constraint,
                  Cell *cells) {
  unsigned size = lane.bytes(), found = 0;
  if (object.global && object.global->hasContents) {
    std::copy_n(symbols_.contentsOf(*object.global).begin() + (at - object.start), size, cells);
    return;
  }
  uint64_t location = locationOf(object, at);
  Cell own[MostBits / 8];
  const Line *line = nullptr;
  for (unsigned index = 0; index < size && !object.lines.empty(); index++) {
    unsigned within = (location + index) % Line::Size;
    if (!index || !within) {
      auto known = lineAt_.find(location + index - within);
      line = known == lineAt_.end() ? nullptr : &lines_[known->second];
    }
    if (line && line->written >> within & 1) own[index] = line->cells[within], found |= 1 << index;
  }
  if (found + 1 != 1u << size) {
    if (uint32_t version = versionOf(object))
      world_.read(shownLocation(object, location), version, lane, constraint, cells);
    else
      std::fill_n(cells, size, UnsetCell);
  }
  for (unsigned index = 0; found >> index; index++)
    if (found >> index & 1) cells[index] = own[index];
}

void Memory::write(Object &object, uint64_t at, ArrayRef<Cell> cells) {
  for (uint64_t location = locationOf(object, at); !cells.empty();) {
    unsigned within = location % Line::Size;
    size_t count = std::min<size_t>(Line::Size - within, cells.size());
    auto [known, isNew] = lineAt_.try_emplace(location - within, lines_.size());
    if (isNew) lines_.push_back({location - within});
    Line &line = lines_[known->second];
    if (!line.written) {
      if (object.lines.empty() && !isPrivate(object)) written_.push_back(&object);
      object.lines.push_back(known->second);
    }
    line.written |= ((1 << count) - 1) << within;
    std::copy_n(cells.begin(), count, line.cells.begin() + within);
    cells = cells.drop_front(count);
    location += count;
  }
}

Scalar Memory::load(const Scalar &pointer, const Lane &lane, Constraint constraint) {
  Cell cells[MostBits / 8];
  read(checked(pointer, lane.offset, lane.bytes(), false), pointer.bits + lane.offset, lane,
       constraint, cells);
  return fromCells(cells, lane);
}

void Memory::store(const Scalar &pointer, const Lane &lane, const Scalar &value) {
  Cell cells[MostBits / 8];
  toCells(value, lane, cells);
  write(checked(pointer, lane.offset, lane.bytes(), true), pointer.bits + lane.offset,
        {cells, lane.bytes()});
}

void Memory::copy(const Scalar &to, const Scalar &from, uint64_t size) {
  if (!size) return;
  Object &source = checked(from, 0, size, false), &target = checked(to, 0, size, true);
  fuel_.spend(size / 2);
  buffer_.resize(size);
  // Bytes that have no type yet are generated as 32-bit integers.
  const Lane &word = symbols_.integerLane(32), &byte = symbols_.integerLane(8);
  for (uint64_t done = 0; done < size;) {
    const Lane &lane = size - done >= 4 && (from.bits + done) % 4 == 0 ? word : byte;
    read(source, from.bits + done, lane, Constraint::None, &buffer_[done]);
    done += lane.bytes();
  }
  write(target, to.bits, buffer_);
}

void Memory::fill(const Scalar &to, const Scalar &byte, uint64_t size) {
  if (!size) return;
  Object &target = checked(to, 0, size, true);
  fuel_.spend(size / BytesPerStep);
  buffer_.assign(size, {uint8_t(byte.bits), uint8_t(byte.unset), byte.poison});
  write(target, to.bits, buffer_);
}

void Memory::offerText(uint64_t at) {
  Object &object = objectAt(at);
  if (uint32_t version = versionOf(object); version && !object.global)
    world_.offerText(shownLocation(object, locationOf(object, at)), version,
                     symbols_.integerLane(8));
}

bool Memory::conflicts(uint64_t at, uint64_t size, AccessType type, bool writes) {
  Accesses *line = nullptr;
  for (uint64_t end = at + size; at < end; at++) {
    unsigned within = at % Line::Size;
    if (!line || !within) line = &accesses_[at / Line::Size];
    if (!mayAlias(line->written[within], type) || (writes && !mayAlias(line->read[within], type)))
      return true;
    AccessType &known = (writes ? line->written : line->read)[within];
    known = narrower(known, type);
  }
  return false;
}

uint64_t Memory::shown(uint64_t at) {
  if (!address::isLocal(at) || address::objectOf(at) - address::FirstLocal >= locals_) return at;
  Object &local = objectAt(at);
  if (!local.shownAs) local.shownAs = address::FirstShown + shownLocals_++;
  return shownLocation(local, locationOf(local, at));
}

void Memory::escape(uint64_t at) {
  Object *object = address::isPrivate(at) ? numbered_.lookup(address::objectOf(at)) : nullptr;
  if (!object) return;
  shown(at);
  if (!std::exchange(object->escaped, true)) escaped_.push_back(object);
}

bool Memory::hasEscapedLocal(uint32_t first) const {
  return any_of(escaped_, [&](const Object *object) {
    return object->alive &&
           address::within(object->start, address::FirstLocal + first, address::FirstFresh);
  });
}

// Private addresses among the bytes escape, and are replaced by those that they are shown as.
void Memory::copyLines(Object &object, std::vector<Line> &lines) {
  fuel_.spend(1 + object.lines.size());
  size_t first = lines.size();
  for (uint32_t index : object.lines) {
    Line &line = lines.emplace_back(lines_[index]);
    line.location = shownLocation(object, line.location);
    line.version = versionOf(object);
  }
  std::sort(lines.begin() + first, lines.end(),
            [](const Line &a, const Line &b) { return a.location < b.location; });
  for (size_t index = first; index < lines.size(); index++)
    for (unsigned within = 0; within < Line::Size; within++) {
      Line &line = lines[index];
      if (!(line.written >> within & 1 && line.cells[within].flags & Cell::StartsPrivateAddress))
        continue;
      if (within + 8 > Line::Size &&
          (index + 1 == lines.size() || lines[index + 1].location != line.location + Line::Size))
        continue;
      auto byte = [&](unsigned number) -> uint8_t & {
        number += within;
        return lines[index + number / Line::Size].cells[number % Line::Size].value;
      };
      uint64_t pointer = 0;
      for (unsigned number = 8; number--;) pointer = pointer << 8 | byte(number);
      escape(pointer);
      pointer = shown(pointer);
      for (unsigned number = 0; number < 8; number++) byte(number) = pointer >> 8 * number;
    }
}

void Memory::view(ArrayRef<uint64_t> pointers, bool all, Views &views) {
  size_t firstLine = views.lines.size();
  views_++;
  auto add = [&](Object &object) {
    if (std::exchange(object.lastView, views_) == views_) return;
    copyLines(object, views.lines);
    if (address::isLocal(object.start))
      views.locals.push_back({object.shownAs, object.version, object.size,
                              uint64_t(address::offsetOf(object.start)), object.neededAlignment,
                              object.scoped, object.alive, object.lives > 1});
  };
  for (uint64_t pointer : pointers) shown(pointer), add(objectAt(pointer));
  if (all) {
    // Locals are numbered as they are found, so the order must not be that of the writes.
    sort(written_, [](const Object *a, const Object *b) { return a->start < b->start; });
    for (Object *object : written_) add(*object);
    for (size_t index = 0; index < escaped_.size(); index++) add(*escaped_[index]);
  }
  std::sort(views.lines.begin() + firstLine, views.lines.end(),
            [](const Line &a, const Line &b) { return a.location < b.location; });
}

void Memory::change(uint64_t at, uint32_t version) {
  Object &object = objectAt(at);
  forget(object);
  object.version = version;
}

void Memory::changeEscaped(uint32_t version) {
  for (Object *object : written_) forget(*object);
  written_.clear();
  for (Object *object : escaped_) {
    forget(*object);
    if (object->alive) object->version = version;
  }
  version_ = version;
  accesses_.clear();
}

// Bytes that hold what they held before are left out, as is the order of the writes.
uint64_t Memory::digest(Object &object) {
  fuel_.spend(1 + object.lines.size() * Line::Size / BytesPerStep);
  uint32_t version = versionOf(object);
  uint64_t sum = 0, name = address::isLocal(object.start) ? 0 : object.shownAs;
  for (uint32_t index : object.lines) {
    const Line &line = lines_[index];
    for (unsigned within = 0; within < Line::Size; within++) {
      const Cell &cell = line.cells[within];
      if (!(line.written >> within & 1)) continue;
      uint64_t location = line.location + within;
      if (cell.flags & Cell::StartsPrivateAddress)
        within += 7;
      else if (!cell.unset &&
               (!version ||
                cell.value != world_.byteAt(shownLocation(object, location), version).value))
        sum += mix(address::startOf(name) + address::offsetOf(location), cell.value);
    }
  }
  return sum;
}

uint64_t Memory::digest(uint64_t at) {
  Object &object = objectAt(at);
  return mix(digest(object), versionOf(object));
}

uint64_t Memory::digestOfEscaped() {
  uint64_t sum = version_;
  views_++;  // An object may be listed twice.
  for (const auto *objects : {&written_, &escaped_})
    for (Object *object : *objects)
      if (std::exchange(object->lastView, views_) != views_) sum += digest(*object);
  return sum;
}

}  // namespace codegen_ll::execution
