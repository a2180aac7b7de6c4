// Builds function bodies from words, judges them, and makes the output module of them.
#pragma once

#include "compiler.h"
#include "ops.h"
#include "render.h"

namespace codegen_ll {

using Program = std::vector<Word>;

struct Verdict {
  std::string text;     // canonical; empty if the words make no function
  std::string problem;  // empty if the function passes LLVM's verifier
};

std::string referenceText(const Unit &unit, size_t function, Rendering rendering);
Verdict judge(const Unit &unit, size_t function, const Program &program);

// Each of these takes Clang's body of the function away for good.
void install(Unit &unit, size_t function, const Program &program);
void leaveDeclared(Unit &unit, size_t function);
// Keeps Clang's body, and says so in the IR.
void markAsClangs(Unit &unit, size_t function);

// Drops the declarations and data that nothing uses, and prints the module.
std::string finish(Unit &unit);

}  // namespace codegen_ll
