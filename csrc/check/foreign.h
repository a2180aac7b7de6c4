#pragma once

#include "frontend/unit.h"

namespace codegen_ll {

// A module that another system wrote, read into a unit's context.
struct ForeignModule {
  ForeignModule(std::shared_ptr<Unit> unit, const std::string &text);

  std::shared_ptr<Unit> unit;
  llvm::Module module;
  std::string problem;
};

}  // namespace codegen_ll
