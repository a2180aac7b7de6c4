// Puts inputs, values and events into words, for the report of a difference.
#pragma once

#include "check/trace.h"

namespace codegen_ll::execution {

// Generated objects are called ptr1, ptr2 and so on in the order of the input, and locals local1.
class Account {
 public:
  Account(Symbols &symbols, const World &world, const Trace &reference)
      : symbols_(symbols), world_(world), reference_(reference) {}

  // The arguments, then the memory that was read and the results of calls, in order.
  std::string input(const llvm::Function &function);
  // A predicate, such as "calls @f(1, ptr2)".
  std::string event(const Trace &trace, size_t number);
  std::string address(uint64_t address);
  std::string bytes(llvm::ArrayRef<Cell> cells);

 private:
  std::string value(const Scalar &value, const Lane &lane);
  std::string nameOf(size_t event);

  Symbols &symbols_;
  const World &world_;
  const Trace &reference_;
};

}  // namespace codegen_ll::execution
