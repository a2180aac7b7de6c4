#include "frontend/token_text.h"

#include <clang/Basic/TokenKinds.h>
#include <llvm/ADT/StringExtras.h>

namespace codegen_ll {
namespace {

std::string numberText(const Literal &literal) {
  llvm::SmallString<32> text;
  if (auto *real = llvm::dyn_cast<llvm::ConstantFP>(literal.number))
    real->getValue().toString(text);
  else
    llvm::cast<llvm::ConstantInt>(literal.number)->getValue().toString(text, 10, literal.isSigned);
  return std::string(text);
}

std::string quoted(llvm::StringRef bytes) {
  constexpr size_t Longest = 24;
  std::string text = "\"";
  llvm::raw_string_ostream stream(text);
  stream.write_escaped(bytes.take_front(Longest)) << (bytes.size() > Longest ? "...\"" : "\"");
  return text;
}

std::string classText(unsigned value) {
  using enum TypeClasses::TypeClass;
  constexpr const char *Plain[] = {"",   "void",     "bool",   "ptr",     "array",  "vla",
                                   "fn", "variadic", "old-fn", "complex", "vector", "other"};
  if (value >= Atomic) return "atomic-" + classText(value - Atomic);
  if (value >= Volatile) return "volatile-" + classText(value - Volatile);
  if (value == IncompleteRecord) return "incomplete";
  if (value >= Records) {
    unsigned bytes = 1 << (value - Records) / 2;
    return (value % 2 ? "union" : "struct") + (bytes > 16 ? ">16" : "<=" + std::to_string(bytes));
  }
  if (value >= Integers)
    return (value % 2 ? "u" : "i") + std::to_string(8 << (value - Integers) / 2);
  return value >= Floats ? "f" + std::to_string(16 << (value - Floats)) : Plain[value];
}

}  // namespace

std::string tokenText(const Scope &scope, const Token &token) {
  if (token.kind <= Semi) return {"([{)]};"[token.kind]};
  if (token.kind >= FirstClangKind) {
    auto kind = clang::tok::TokenKind(token.kind - FirstClangKind);
    if (const char *text = clang::tok::getPunctuatorSpelling(kind)) return text;
    return clang::tok::getTokenName(kind);
  }
  const Symbol &symbol = scope.symbols[token.symbol];
  switch (token.kind) {
    case Header: return scope.function->getName().str();
    case ArrowField: return "->" + symbol.name;
    case DotField: return "." + symbol.name;
    case InitField: return "." + symbol.name + "=";
    case ZeroField: return "." + symbol.name + "=0";
    case LabelName: return symbol.name + ":";
    case NumberLiteral: return numberText(symbol.literal);
    case StringLiteral: return quoted(symbol.string().value_or(symbol.name));
    case DataLiteral: return "{data}";
    case Cast: return "(cast)";
    case CompoundLiteral: return "(literal)";
    default: return symbol.name;
  }
}

std::string typeText(const Token &token) {
  llvm::SmallVector<std::string, 3> levels;
  for (uint16_t level : token.type)
    if (level) levels.push_back(classText(level));
  return llvm::join(levels, " ");
}

}  // namespace codegen_ll
