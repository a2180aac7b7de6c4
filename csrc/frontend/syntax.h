// The syntax tree of a function, for the mutator that makes training data. No model sees it.
#pragma once

#include "frontend/frontend.h"

namespace codegen_ll {

struct SyntaxNode {
  std::string kind;  // Clang's class, such as "IfStmt" or "ParmVar"
  int parent;
  unsigned begin, end;  // in bytes
  std::string name;     // of a declaration; or the spelling of an operator
  // A declaration of this type, with `@` for the name. For a function, the type is its result's.
  std::string type;
  std::string category;  // "integer", "real", "pointer", "record", "array", "void" or "other"
  // "statement", "condition", "value" (an rvalue, or an lvalue that is read), or empty
  std::string role;
  bool isAssignable;
};

// The last function that a preprocessed file defines, in pre-order. Implicit nodes are left out.
// What must stay constant, such as a case label or the operand of `sizeof`, has no children.
std::vector<SyntaxNode> syntaxOf(const Input &input);

}  // namespace codegen_ll
