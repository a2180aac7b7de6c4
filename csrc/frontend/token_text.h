// Shows the model's input tokens to a person.
#pragma once

#include "machine/scope.h"

namespace codegen_ll {

// The values of a token's type columns. 0 means that the token has no type. The last five are
// bases: a floating-point type adds its size class, an integer or a record twice its size class and
// 1 if it is unsigned or a union, and a qualifier is added to the class that it qualifies.
struct TypeClasses {
  enum TypeClass : uint16_t {
    Void = 1,
    Bool,
    Pointer,
    Array,
    VariableArray,
    Function,
    Variadic,
    Unprototyped,
    Complex,
    Vector,
    Other,
    Floats = 12,
    Integers = 16,
    Records = 32,
    IncompleteRecord = Records + 15,
    Volatile = 64,
    Atomic = 128
  };
};

// What the token stands for in the source, such as `->next`, `(cast)` or `42`.
std::string tokenText(const Scope &scope, const Token &token);
// Its type columns, such as `ptr ptr i8`.
std::string typeText(const Token &token);

}  // namespace codegen_ll
