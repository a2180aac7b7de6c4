// LLVM's and Clang's own lexers.
#pragma once

#include <string>
#include <vector>

namespace codegen_ll {

// Comments and white space are what lies between lexemes.
struct Lexeme {
  std::string kind;
  size_t offset, length;
};

// Throws std::invalid_argument, naming the line, at text that is no token.
std::vector<Lexeme> lexIR(const std::string &text);
std::vector<Lexeme> lexC(const std::string &text);

}  // namespace codegen_ll
