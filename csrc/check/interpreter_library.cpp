// The functions of the C library that an optimiser may fold, or exchange for one another. They are
// carried out on the generated memory, so that either form gives the same trace.
#include "check/interpreter.h"

namespace codegen_ll::execution {
using namespace llvm;
namespace {

Scalar advanced(Scalar pointer, uint64_t offset) {
  pointer.bits = uint64_t(pointer.bits + offset);
  return pointer;
}

Scalar found(const Scalar &text, size_t index) {
  return index == std::string::npos ? Scalar{} : advanced(text, index);
}

}  // namespace

Scalar Interpreter::byteAt(const Scalar &pointer, uint64_t index) {
  fuel_.spend(2);
  Scalar at = advanced(pointer, index), byte = memory_.load(at, symbols_.integerLane(8));
  noteAccess(at, 1, {}, false);
  number(byte);
  return byte;
}

std::string Interpreter::textAt(const Scalar &pointer, uint64_t most) {
  std::string text;
  while (text.size() < most) {
    char character = byteAt(pointer, text.size()).bits;
    if (!character) break;
    text += character;
  }
  return text;
}

void Interpreter::writeText(const Scalar &pointer, uint64_t offset, StringRef text) {
  fuel_.spend(text.size());
  const Lane &byte = symbols_.integerLane(8);
  for (auto [index, character] : enumerate(text.bytes()))
    memory_.store(advanced(pointer, offset + index), byte, {character});
  noteAccess(advanced(pointer, offset), text.size(), {}, true);
}

Scalar Interpreter::compareText(const Call &call, uint64_t most, bool stopsAtZero) {
  for (size_t side : {0, 1}) {
    if (!most) break;
    memory_.offerText(number(call[side]));
    // memcmp may read all of both ranges.
    if (!stopsAtZero && isReference() && (!memory_.inBounds(call[side].bits, most) || most >> 32))
      throw Stop{Stop::Undefined, "compares outside an object", call[2].origin};
  }
  for (uint64_t index = 0; index < most; index++) {
    Scalar left = byteAt(call[0], index), right = byteAt(call[1], index);
    if (left.bits != right.bits || (stopsAtZero && !left.bits))
      return {left.bits - right.bits, 0, false, left.origin ? left.origin : right.origin};
  }
  return {};
}

// The text that a printf would make, if its format is one that an optimiser rewrites.
std::optional<std::string> Interpreter::formatted(const Call &call, size_t format) {
  Global *global = symbols_.globalAt(number(call[format]));
  if (!call[format].bits) throw Stop{Stop::Undefined, "has a null format", call[format].origin};
  if (!global || !global->hasContents) return std::nullopt;
  std::string text = textAt(call[format]);
  if (text == "%%") return "%";
  if (!StringRef(text).contains('%')) return text;
  if (format + 1 >= call.size() || call.step.operands[format + 1].size() != 1) return std::nullopt;
  if (text == "%s" || text == "%s\n") return textAt(call[format + 1]) + text.substr(2);
  if (text == "%c") return std::string(1, number(call[format + 1]));
  return std::nullopt;
}

// Traces plain output as its stream and its bytes, whichever function writes it.
bool Interpreter::print(const Call &call, LibFunc function) {
  std::optional<std::string> text;
  std::optional<size_t> stream;
  switch (function) {
    case LibFunc_printf: text = formatted(call, 0); break;
    case LibFunc_fprintf: text = formatted(call, 1), stream = 0; break;
    case LibFunc_puts: text = textAt(call[0]) + '\n'; break;
    case LibFunc_fputs: text = textAt(call[0]), stream = 1; break;
    case LibFunc_putchar: text = std::string(1, number(call[0])); break;
    case LibFunc_fputc: text = std::string(1, number(call[0])), stream = 1; break;
    case LibFunc_fwrite: {
      uint64_t size = SaturatingMultiply(number(call[1]), number(call[2]));
      Global *global = symbols_.globalAt(call[0].bits);
      if (size > 1 && !(global && global->hasContents) && !address::isLocal(call[0].bits)) break;
      text.emplace(), stream = 3;
      // Padding may be written out, so an unset byte is no fault.
      for (Lane byte = symbols_.integerLane(8); byte.offset < size; byte.offset++)
        observe(memory_.load(call[0], byte), byte);
      break;
    }
    default: break;
  }
  if (!text) return false;
  for (uint8_t character : *text) observe({character}, symbols_.integerLane(8));
  *call.result = {};
  if (trace.values.size() == (trace.events.empty() ? 0 : trace.events.back().values)) return true;
  if (stream && !number(call[*stream]))
    throw Stop{Stop::Undefined, "prints to a null stream", call[*stream].origin};
  memory_.view({}, true, trace.views);
  size_t event = emit({Event::Output, &call.site, stream ? memory_.shown(call[*stream].bits) : 0});
  memory_.changeEscaped(versionAfter(event));
  *call.result = world_.draw({Source::Result, event}, call.step.result.lane());
  // `printf` and `puts` return different things, so the result of a substitute is unset.
  if (expected_ && cast<CallBase>(expected_->events[event].site)->getCalledOperand()->getName() !=
                       call.site.getCalledOperand()->getName())
    *call.result = {0, maskOf(call.step.result.lane().width)};
  return true;
}

Scalar Interpreter::allocate(const Call &call, uint64_t size) {
  observe({size}, symbols_.integerLane(64));
  size_t event = emit({Event::Allocation, &call.site});
  // The block gets no bounds: generated sizes are arbitrary, so an overrun need not be a fault.
  return exclusivePointer({Source::Result, event}, call.step.result.lane(), false,
                          memory_.addFresh(code_.parameters.size() + event, 0, 0));
}

std::optional<Scalar> Interpreter::stringFunction(const Call &call, LibFunc function) {
  switch (function) {
    case LibFunc_strlen: {
      Origin first = byteAt(call[0], 0).origin;
      return Scalar{textAt(call[0]).size(), 0, false, first};
    }
    case LibFunc_strnlen: return Scalar{textAt(call[0], number(call[1])).size()};
    case LibFunc_strcmp: return compareText(call, UINT64_MAX, true);
    case LibFunc_strncmp: return compareText(call, number(call[2]), true);
    case LibFunc_memcmp:
    case LibFunc_bcmp: return compareText(call, number(call[2]), false);

    case LibFunc_strchr: return found(call[0], (textAt(call[0]) + '\0').find(number(call[1])));
    case LibFunc_strrchr: return found(call[0], (textAt(call[0]) + '\0').rfind(number(call[1])));
    case LibFunc_strstr:
    case LibFunc_strpbrk:
    case LibFunc_strspn:
    case LibFunc_strcspn: {
      std::string text = textAt(call[0]), set = textAt(call[1]);
      fuel_.spend(text.size() * set.size() / 64);
      if (function == LibFunc_strstr) return found(call[0], text.find(set));
      if (function == LibFunc_strpbrk) return found(call[0], text.find_first_of(set));
      return Scalar{std::min(text.size(), function == LibFunc_strspn ? text.find_first_not_of(set)
                                                                     : text.find_first_of(set))};
    }
    case LibFunc_memchr:
      for (uint64_t index = 0; index < number(call[2]); index++)
        if (byteAt(call[0], index).bits == uint8_t(number(call[1]))) return found(call[0], index);
      return Scalar{};
    case LibFunc_strcpy:
    case LibFunc_stpcpy:
    case LibFunc_strncpy:
    case LibFunc_strcat:
    case LibFunc_strncat: {
      std::string text = textAt(call[1], call.size() > 2 ? number(call[2]) : UINT64_MAX);
      size_t length = text.size();
      uint64_t size = function == LibFunc_strncpy ? number(call[2]) : length + 1;
      if (size > fuel_.left) throw Stop{Stop::TooLong, "copies too much"};
      bool appends = function == LibFunc_strcat || function == LibFunc_strncat;
      uint64_t start = appends ? textAt(call[0]).size() : 0;
      if (AbsoluteDifference(uint64_t(call[0].bits), uint64_t(call[1].bits)) < start + size)
        throw Stop{Stop::Undefined, "copies a string onto itself"};
      text.resize(size);
      writeText(call[0], start, text);
      return advanced(call[0], function == LibFunc_stpcpy ? length : 0);
    }
    case LibFunc_sprintf:
    case LibFunc_snprintf: {
      bool bounded = function == LibFunc_snprintf;
      uint64_t room = bounded ? number(call[1]) : UINT64_MAX;
      if (room && !call[0].bits) throw Stop{Stop::Undefined, "prints to null", call[0].origin};
      std::optional<std::string> text = formatted(call, 1 + bounded);
      if (!text) return std::nullopt;
      if (room) writeText(call[0], 0, text->substr(0, room - 1) + '\0');
      return Scalar{text->size()};
    }
    default: return std::nullopt;
  }
}

bool Interpreter::library(const Call &call, LibFunc function, StringRef name) {
  auto give = [&](Scalar value) {
    value.bits &= maskOf(call.step.result.lane().width);
    *call.result = value;
    return true;
  };
  switch (function) {
    case LibFunc_memcpy:
    case LibFunc_memmove: transfer(call, function == LibFunc_memmove); return give(call[0]);
    case LibFunc_memset: fill(call); return give(call[0]);
    case LibFunc_abs:
    case LibFunc_labs:
    case LibFunc_llabs:
      return give(*integerIntrinsic(Intrinsic::abs, call[0], true, call.step.result.lane()));
    case LibFunc_ffs:
    case LibFunc_ffsl:
    case LibFunc_ffsll: return give({number(call[0]) ? Bits(countr_zero(number(call[0]))) + 1 : 0});
    case LibFunc_isdigit: return give({number(call[0]) - '0' < 10, 0, false, call[0].origin});
    case LibFunc_isascii: return give({number(call[0]) < 128, 0, false, call[0].origin});
    case LibFunc_toascii: return give({number(call[0]) % 128, 0, false, call[0].origin});
    case LibFunc_malloc: return give(allocate(call, number(call[0])));
    case LibFunc_realloc: return !number(call[0]) && give(allocate(call, number(call[1])));
    case LibFunc_calloc: {
      uint64_t size = SaturatingMultiply(number(call[0]), number(call[1]));
      Scalar block = allocate(call, size);
      if (block.bits) memory_.fill(block, {}, size);
      return give(block);
    }
    case LibFunc_free:
      if (!number(call[0])) return true;
      if (address::isLocal(call[0].bits) || address::isGlobal(call[0].bits))
        throw Stop{Stop::Undefined, "frees a variable", call[0].origin};
      observe(call[0], call.step.operands[0].lane());
      emit({Event::Call, &call.site, call.target});
      if (trace.events.back().exits) throw Stop{Stop::Exited};
      memory_.setAlive(call[0].bits, false);
      return true;
    default: break;
  }
  if (std::optional<Scalar> result = stringFunction(call, function)) return give(*result);
  if (print(call, function)) return true;
  if (!call.site.getType()->isFloatingPointTy()) return false;
  return laneWise(call, Intrinsic::not_intrinsic,
                  name.drop_back(!call.site.getType()->isDoubleTy()));
}

}  // namespace codegen_ll::execution
