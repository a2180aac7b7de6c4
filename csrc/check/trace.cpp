#include "check/trace.h"

#include <llvm/IR/Instructions.h>
#include <llvm/Support/FormatVariadic.h>

#include "check/account.h"

namespace codegen_ll::execution {
using namespace llvm;
namespace {

template <class Item>
ArrayRef<Item> partOf(const std::vector<Item> &items, ArrayRef<Event> events, size_t event,
                      size_t Event::*end) {
  size_t first = event ? events[event - 1].*end : 0;
  return ArrayRef(items).slice(first, events[event].*end - first);
}

// What the reference leaves unset, the candidate may set to anything.
bool satisfies(const Observed &got, const Observed &wanted) {
  if (got.lane.width != wanted.lane.width || got.lane.isReal() != wanted.lane.isReal())
    return false;
  Bits set = maskOf(wanted.lane.width) & ~wanted.value.unset;
  if (!set) return true;
  if (got.value.poison || got.value.unset & set) return false;
  return !((got.value.bits ^ wanted.value.bits) & set) ||
         (got.lane.isReal() && toAPFloat(got.value.bits, got.lane).isNaN() &&
          toAPFloat(wanted.value.bits, wanted.lane).isNaN());
}

bool satisfies(const Cell &got, const Cell &wanted) {
  uint8_t set = ~wanted.unset;
  if (!set || wanted.flags & Cell::Poison) return true;
  if (got.flags & Cell::Poison || got.unset & set) return false;
  return !((got.value ^ wanted.value) & set) || got.flags & wanted.flags & Cell::PartOfNaN;
}

const SeenLocal *localNumbered(ArrayRef<SeenLocal> locals, uint32_t number) {
  auto *found = find_if(locals, [&](const SeenLocal &local) { return local.shownAs == number; });
  return found == locals.end() ? nullptr : found;
}

class EventComparison {
 public:
  EventComparison(const Trace &reference, const Trace &candidate, Symbols &symbols, World &world)
      : reference_(reference),
        candidate_(candidate),
        number_(candidate.events.size() - 1),
        wanted_(reference.events[number_]),
        got_(candidate.events[number_]),
        world_(world),
        account_(symbols, world, reference) {}

  std::string difference() {
    ArrayRef<Observed> wanted = reference_.valuesOf(number_), got = candidate_.valuesOf(number_);
    if (got_.kind != wanted_.kind || got_.target != wanted_.target ||
        (wanted_.isVolatile && !got_.isVolatile) ||
        !isAtLeastOrStrongerThan(got_.ordering, wanted_.ordering) ||
        !std::equal(got.begin(), got.end(), wanted.begin(), wanted.end(),
                    [](const Observed &a, const Observed &b) { return satisfies(a, b); }))
      return formatv("{0}the candidate {1}, but the reference {2}",
                     number_ ? "after it " + account_.event(reference_, number_ - 1) + ", " : "",
                     account_.event(candidate_, number_), account_.event(reference_, number_));
    std::string detail = got_.kind == Event::Call ? differenceInConvention(wanted, got) : "";
    if (detail.empty()) detail = differenceInLocals();
    if (detail.empty()) detail = differenceInMemory();
    if (detail.empty()) return detail;
    return formatv("when the candidate {0}, {1}", account_.event(candidate_, number_), detail);
  }

 private:
  const char *differenceInConvention(ArrayRef<Observed> wanted, ArrayRef<Observed> got) const {
    auto &wantedCall = cast<CallBase>(*wanted_.site), &gotCall = cast<CallBase>(*got_.site);
    if (wantedCall.getCallingConv() != gotCall.getCallingConv())
      return "it uses another calling convention";
    if (wantedCall.arg_size() > wantedCall.getFunctionType()->getNumParams() &&
        !gotCall.getFunctionType()->isVarArg())
      return "the call is not variadic";
    for (auto [a, b] : zip(wanted, got))
      if (a.extension != Attribute::None && a.extension != b.extension)
        return "an argument lacks its signext or zeroext";
    return "";
  }

  std::string differenceInLocals() {
    for (const SeenLocal &wanted : reference_.localsOf(number_)) {
      const SeenLocal *got = localNumbered(candidate_.localsOf(number_), wanted.shownAs);
      if (!wanted.alive || !got) continue;
      auto name = [&] { return account_.address(address::startOf(wanted.shownAs)); };
      if (got->size < wanted.size)
        return formatv("{0} has {1} bytes, but the reference's has {2}", name(), got->size,
                       wanted.size);
      if (got->alignment < std::min(wanted.alignment, wanted.neededAlignment))
        return formatv("{0} is not aligned for its type", name());
      if (wanted.scoped && (!got->alive || (wanted.version && !got->version)))
        return formatv("the lifetime of {0} has ended", name());
    }
    return "";
  }

  std::string differenceInMemory() {
    ArrayRef<Line> wanted = reference_.linesOf(number_), got = candidate_.linesOf(number_);
    while (!wanted.empty() || !got.empty()) {
      uint64_t location = std::min(wanted.empty() ? UINT64_MAX : wanted[0].location,
                                   got.empty() ? UINT64_MAX : got[0].location);
      auto take = [&](ArrayRef<Line> &lines) -> const Line * {
        if (lines.empty() || lines[0].location != location) return nullptr;
        return std::exchange(lines, lines.drop_front()).data();
      };
      if (std::string detail = differenceInLine(location, take(wanted), take(got)); !detail.empty())
        return detail;
    }
    return "";
  }

  std::string differenceInLine(uint64_t location, const Line *wantedLine, const Line *gotLine) {
    Line unwritten{location, (wantedLine ? wantedLine : gotLine)->version};
    const Line &wanted = wantedLine ? *wantedLine : unwritten,
               &got = gotLine ? *gotLine : unwritten;
    uint32_t wantedVersion = wanted.version, gotVersion = got.version;
    uint16_t compared = wanted.written | got.written;
    if (address::within(location, address::FirstShown, address::FirstLocal)) {
      uint32_t number = address::objectOf(location);
      const SeenLocal *wantedLocal = localNumbered(reference_.localsOf(number_), number),
                      *gotLocal = localNumbered(candidate_.localsOf(number_), number);
      if (!wantedLocal || !gotLocal || !wantedLocal->alive) return "";
      wantedVersion = wantedLocal->version, gotVersion = gotLocal->version;
      // At -O0 the reference does not say where a scope ends, so the candidate's word is taken.
      if (!wantedLocal->scoped && gotLocal->scoped && (!gotLocal->alive || gotLocal->reborn))
        compared = got.written;
    }
    auto cellOf = [&](const Line &line, uint32_t version, unsigned within) {
      if (line.written >> within & 1) return line.cells[within];
      return version ? world_.byteAt(location + within, version) : UnsetCell;
    };
    for (unsigned within = 0; within < Line::Size; within++) {
      if (!(compared >> within & 1) ||
          satisfies(cellOf(got, gotVersion, within), cellOf(wanted, wantedVersion, within)))
        continue;
      // Report the widest aligned number around the byte that one of them has written whole.
      auto covers = [&](unsigned size) {
        unsigned mask = ((1 << size) - 1) << within / size * size;
        return (wanted.written & mask) == mask || (got.written & mask) == mask;
      };
      unsigned size = 8;
      while (!covers(size)) size /= 2;
      unsigned first = within / size * size;
      auto contents = [&](const Line &line, uint32_t version) {
        SmallVector<Cell, 8> cells;
        for (unsigned index = 0; index < size; index++)
          cells.push_back(cellOf(line, version, first + index));
        return account_.bytes(cells);
      };
      return formatv("the i{0} at {1} is {2}, but the reference leaves {3}", 8 * size,
                     account_.address(location + first), contents(got, gotVersion),
                     contents(wanted, wantedVersion));
    }
    return "";
  }

  const Trace &reference_, &candidate_;
  size_t number_;
  const Event &wanted_, &got_;
  World &world_;
  Account account_;
};

}  // namespace

void Trace::clear() {
  events.clear();
  values.clear();
  views.lines.clear();
  views.locals.clear();
}

void Trace::add(Event event) {
  event.values = values.size();
  event.lines = views.lines.size();
  event.locals = views.locals.size();
  events.push_back(event);
}

ArrayRef<Observed> Trace::valuesOf(size_t event) const {
  return partOf(values, events, event, &Event::values);
}

ArrayRef<Line> Trace::linesOf(size_t event) const {
  return partOf(views.lines, events, event, &Event::lines);
}

ArrayRef<SeenLocal> Trace::localsOf(size_t event) const {
  return partOf(views.locals, events, event, &Event::locals);
}

// The reference's last event ends its run, and a candidate that matches it ends too. So the
// reference always has an event of this number.
std::string differenceInLastEvent(const Trace &reference, const Trace &candidate, Symbols &symbols,
                                  World &world) {
  return EventComparison(reference, candidate, symbols, world).difference();
}

}  // namespace codegen_ll::execution
