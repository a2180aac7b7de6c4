// Clang recurses as deep as its input nests, and expands macros for as long as they say. These
// limits stop it in time. docs/translating.md states them.
#pragma once

#include <clang/Lex/Preprocessor.h>

namespace codegen_ll {

constexpr unsigned CompilerStack = 512 << 20;

// `watch` is given each token on its way to the parser, and may change it.
void limitInput(
    clang::Preprocessor &preprocessor,
    std::function<void(clang::Token &)> watch = [](clang::Token &) {});

}  // namespace codegen_ll
