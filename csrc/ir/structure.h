// The tokens of a function's statements, conditions and casts, for the encoder.
#pragma once

#include <array>
#include <map>
#include <vector>

namespace codegen_ll {

struct Span {
  int first, last;
};

struct Statement {
  enum Kind { If, For, While, Do, Switch } kind;
  int keyword, headerEnd, end;
  // The token at which its second part begins, or -1 if it has none. That part is the `else` branch
  // of an `if`, the step of a `for`, or the test of a `do` that can repeat.
  int middle = -1;
};

// A node of an expression that is compiled to branches, and not to a value.
struct Condition {
  enum Kind { Test, Not, And, Or, Choice } kind;
  int token = -1;  // its operator, or the last token of a Test
  std::array<int, 3> operands{};
  int colon = -1;
};

// A construct that branches on a condition: an `if`, or a `?:`, `&&` or `||` that has a value.
struct Fork {
  enum Kind { If, Choice, And, Or };
  int condition;
  int token;  // the one after the condition
};

// A cast or a union's member, which gives an operand another type and may need no instruction.
struct View {
  int token;
  Span operand;
};

struct Structure {
  std::map<int, Statement> statements;  // by keyword
  std::vector<Condition> conditions;
  std::map<std::pair<Fork::Kind, int>, Fork> forks;  // by the token that Clang locates them at
  std::vector<View> views;                           // each after those within it
};

}  // namespace codegen_ll
