#include "check/world.h"

namespace codegen_ll::execution {
using namespace llvm;
namespace {

// The low bits of a generated object's number count the pointers that were followed to reach it.
// Pointers that deep are often null, so that lists and trees end.
constexpr unsigned Depths = 8, DeepFrom = 4;

template <class Item, size_t Count>
Item oneOf(const Item (&items)[Count], uint64_t random) {
  return items[random % Count];
}

uint64_t keyOf(Source source, const Lane &lane) {
  uint64_t kind = uint64_t(source.when) << 16 | lane.width << 8 | lane.isReal() << 7 | source.kind;
  return mix(mix(source.where, kind), lane.offset) >> 1;  // DenseMap reserves the largest keys
}

unsigned depthOf(Source source) {
  if (source.kind != Source::Memory || address::objectOf(source.where) < address::FirstGenerated)
    return 0;
  return std::min(address::objectOf(source.where) % Depths + 1, Depths - 1);
}

uint64_t newObject(Source source, uint64_t random) {
  uint32_t number = random % (address::End - address::FirstGenerated) / Depths * Depths;
  return address::startOf(address::FirstGenerated + number + depthOf(source));
}

}  // namespace

void World::reset(Input input) {
  input_ = std::move(input);
  seed_ = mix(input_.seed, 1);
  // Inputs differ in character: some are full of zeros, nulls or extremes, and some have none.
  zerosIn64_ = oneOf({2u, 6u, 16u, 32u}, seed_);
  nullsIn64_ = oneOf({0u, 0u, 4u, 16u}, seed_ >> 4);
  mentionsIn16_ = oneOf({3u, 6u}, seed_ >> 8);
  extremesIn16_ = oneOf({0u, 0u, 0u, 1u, 1u, 3u, 6u, 12u}, seed_ >> 12);
  misalignment_ =
      seed_ >> 16 & 15 ? oneOf({0u, 0u, 8u}, seed_ >> 20) : oneOf({1u, 4u}, seed_ >> 20);
  sharesObjects_ = (seed_ >> 32) % 4 == 0;
  draws_.clear();
  pointers_ = mentions_.variables;
  drawWithKey_.clear();
  words_.clear();
}

Bits World::integer(unsigned width, uint64_t random, unsigned extremesIn16) const {
  uint64_t pick = random >> 20;
  constexpr unsigned FewestZerosInText = 6;
  if (random % 64 < std::max(zerosIn64_, width == 8 ? FewestZerosInText : 0)) return 0;
  if ((random >> 6) % 16 < extremesIn16) {
    if (pick % 4 == 0) return Bits(mix(pick, 0)) << 64 | mix(pick, 1);
    // The limits of this type, or of a narrower one.
    unsigned narrow = pick % 4 == 1 ? std::min(width, 8u << (pick >> 2) % 4) : width;
    Bits sign = Bits(1) << (narrow - 1);
    return oneOf({sign, sign - 1, sign + 1, -sign, 2 * sign - 1, 2 * sign - 2, 2 * sign, sign / 2},
                 pick >> 8);
  }
  unsigned kind = (random >> 10) % 16;
  if (kind < mentionsIn16_ && !mentions_.integers.empty())
    return __int128(mentions_.integers[pick % mentions_.integers.size()]) +
           oneOf({0, 0, 0, 0, 0, 0, 1, -1}, random >> 14);
  if (kind == 15) return -Bits(pick % 8 + 1);
  if (kind >= 13) return width <= 16 ? pick : pick % 200;
  return pick % 8 + 1;
}

Bits World::real(const Lane &lane, uint64_t random, unsigned extremesIn16) const {
  const fltSemantics &semantics = lane.type->getFltSemantics();
  uint64_t pick = random >> 20;
  bool negative = random >> 19 & 1;
  if ((random >> 6) % 16 < extremesIn16) switch (pick % 8) {
      case 0: return toBits(APFloat::getInf(semantics, negative));
      case 1: return toBits(APFloat::getLargest(semantics, negative));
      case 2: return toBits(APFloat::getSmallest(semantics, negative));
      case 3: return toBits(APFloat::getZero(semantics, true));
      case 4:
      case 5: return toBits(APFloat::getNaN(semantics));
    }
  double value = int64_t(integer(64, mix(random, 2), extremesIn16));
  unsigned kind = (random >> 10) % 8;
  if (kind < 2 && !mentions_.reals.empty())
    value = mentions_.reals[pick % mentions_.reals.size()];
  else if (kind < 5)  // A tenth is inexact, which shows the order and the precision of operations.
    value *= oneOf({0.5, 0.1, -0.1, 0.375}, pick);
  return toBits(converted(APFloat(value), semantics));
}

Bits World::pointer(Source source, Constraint constraint, uint64_t random) {
  if (constraint != Constraint::NonNull &&
      random % 64 < (depthOf(source) >= DeepFrom ? 24 : nullsIn64_))
    return 0;
  if (!sharesObjects_) return newObject(source, random >> 16) + misalignment_;
  if (random & 64 && !pointers_.empty())
    return pointers_[(random >> 16) % pointers_.size()] +
           oneOf({0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 4, -4, 8, -8, 16, -16}, random >> 8);
  return pointers_.emplace_back(newObject(source, random >> 16));
}

Bits World::harmless(const Draw &draw) const {
  if (draw.lane.isPointer()) return newObject(draw.source, luck(~draw.key));
  if (draw.lane.isReal()) return toBits(APFloat(draw.lane.type->getFltSemantics(), 1));
  return draw.value != 1;
}

Bits World::varied(const Draw &draw, const Draw &other, uint64_t random) const {
  constexpr unsigned Half = 8;
  unsigned width = draw.lane.width, bit = (random >> 8) % width;
  uint64_t fresh = mix(random, 1);
  if (draw.lane.isReal()) return real(draw.lane, fresh, Half);
  switch (random % 8) {
    case 0: return draw.value ^ Bits(1) << bit;
    case 1: return draw.value ^ Bits(fresh) << bit;
    case 2: return draw.value ^ Bits(uint8_t(fresh)) << bit;
    case 3: return draw.value + fresh % 9 - 4;
    case 4: return asSigned(other.value, other.lane.width) + fresh % 3 - 1;
    default: return integer(width, fresh, Half);
  }
}

Scalar World::record(const Draw &draw) {
  auto [known, isNew] = drawWithKey_.try_emplace(draw.key, draws_.size());
  if (isNew) draws_.push_back(draw);
  size_t number = known->second + 1;
  return {draws_[known->second].value, 0, false, Origin(number <= UINT16_MAX ? number : 0)};
}

Scalar World::give(Source source, const Lane &lane, Bits value) {
  return record({source, lane, Constraint::None, keyOf(source, lane), value, true});
}

Scalar World::draw(Source source, const Lane &lane, Constraint constraint) {
  Draw draw{source, lane, constraint, keyOf(source, lane), 0};
  if (drawWithKey_.contains(draw.key)) return record(draw);
  uint64_t random = luck(draw.key);
  bool isFlag = constraint == Constraint::Flag || lane.width == 1;
  draw.value = isFlag             ? random % 2
               : lane.isPointer() ? pointer(source, constraint, random)
               : lane.isReal()    ? real(lane, random, extremesIn16_)
                                  : integer(lane.width, random, extremesIn16_);
  for (auto [key, value] : input_.chosen)
    if (key == draw.key) draw.value = value;
  draw.value &= maskOf(isFlag ? 1 : lane.width);
  return record(draw);
}

void World::read(uint64_t location, uint32_t version, const Lane &lane, Constraint constraint,
                 Cell *cells) {
  std::optional<Scalar> drawn;
  Bits found = 0;
  Word *word = nullptr;
  for (unsigned index = 0; index < lane.bytes(); index++) {
    unsigned within = (location + index) % 8;
    if (!word || !within) word = &wordAt(location + index, version);
    if (!(word->known >> within & 1)) {
      if (!drawn)
        drawn = draw({Source::Memory, location, version}, {lane.type, 0, lane.width}, constraint);
      word->cells[within] = {uint8_t(drawn->bits >> 8 * index), 0, 0, drawn->origin};
      word->known |= 1 << within;
    }
    cells[index] = word->cells[within];
    found |= Bits(cells[index].value) << 8 * index;
  }
  // Some of the bytes may have been read before, at another type.
  if (drawn && drawn->origin) draws_[drawn->origin - 1].value = found;
}

Cell World::byteAt(uint64_t location, uint32_t version) {
  Word &word = wordAt(location, version);
  unsigned within = location % 8;
  if (!(word.known >> within & 1)) word.cells[within] = {uint8_t(luck(location + version))};
  word.known |= 1 << within;
  return word.cells[within];
}

void World::offerText(uint64_t location, uint32_t version, const Lane &byte) {
  uint64_t random = luck(mix(location, version));
  if (mentions_.texts.empty() || random % 4 == 0 ||
      wordAt(location, version).known >> location % 8 & 1)
    return;
  std::string text = mentions_.texts[(random >> 8) % mentions_.texts.size()];
  if (random % 16 != 1) text += '\0';  // Otherwise the text is only a prefix of the string.
  for (char character : text) {
    give({Source::Memory, location, version}, byte, uint8_t(character));
    Cell unused;
    read(location++, version, byte, Constraint::None, &unused);
  }
}

}  // namespace codegen_ll::execution
