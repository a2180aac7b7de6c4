// Builds function bodies from words, judges them, and makes the output module of them.
#pragma once

#include <variant>

#include "check/behaviour.h"
#include "frontend/unit.h"
#include "ir/render.h"
#include "machine/ops.h"

namespace codegen_ll {

using Program = std::vector<Word>;

// A module that another system wrote, read into a unit's context.
struct ForeignModule {
  ForeignModule(std::shared_ptr<Unit> unit, const std::string &text);

  std::shared_ptr<Unit> unit;
  llvm::Module module;
  std::string problem;
};

// Text holds the definition of a function called `DraftName`, and any constants that are its own.
constexpr const char *DraftName = "#draft";
using Body = std::variant<Program, std::string, std::shared_ptr<ForeignModule>>;

struct Verdict {
  std::string text;     // empty if the body makes no function
  std::string problem;  // empty if the function passes LLVM's verifier
};

std::string referenceText(Unit &unit, size_t function, Rendering rendering);
Verdict buildAndVerify(const Unit &unit, size_t function, const Body &body, Rendering rendering);
// The body must pass the verifier.
Behaviour tryOut(Unit &unit, size_t function, const Body &body, unsigned inputs);

// Each of these takes Clang's body of the function away for good.
void install(Unit &unit, size_t function, const Body &body);
void leaveDeclared(Unit &unit, size_t function);
// Keeps Clang's body, and says so in the IR.
void markAsClangs(Unit &unit, size_t function);

// Drops the declarations and data that nothing uses, and prints the module.
std::string finish(Unit &unit);

}  // namespace codegen_ll
