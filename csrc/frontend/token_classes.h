// The small numbers that describe a literal, a type or a declaration in a token's columns.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>

#include "machine/scope.h"

namespace codegen_ll {

// The details of an `asm` statement's strings.
constexpr uint16_t AsmTemplate = 16, AsmClobber = 17, AsmConstraint = 32;

// The pointee, the element or the result; null for any other type.
clang::QualType innerType(clang::QualType type, const clang::ASTContext &ast);
// The alignment of a typedef that is less aligned than the type that it names; else 0.
unsigned loweredAlignment(clang::QualType type, const clang::ASTContext &ast);
// For a record or such a typedef, 1 more than the logarithm of its alignment, up to 7; else 0.
uint16_t alignmentClass(clang::QualType type, const clang::ASTContext &ast);
uint16_t valueClass(const Literal &literal);
// A value from -4 to 64 has a class of its own. Larger ones are classed by the types that hold
// them.
uint16_t magnitudeClass(const Literal &literal);
// Clang parses an atomic builtin as a keyword, so it has no declaration to tell it from the others.
uint16_t atomicOperation(const clang::AtomicExpr &call);
// Two bits for `type` and two for its pointee or element. Each pair says whether the size is
// unknown, a power of two up to 8 bytes, a larger power of two, or another number.
uint16_t sizeClasses(clang::QualType type, const clang::ASTContext &ast);
// What a declaration lets the optimiser assume: that memory is constant, that its contents are
// known, that a pointer has no alias, or that it is not null. A weak symbol may be null.
uint16_t promisesOf(const clang::ValueDecl &decl);
// The properties of a string that decide whether LLVM simplifies a `printf` and its like.
uint16_t stringClass(const Symbol &symbol);
uint16_t constraintClass(llvm::StringRef text);

}  // namespace codegen_ll
