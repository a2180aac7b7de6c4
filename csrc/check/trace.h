// What the rest of a program can observe of a run: its calls, its volatile and atomic accesses and
// its return, each with the values and the memory that it shows.
#pragma once

#include <llvm/Support/AtomicOrdering.h>

#include "check/memory.h"

namespace codegen_ll::execution {

struct Observed {
  Scalar value;
  Lane lane;
  llvm::Attribute::AttrKind extension = llvm::Attribute::None;  // `signext` or `zeroext`
};

struct Event {
  // An optimiser may exchange one function for another within Output and within Allocation.
  enum Kind { Call, Output, Allocation, Read, Write, Update, Fence, Return } kind;
  const llvm::Instruction *site;
  uint64_t target = 0;  // the callee, the stream or the address
  llvm::AtomicOrdering ordering = llvm::AtomicOrdering::NotAtomic;
  bool isVolatile = false;
  bool exits = false;  // The call does not return.
  // Where its part of the trace's lists ends.
  size_t values = 0, lines = 0, locals = 0;
};

struct Trace {
  std::vector<Event> events;
  std::vector<Observed> values;
  Views views;

  void clear();
  // The event gets the values and the views that have been added since the last one.
  void add(Event event);
  llvm::ArrayRef<Observed> valuesOf(size_t event) const;
  llvm::ArrayRef<Line> linesOf(size_t event) const;
  llvm::ArrayRef<SeenLocal> localsOf(size_t event) const;
};

// The version of the memory that an event changes. Version 1 is that of the input.
inline uint32_t versionAfter(size_t event) { return event + 2; }

// How the candidate's last event differs from the reference's of that number; empty if it does not.
std::string differenceInLastEvent(const Trace &reference, const Trace &candidate, Symbols &symbols,
                                  World &world);

}  // namespace codegen_ll::execution
