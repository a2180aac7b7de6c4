// Deep nesting would overflow Clang's stack, and macros can expand to exponentially many tokens.
// These limits refuse such input early. docs/translating.md states them.
#pragma once

#include <clang/Lex/Preprocessor.h>

namespace codegen_ll {

constexpr unsigned CompilerStack = 512 << 20;

// `watch` is given each token on its way to the parser, and may change it.
void limitInput(
    clang::Preprocessor &preprocessor,
    std::function<void(clang::Token &)> watch = [](clang::Token &) {});

}  // namespace codegen_ll
