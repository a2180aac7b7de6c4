#include "frontend/relations.h"

#include <clang/Basic/TokenKinds.h>

namespace codegen_ll {

void relateTokens(Scope &scope, const llvm::DenseSet<int> &addressed) {
  std::vector<Token *> lastNaming(scope.symbols.size());
  Token *lastReturn = nullptr;
  auto follow = [](Token *&last, Token &token) {
    if (last) last->namedAgain = token.namedBefore = true;
    last = &token;
  };
  uint16_t braces = 0;
  for (Token &token : scope.tokens) {
    braces -= token.kind == RBrace && braces;
    token.braces = braces;
    braces += token.kind == LBrace;
    if (token.kind == FirstClangKind + unsigned(clang::tok::kw_return)) follow(lastReturn, token);
    if (token.symbol < 0) continue;
    const Symbol &symbol = scope.symbols[token.symbol];
    if (symbol.isVariable() || symbol.kind == Symbol::Label)
      follow(lastNaming[token.symbol], token);
    token.addressTaken = symbol.isVariable() && addressed.contains(token.symbol);
  }
}

}  // namespace codegen_ll
