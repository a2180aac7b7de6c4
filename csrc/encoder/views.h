// Writes `view` for each cast and each member of a union, once its operand is on top of the stack.
// The machine then knows the operand's new type, and the words that use it need not spell one.
#pragma once

#include "encoder/speller.h"

namespace codegen_ll {

class ViewWriter {
 public:
  ViewWriter(const Structure &structure, Speller &out);

  // Writes the view of each operand that a move to `position` leaves. Returns whether it wrote any.
  bool leaveFor(int position);

 private:
  const std::vector<View> &views_;
  Speller &out_;
  std::vector<int> innermost_;  // by token
  std::vector<int> outer_;      // by view
  std::vector<bool> done_;
};

}  // namespace codegen_ll
