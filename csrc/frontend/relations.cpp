#include "frontend/relations.h"

#include <clang/Basic/TokenKinds.h>
#include <llvm/IR/DataLayout.h>

#include <map>

namespace codegen_ll {
namespace {

constexpr uint16_t Referents = 32, Records = 8;

// A stretch of bits in a record, or an integer as a stretch of length 1.
struct Interval {
  llvm::APInt start;
  uint64_t length;
};

std::optional<Interval> intervalOf(const Symbol &symbol, const llvm::DataLayout &layout) {
  constexpr unsigned Bits = 130;  // holds the difference of any two 128-bit integers
  if (symbol.kind == Symbol::Field) {
    llvm::Type *type = symbol.declared->type;
    uint64_t whole = type->isSized() ? layout.getTypeAllocSizeInBits(type).getFixedValue() : 0;
    return Interval{{Bits, 8 * symbol.offset + symbol.bits.offset},
                    symbol.bits.width ? symbol.bits.width : whole};
  }
  auto *integer = llvm::dyn_cast_or_null<llvm::ConstantInt>(symbol.literal.number);
  if (!integer) return std::nullopt;
  const llvm::APInt &value = integer->getValue();
  return Interval{symbol.literal.isSigned ? value.sextOrTrunc(Bits) : value.zextOrTrunc(Bits), 1};
}

uint16_t orderOf(const Interval &previous, const Interval &own) {
  enum { Same = 1, JustAfter, After, JustBefore, Before };
  if (own.start == previous.start) return Same;
  if (own.start.sgt(previous.start))
    return own.start == previous.start + previous.length ? JustAfter : After;
  return own.start + own.length == previous.start ? JustBefore : Before;
}

// A field is compared with the previous one of its record, and an integer with the previous one.
void noteOrder(Scope &scope) {
  std::map<const Declared *, Interval> previous;
  for (Token &token : scope.tokens) {
    if (token.symbol < 0) continue;
    const Symbol &symbol = scope.symbols[token.symbol];
    if (auto own = intervalOf(symbol, scope.function->getDataLayout())) {
      if (auto found = previous.find(symbol.record); found != previous.end())
        token.order = orderOf(found->second, *own);
      previous.insert_or_assign(symbol.record, *own);
    }
  }
}

// Equal for two mentions of one field, function, global, string or number. Null for other symbols.
std::pair<const void *, uint64_t> referentOf(const Symbol &symbol) {
  if (symbol.kind == Symbol::Field) return {symbol.record, 8 * symbol.offset + symbol.bits.offset};
  return {symbol.kind == Symbol::Number ? symbol.literal.number : symbol.address, 0};
}

void noteReferents(Scope &scope) {
  llvm::DenseMap<std::pair<const void *, uint64_t>, Token *> last;
  llvm::DenseMap<const Declared *, uint16_t> records;
  for (Token &token : scope.tokens) {
    if (token.symbol < 0) continue;
    const Symbol &symbol = scope.symbols[token.symbol];
    auto referent = referentOf(symbol);
    if (!referent.first) continue;
    Token *&earlier = last[referent];
    token.referent = earlier ? earlier->referent : (last.size() - 1) % Referents + 1;
    if (earlier) {
      token.repeats |= 1;
      earlier->repeats |= 2;
    }
    earlier = &token;
    if (symbol.record)
      token.record = records.try_emplace(symbol.record, records.size() % Records + 1).first->second;
  }
}

}  // namespace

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
  noteReferents(scope);
  noteOrder(scope);
}

}  // namespace codegen_ll
