#include "check/account.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Support/FormatVariadic.h>

namespace codegen_ll::execution {
using namespace llvm;
namespace {

constexpr size_t MostFacts = 24, MostValues = 12, LongestText = 40;

std::string quoted(StringRef text) {
  std::string escaped;
  raw_string_ostream stream(escaped);
  printEscapedString(text.take_front(LongestText), stream);
  return '"' + escaped + (text.size() > LongestText ? "...\"" : "\"");
}

std::string nameOfGlobal(const Value &global) {
  if (auto *assembly = dyn_cast<InlineAsm>(&global))
    return "asm " + quoted(assembly->getAsmString());
  if (StringRef text;
      cast<GlobalValue>(global).hasPrivateLinkage() && getConstantStringInfo(&global, text))
    return quoted(text);
  return "@" + global.getName().str();
}

}  // namespace

std::string Account::address(uint64_t at) {
  if (!at) return "null";
  uint32_t object = address::objectOf(at);
  int64_t offset = address::offsetOf(at);
  std::string name;
  if (Global *global = symbols_.globalAt(at)) {
    name = nameOfGlobal(*global->value);
  } else if (address::within(at, address::FirstShown, address::FirstLocal)) {
    name = "local" + utostr(object - address::FirstShown + 1);
  } else {
    SetVector<uint32_t> objects;
    for (const Draw &draw : world_.draws())
      if (draw.lane.isPointer() && draw.source.kind != Source::Choice &&
          draw.value >= address::NullPage && !address::isGlobal(draw.value))
        objects.insert(address::objectOf(draw.value));
    auto found = find(objects, object);
    if (found == objects.end()) return "0x" + utohexstr(at, true);
    name = "ptr" + utostr(found - objects.begin() + 1);
  }
  return name + (offset > 0 ? "+" : "") + (offset ? itostr(offset) : "");
}

std::string Account::value(const Scalar &value, const Lane &lane) {
  if (!value.defined()) return value.poison ? "poison" : "undef";
  if (lane.isReal()) {
    SmallString<32> text;
    toAPFloat(value.bits, lane).toString(text, 0, 6);
    return text.str().str();
  }
  // A value holds a global's address itself, where a line of memory holds its location.
  if (Global *global = lane.width == 64 ? symbols_.globalAt(value.bits) : nullptr)
    return address(value.bits - address::offsetOf(global->start));
  if (lane.isPointer()) return address(value.bits);
  if (lane.width == 64 && address::within(value.bits, address::FirstShown, address::End))
    if (std::string name = address(value.bits); !StringRef(name).starts_with("0x")) return name;
  return toString(toAPInt(value.bits, lane.width), 10, lane.width > 1);
}

std::string Account::bytes(ArrayRef<Cell> cells) {
  const Lane &lane = symbols_.integerLane(8 * cells.size());
  return value(fromCells(cells.data(), lane), lane);
}

std::string Account::event(const Trace &trace, size_t number) {
  const Event &event = trace.events[number];
  SmallVector<std::string> values;
  std::string text;
  for (const Observed &one : trace.valuesOf(number)) {
    text += char(one.value.bits);
    if (values.size() < MostValues) values.push_back(value(one.value, one.lane));
  }
  if (text.size() > MostValues) values.push_back("...");
  std::string list = join(values, ", "), manner = event.isVolatile ? "volatile" : "";
  if (event.ordering != AtomicOrdering::NotAtomic)
    manner += std::string(event.isVolatile ? " " : "") + toIRString(event.ordering);
  std::string target = value({event.target}, symbols_.integerLane(64)),
              place = event.target ? target : "a local";
  switch (event.kind) {
    case Event::Call: return formatv("calls {0}({1})", target, list);
    case Event::Output: return "prints " + quoted(text) + (event.target ? " to " + target : "");
    case Event::Allocation: return formatv("allocates {0} bytes", list);
    case Event::Read: return formatv("reads {0} ({1})", place, manner);
    case Event::Write: return formatv("writes {0} to {1} ({2})", list, place, manner);
    case Event::Update: return formatv("updates {0} with {1} ({2})", place, list, manner);
    case Event::Fence: return formatv("has a fence ({0})", manner);
    default: return list.empty() ? "returns" : "returns " + list;
  }
}

std::string Account::nameOf(size_t number) {
  if (number >= reference_.events.size()) return "a later event";
  const Event &event = reference_.events[number];
  size_t count = count_if(
      ArrayRef(reference_.events).take_front(number + 1),
      [&](const Event &one) { return one.kind == event.kind && one.target == event.target; });
  std::string target = value({event.target}, symbols_.integerLane(64));
  if (event.kind == Event::Call) return formatv("call {0} of {1}", count, target);
  if (event.kind == Event::Output) return formatv("output {0}", count);
  if (event.kind == Event::Allocation) return formatv("allocation {0}", count);
  if (event.kind == Event::Fence) return formatv("fence {0}", count);
  return formatv("access {0} of {1}", count, target);
}

std::string Account::input(const Function &function) {
  SmallVector<std::string> facts;
  for (const Draw &draw : world_.draws()) {
    const Source &source = draw.source;
    if (source.kind == Source::Choice) continue;
    if (facts.size() == MostFacts + function.arg_size()) {
      facts.push_back("...");
      break;
    }
    std::string given = value({draw.value}, draw.lane), type;
    raw_string_ostream(type) << *draw.lane.type;
    if (source.kind == Source::Argument) {
      StringRef name = function.getArg(source.where)->getName();
      facts.push_back((name.empty() ? "%" + utostr(source.where) : name.str()) + " = " + given);
    } else if (source.kind == Source::Memory) {
      facts.push_back(formatv(
          "the {0} at {1} = {2}{3}", type, address(source.where), given,
          source.when < versionAfter(0) ? "" : " after " + nameOf(source.when - versionAfter(0))));
    } else {
      facts.push_back((source.kind == Source::Result ? nameOf(source.where) : "a pure call") +
                      " gives " + given);
    }
  }
  return facts.empty() ? "none" : join(facts, ", ");
}

}  // namespace codegen_ll::execution
