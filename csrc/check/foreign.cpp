#include "check/foreign.h"

#include <llvm/IR/DebugInfo.h>

#include "ir/ir.h"

namespace codegen_ll {

ForeignModule::ForeignModule(std::shared_ptr<Unit> owner, const std::string &text)
    : unit(std::move(owner)), module("", unit->context) {
  module.setDataLayout(unit->module->getDataLayout());
  problem = parseInto(text, module);
  if (problem.empty()) llvm::StripDebugInfo(module);
}

}  // namespace codegen_ll
