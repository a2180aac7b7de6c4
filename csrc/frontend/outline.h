// Preprocessed C, cut into parts that can be kept or left out, with what each part needs.
//
//   static struct point { int x, y; } origin = {0, 0}, *cursor;
//   `-- Specifiers ---' `- Members -' `----' `------'  `-----'
//                                 Declarator   Value   Declarator
//
// The Value of a function is its body.
#pragma once

#include <clang/Basic/TokenKinds.h>
#include <llvm/ADT/StringMap.h>

#include "frontend/frontend.h"

namespace codegen_ll {

// How much a slice keeps. Each step keeps all that the one before it does.
enum class Detail {
  Declarations,  // types, prototypes, and the values of scalar constants
  Constants,     // also constant tables, and the bodies of callees that the compiler looks into
  Pragmas,       // also the pragmas at file scope
  Everything,    // the whole definition of all that is mentioned
};

struct Outline {
  struct Token {
    unsigned offset, length;
    clang::tok::TokenKind kind;
    bool inParentheses;
  };
  struct Range {  // of tokens, without `end`
    int begin = 0, end = 0;
    bool contains(int token) const { return begin <= token && token < end; }
  };
  struct Need {
    int part;
    Detail from;
  };
  struct Mention {
    int token;
    std::string tag;  // such as "struct point"
  };
  struct Part {
    // A Name has no text. It stands for a function or variable, however often that is declared.
    enum Kind { Specifiers, Members, Declarator, Value, Name } kind;
    int declaration = -1;
    Range tokens;  // those of Specifiers include the Members
    std::vector<Need> needs;
    std::vector<Mention> mentions;

    // The rest is for a Declarator.
    int value = -1;  // the Value of what it declares, which may be in another declaration
    bool isVariable = false;
    // If the Value is left out, `[]` becomes `[3]`, and K&R's `(a, b)` a prototype.
    Range replaced;
    std::string replacement;
  };
  struct Declaration {
    int specifiers, members = -1;
    std::string inventedTag;  // for a struct without one, if its Members are left out
    unsigned packing = 0;     // of `#pragma pack`, in bytes
  };
  struct Pragmas {  // lines at file scope
    size_t nextDeclaration;
    std::string text;
  };
  struct Definition {
    int body;
    bool isDiscardable;  // Clang emits it only if something uses it.
  };

  std::string text;
  std::vector<Token> tokens;
  std::vector<Part> parts;  // in the order of the text, and then the Names
  std::vector<Declaration> declarations;
  std::vector<Pragmas> pragmas;
  llvm::StringMap<Definition> functions;  // by their names in the IR

  llvm::StringRef spelling(int token) const {
    return llvm::StringRef(text).substr(tokens[token].offset, tokens[token].length);
  }
  // The white space and pragmas before a token, or before the end of the text.
  llvm::StringRef gapBefore(int token) const {
    unsigned from = token ? tokens[token - 1].offset + tokens[token - 1].length : 0;
    return llvm::StringRef(text).slice(
        from, size_t(token) < tokens.size() ? tokens[token].offset : text.size());
  }
};

// The input has been preprocessed, and has no line markers.
Outline outlineOf(const Input &input);

}  // namespace codegen_ll
