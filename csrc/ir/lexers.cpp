#include "ir/lexers.h"

#include <clang/Basic/IdentifierTable.h>
#include <clang/Basic/LangOptions.h>
#include <clang/Lex/Lexer.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/AsmParser/LLLexer.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/TargetParser/Triple.h>

#include <stdexcept>

namespace codegen_ll {
using namespace llvm;
namespace {

const char *kindName(lltok::Kind kind) {
  switch (kind) {
#define NAMED(name) \
  case lltok::name: return #name;
    NAMED(LabelID)
    NAMED(LabelStr)
    NAMED(GlobalID)
    NAMED(GlobalVar)
    NAMED(LocalVarID)
    NAMED(LocalVar)
    NAMED(AttrGrpID)
    NAMED(SummaryID)
    NAMED(ComdatVar)
    NAMED(MetadataVar)
    NAMED(StringConstant)
    NAMED(Type)
    NAMED(APFloat)
    NAMED(APSInt)
#undef NAMED
    default: return kind < lltok::kw_vscale ? "Punctuation" : "Keyword";
  }
}

// LLLexer reports only where each token starts. This finds its end, by cutting the space and
// comments before the next token.
size_t lengthWithoutTrivia(StringRef upToNext) {
  bool quoted = false;
  for (auto [length, character] : enumerate(upToNext)) {
    quoted ^= character == '"';
    if (!quoted && (character == ';' || character == '\0' || isSpace(character))) return length;
  }
  return upToNext.size();
}

// Removes line continuations, which may fall within an identifier or a keyword.
std::string spliced(StringRef written, const clang::LangOptions &language) {
  std::string word;
  for (const char *next = written.begin(); next < written.end();) {
    auto [character, size] = clang::Lexer::getCharAndSizeNoWarn(next, language);
    word += character;
    next += size;
  }
  return word;
}

}  // namespace

std::vector<Lexeme> lexIR(const std::string &text) {
  thread_local LLVMContext context;
  SourceMgr sources;
  sources.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(text), SMLoc());
  SMDiagnostic diagnostic;
  LLLexer lexer(text, sources, diagnostic, context);
  std::vector<Lexeme> lexemes;
  for (;;) {
    lltok::Kind kind = lexer.Lex();
    size_t offset = lexer.getLoc().getPointer() - text.data();
    if (!lexemes.empty())
      lexemes.back().length =
          lengthWithoutTrivia(StringRef(text).slice(lexemes.back().offset, offset));
    if (kind == lltok::Eof) return lexemes;
    if (kind == lltok::Error)
      throw std::invalid_argument("line " + std::to_string(sources.FindLineNumber(lexer.getLoc())) +
                                  ": not a token of LLVM IR");
    lexemes.push_back({kindName(kind), offset, 0});
  }
}

std::vector<Lexeme> lexC(const std::string &text) {
  clang::LangOptions language;
  std::vector<std::string> includes;
  clang::LangOptions::setLangDefaults(language, clang::Language::C, Triple("x86_64-pc-linux-gnu"),
                                      includes, clang::LangStandard::lang_gnu17);
  language.GNUKeywords = true;
  clang::IdentifierTable keywords(language);
  clang::Lexer lexer({}, language, text.data(), text.data(), text.data() + text.size());
  std::vector<Lexeme> lexemes;
  clang::Token token;
  for (lexer.LexFromRawLexer(token); token.isNot(clang::tok::eof); lexer.LexFromRawLexer(token)) {
    clang::tok::TokenKind kind = token.getKind();
    if (token.is(clang::tok::raw_identifier))
      kind = keywords.get(spliced(token.getRawIdentifier(), language)).getTokenID();
    size_t end = lexer.getBufferLocation() - text.data();
    lexemes.push_back({clang::tok::getTokenName(kind), end - token.getLength(), token.getLength()});
  }
  return lexemes;
}

}  // namespace codegen_ll
