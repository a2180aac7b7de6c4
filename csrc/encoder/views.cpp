#include "encoder/views.h"

namespace codegen_ll {

ViewWriter::ViewWriter(const Structure &structure, Speller &out)
    : views_(structure.views),
      out_(out),
      innermost_(out.scope().tokens.size(), -1),
      outer_(views_.size(), -1),
      done_(views_.size()) {
  for (int index = views_.size(); index--;) {
    auto [first, last] = views_[index].operand;
    if (first > last) continue;
    outer_[index] = innermost_[first];
    std::fill(innermost_.begin() + first, innermost_.begin() + last + 1, index);
  }
}

bool ViewWriter::leaveFor(int position) {
  if (out_.steps.empty() || out_.scope().isOptimised()) return false;
  bool wrote = false;
  for (int index = innermost_[out_.steps.back().word.position]; index >= 0; index = outer_[index]) {
    auto [token, operand] = views_[index];
    if (operand.first <= position && position <= operand.last) break;
    const auto &stack = out_.machine.stack();
    const Symbol *symbol = out_.scope().symbolAt(token);
    if (done_[index] || !symbol || stack.empty() || stack.back().kind != Machine::Entry::Value)
      continue;
    done_[index] = true;
    llvm::Type *type = stack.back().value->getType();
    bool isCast = out_.scope().tokens[token].kind == Cast;
    // An integer that the cast's own instruction made has its type already.
    bool converted = out_.steps.back().word.position == token && type->isIntegerTy();
    if (isCast ? type != symbol->declared->type || converted
               : !type->isPointerTy() || symbol->hops.size() != 1)
      continue;
    out_.moveTo(token);
    out_.write(Op::View);
    wrote = true;
  }
  return wrote;
}

}  // namespace codegen_ll
