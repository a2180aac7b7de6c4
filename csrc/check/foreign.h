// IR that another system wrote, read into a unit's context.
#pragma once

#include "frontend/unit.h"

namespace codegen_ll {

struct ForeignModule {
  // The text may be a whole module or only functions. The types and globals that it uses and does
  // not define are the unit's, and metadata that it does not define is dropped.
  ForeignModule(std::shared_ptr<Unit> unit, const std::string &text);

  std::shared_ptr<Unit> unit;
  llvm::Module module;
  std::string problem;  // the parser's complaint, with the line of the text
  // LLVM has renamed these structs, because the context already had one of the name in the text.
  llvm::StringMap<llvm::StructType *> renamed;
};

}  // namespace codegen_ll
