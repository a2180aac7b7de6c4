// Clang recurses as deep as its input nests, and would overflow any stack. These limits, counted on
// the preprocessor's output, bound that depth. docs/translating.md states them.
#pragma once

#include <clang/Basic/TokenKinds.h>

#include <string>
#include <utility>
#include <vector>

namespace codegen_ll {

constexpr unsigned CompilerStack = 512 << 20;

class InputLimits {
 public:
  // Returns the limit that this token passes, or nothing.
  std::string count(clang::tok::TokenKind kind) {
    namespace tok = clang::tok;
    if (++tokens_ > MostTokens) return over(MostTokens, "tokens after preprocessing");
    if (tok::isStringLiteral(kind)) return {};  // any number of them make one literal
    Level &level = levels_.back();
    level.holdsStatements |= kind == tok::kw_return || kind == tok::semi;
    bool closes = kind == tok::r_paren || kind == tok::r_square || kind == tok::r_brace;
    if (closes || kind == tok::semi ||
        (kind == tok::comma && level.isBrace && !level.holdsStatements))
      depth_ -= std::exchange(level.run, 0);
    else if (level.run++, ++depth_ > MostInExpression)
      return over(MostInExpression, "tokens in one expression");
    if (closes && levels_.size() > 1) levels_.pop_back();
    if (kind == tok::r_brace) depth_ -= std::exchange(levels_.back().run, 0);
    if (kind == tok::l_paren || kind == tok::l_square || kind == tok::l_brace)
      levels_.push_back({kind == tok::l_brace});
    if (levels_.size() == 1) branches_ = 0;
    if ((kind == tok::kw_else || kind == tok::kw_case) && ++branches_ > MostBranches)
      return over(MostBranches, "`else` and `case` in one function");
    return {};
  }

 private:
  static constexpr unsigned MostTokens = 10'000'000, MostInExpression = 20'000,
                            MostBranches = 20'000;
  static std::string over(unsigned limit, const char *what) {
    return "more than " + std::to_string(limit) + " " + what;
  }

  struct Level {
    bool isBrace = false, holdsStatements = false;
    unsigned run = 0;  // tokens since the last `;`, or the last `,` of a list
  };
  std::vector<Level> levels_{1};
  unsigned tokens_ = 0, depth_ = 0, branches_ = 0;
};

}  // namespace codegen_ll
