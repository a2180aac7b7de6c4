#include "encoder/origins.h"

#include <clang/Basic/TokenKinds.h>
#include <llvm/IR/IntrinsicInst.h>

#include "encoder/paths.h"

namespace codegen_ll {
using namespace llvm;

// Finds a matching token for an operand, and marks it as used. It prefers unused tokens of the
// instruction's own expression. `reach` says whether used ones, or any in the function, will do.
int OriginFinder::claim(const Site &site, Test matches, Reach reach) {
  auto [user, own, extent] = site;
  // An initialiser's parts are stored from left to right.
  bool forwards =
      scope_.tokens[extent.first].kind == LBrace || scope_.tokens[extent.last].kind == DataLiteral;
  int found = matches(own) && !(claimed_[own] && isa<StoreInst>(user)) ? own : -1;
  for (int step = 0; found < 0 && step <= extent.last - extent.first; step++) {
    int position = forwards ? extent.first + step : extent.last - step;
    if (!claimed_[position] && matches(position)) found = position;
  }
  // An update such as `x += 1` uses one token twice.
  for (int position = extent.first; found < 0 && reach >= Extent && position <= extent.last;
       position++)
    if (matches(position)) found = position;
  if (found < 0 && reach == Anywhere) found = nearestToken(scope_, own, matches);
  if (found >= 0) claimed_[found] = true;
  return found;
}

int OriginFinder::claimForwards(const Site &site, int from, Test matches) {
  auto [first, last] = site.extent;
  int found = -1;
  auto merit = [&](int at) { return std::pair(!claimed_[at], at >= from); };
  for (int position = first; position <= last; position++)
    if (matches(position) && (found < 0 || merit(position) > merit(found))) found = position;
  if (found >= 0) claimed_[found] = true;
  return found;
}

bool OriginFinder::holds(int position, const Constant &number) const {
  const Symbol *symbol = scope_.symbolAt(position);
  return symbol && symbol->kind == Symbol::Number &&
         symbol->literal.as(number.getType()) == &number;
}

int OriginFinder::fieldOf(const Site &site, const GEPOperator &address) {
  if (speller_.addressForm(address).first != Op::Member) return -1;
  auto matches = [&](int position) { return speller_.hopOf(position, address) >= 0; };
  return claim(site, matches, isa<Constant>(address) ? Anywhere : Unclaimed);
}

int OriginFinder::caseOf(const ConstantInt &value, int from) {
  constexpr int Reach = 4;  // past `:`, `default`, `:` and `case`
  for (int position = from + 1;
       position <= from + Reach + 1 && position < int(scope_.tokens.size()); position++)
    if (holds(position, value)) return position;
  return -1;
}

bool OriginFinder::addBitFieldPart(const Site &site, const ConstantInt &number, Origins &origins) {
  const Instruction &user = *site.user;
  StringRef name = stem(user);
  auto isBitField = [&](int at) { return scope_.symbolAt(at) && scope_.symbolAt(at)->bits.width; };
  int field = site.position;
  if (scope_.isOptimised() && (user.isBitwiseLogicOp() || user.isShift())) {
    constexpr int Beside = 3;
    for (int at = std::max(field - Beside, 0); at <= site.position + Beside; at++)
      if (at < int(scope_.tokens.size()) && isBitField(at) && !isBitField(field)) field = at;
  } else if (!name.starts_with("bf.")) {
    return false;
  }
  if (!isBitField(field) || !is_contained(user.operands(), &number)) return false;
  const Symbol *symbol = scope_.symbolAt(field);
  auto gives = [&](BitsPart part, const APInt &value) {
    return bitFieldPart(symbol->bits, part, value).sextOrTrunc(number.getBitWidth()) ==
           number.getValue();
  };
  if (name == "bf.set") {
    int literal = claim(
        site,
        [&](int position) {
          const Symbol *other = scope_.symbolAt(position);
          return other && other->kind == Symbol::Number &&
                 isa<ConstantInt>(other->literal.number) &&
                 gives(BitsPart::Placed,
                       cast<ConstantInt>(other->literal.as(Type::getInt64Ty(number.getContext())))
                           ->getValue());
        },
        Extent);
    if (literal >= 0) origins.of[&number] = {literal, {Op::Sym}, field};
    return literal >= 0;
  }
  // Two of a bit-field's shifts and masks may be equal, so the opcode decides which this is.
  bool masks = user.getOpcode() == Instruction::And, left = user.getOpcode() == Instruction::Shl;
  bool stores = any_of(user.users(), [](const User *next) { return stem(*next) == "bf.set"; });
  BitsPart part = masks ? (stores && name == "bf.clear" ? BitsPart::Hole : BitsPart::Mask)
                  : user.getOpcode() == Instruction::AShr ? BitsPart::RightShift
                  : left && !stores                       ? BitsPart::LeftShift
                                                          : BitsPart::Offset;
  bool tests = scope_.isOptimised() && masks && user.hasOneUse() && isa<ICmpInst>(user.user_back());
  if (scope_.isOptimised() && (tests || !gives(part, APInt())))
    part = !user.isBitwiseLogicOp()         ? BitsPart::Offset
           : gives(BitsPart::Hole, APInt()) ? BitsPart::Hole
                                            : BitsPart::PlacedMask;
  if (!gives(part, APInt())) return false;
  origins.of[&number] = {field, {Op(part), Op::Bits}};
  return true;
}

// Matches an index that an array's initialiser list implies.
bool OriginFinder::addElementIndex(const Site &site, const ConstantInt &number, Origins &origins) {
  StringRef name = stem(*site.user);
  bool isLength = name == "arrayinit.end";
  if (scope_.isOptimised() ||
      (!isLength && name != "arrayinit.element" && name != "arrayinit.start"))
    return false;
  // The lists within the one that is being written have their own indices.
  int depth = 0;
  for (int at = site.extent.first; at <= site.extent.last; at++) {
    const Token &token = scope_.tokens[at];
    depth += token.kind == LBrace;
    uint64_t count = isLength ? token.arrayLength : token.nextElement;
    if (depth <= 1 && count && number.equalsInt(count)) {
      origins.of[&number] = {at, {isLength ? Op::Elements : Op::Element}};
      return true;
    }
    depth -= token.kind == RBrace;
  }
  return false;
}

// Matches an integer that Clang converted a real literal to.
bool OriginFinder::addWholePart(const Site &site, const ConstantInt &number, Origins &origins) {
  auto matches = [&](int at) {
    const Symbol *symbol = scope_.symbolAt(at);
    auto whole =
        symbol && symbol->kind == Symbol::Number ? wholePart(symbol->literal) : std::nullopt;
    return whole && whole->as(number.getType()) == &number;
  };
  int position = claim(site, matches, Unclaimed);
  if (position >= 0) origins.of[&number] = {position, {Op::Sym, Op::Whole}};
  return position >= 0;
}

// Matches a number that the compiler derived from a literal, such as the 3 in `shl 3` for `x * 8`.
bool OriginFinder::addDerivedNumber(const Site &site, const ConstantInt &number, Origins &origins) {
  const Instruction &user = *site.user;
  auto give = [&](Test matches, std::vector<Op> ops) {
    int position = claim(site, matches, scope_.isOptimised() ? Extent : Unclaimed);
    if (position >= 0) origins.of[&number] = {position, ops};
    return position >= 0;
  };
  auto derive = [&](Op op) {
    auto matches = [&](int at) {
      const Symbol *symbol = scope_.symbolAt(at);
      return symbol && symbol->kind == Symbol::Number && symbol->literal.ownType->isIntegerTy() &&
             !symbol->literal.number->isNullValue() &&
             derived(symbol->literal, op).as(number.getType()) == &number;
    };
    return give(matches, {Op::Sym, op});
  };
  auto takesAsManyBytes = [&](int at) {
    const Symbol *symbol = scope_.symbolAt(at);
    return symbol && symbol->kind == Symbol::Type && symbol->declared->type->isStructTy() &&
           number.equalsInt(stackBytes(symbol->declared->type, user.getDataLayout()));
  };
  if (stem(user) == "overflow_arg_area.next") return give(takesAsManyBytes, {Op::StackSize});
  if (!scope_.isOptimised()) return stem(user) == "add.ptr" && derive(Op::Minus);
  auto isLength = [&](int at) {
    auto text = scope_.symbolAt(at) ? scope_.symbolAt(at)->string() : std::nullopt;
    return text && text->size() > 1 && number.equalsInt(text->size());
  };
  if (isa<CallInst>(user)) return give(isLength, {Op::Length});
  if (user.isShift()) return derive(Op::Log2);
  if (isa<ICmpInst>(user))
    return !number.isZero() && (derive(Op::Next) || derive(Op::Previous) || derive(Op::Minus));
  return derive(Op::Minus) ||
         (user.isBitwiseLogicOp() && (derive(Op::Previous) || derive(Op::Not)));
}

ArrayRef<int> OriginFinder::positionsOf(const Constant &number) {
  if (indexed_.insert(number.getType()).second)
    for (size_t at = 0; at < scope_.tokens.size(); at++)
      if (const Symbol *symbol = scope_.symbolAt(at); symbol && symbol->kind == Symbol::Number)
        positions_[symbol->literal.as(number.getType())].push_back(at);
  return positions_[&number];
}

// Finds the literal of a constant that the optimiser propagated from an assignment or a `return`.
int OriginFinder::movedNumber(const Site &site, const Constant &number) {
  namespace tok = clang::tok;
  // As `nearestToken`, among the tokens that hold the number.
  auto nearest = [&](Test matches) {
    ArrayRef<int> all = positionsOf(number);
    const int *right = lower_bound(all, site.position), *left = right;
    while (left != all.begin() || right != all.end()) {
      bool goesLeft = right == all.end() ||
                      (left != all.begin() && site.position - left[-1] <= *right - site.position);
      if (int at = goesLeft ? *--left : *right++; matches(at)) return at;
    }
    return -1;
  };
  auto follows = [&](std::initializer_list<tok::TokenKind> kinds) {
    return nearest([&](int at) {
      while (scope_.tokens[at - 1].kind == LParen || scope_.tokens[at - 1].kind == Cast) at--;
      return is_contained(kinds, scope_.tokens[at - 1].kind - FirstClangKind);
    });
  };
  int position = -1;
  if (isa<SwitchInst>(site.user))
    position = follows({tok::kw_case, tok::equalequal, tok::exclaimequal});
  if (isa<PHINode, SelectInst, ReturnInst, StoreInst>(site.user))
    position = follows({tok::equal, tok::kw_return, tok::question, tok::colon});
  auto *integer = dyn_cast<ConstantInt>(&number);
  if (position >= 0 || number.isNullValue() || (integer && integer->getValue().abs().isOne()))
    return position;
  return nearest([](int) { return true; });
}

bool OriginFinder::addNumber(const Site &site, const Constant &number, Origins &origins) {
  const Instruction &user = *site.user;
  auto *integer = dyn_cast<ConstantInt>(&number);
  if (integer && addBitFieldPart(site, *integer, origins)) return true;
  if (integer && addElementIndex(site, *integer, origins)) return true;
  // Clang generates these zeros and booleans itself, so no literal in the source matches them.
  if ((stem(user).starts_with("tobool") || stem(user) == "arraydecay") &&
      user.getNumOperands() > 1 && &number == user.operands().end()[-1])
    return false;
  if (number.getType()->isIntegerTy(1) &&
      (!isa<StoreInst, ReturnInst, CallInst>(user) || isa<IntrinsicInst>(user)))
    return false;
  if (scope_.isOptimised() && isa<GetElementPtrInst>(user) && number.getType()->isIntegerTy(32) &&
      is_contained(user.operands(), &number)) {
    auto isMember = [&](int at) {
      const Symbol *field = scope_.symbolAt(at);
      return field && !field->hops.empty() && integer->equalsInt(field->hops[0].index);
    };
    int position = claim(site, isMember, Extent);
    if (position >= 0) origins.of[&number] = {position, {Op::Ordinal}};
    return position >= 0;
  }
  int position = claim(
      site, [&](int at) { return holds(at, number); }, scope_.isOptimised() ? Extent : Unclaimed);
  // In `a = b = 0`, the inner store has already claimed the literal.
  for (int at = site.extent.last; position < 0 && isa<StoreInst>(user) && at > site.position; at--)
    if (holds(at, number)) position = at;
  // In `f(a = 2)` too, the store has claimed the literal before the call asks for it.
  auto isAssigned = [&](int at) {
    return holds(at, number) &&
           scope_.tokens[at - 1].kind == FirstClangKind + int(clang::tok::equal);
  };
  if (position < 0) position = claim(site, isAssigned, Extent);
  // An update of `table[3]`, a global, has the index in both its load and its store.
  if (position < 0 && !is_contained(user.operands(), &number))
    position = claim(site, [&](int at) { return holds(at, number); }, Extent);
  if (position < 0 && isa<ConstantFP>(number)) {
    // Clang turns `a - 2 * b` into a fused multiply-add by -2.
    auto isOpposite = [&](int at) {
      const Symbol *symbol = scope_.symbolAt(at);
      return symbol && symbol->kind == Symbol::Number && !symbol->literal.number->isNullValue() &&
             derived(symbol->literal, Op::Minus).as(number.getType()) == &number;
    };
    if (int at = claim(site, isOpposite, Extent); at >= 0) {
      origins.of[&number] = {at, {Op::Sym, Op::Minus}};
      return true;
    }
  }
  if (position < 0 && integer && addDerivedNumber(site, *integer, origins)) return true;
  if (position < 0 && integer && addWholePart(site, *integer, origins)) return true;
  if (position < 0 && scope_.isOptimised()) position = movedNumber(site, number);
  if (position >= 0) origins.of[&number] = {position, {Op::Sym}};
  return position >= 0;
}

void OriginFinder::add(const Site &site, const Value &operand, Origins &origins) {
  if (origins.of.contains(&operand)) return;
  auto named = [&](const Value &value, Test matches, std::vector<Op> after = {Op::Sym}) {
    int position = claim(site, matches, Anywhere);
    if (position >= 0) origins.of[&value] = {position, after};
  };
  auto isAddress = [&](int at, const Value *value) {
    return scope_.symbolAt(at) && scope_.symbolAt(at)->address == value;
  };
  auto *expression = dyn_cast<ConstantExpr>(&operand);
  if (auto slot = reference_.symbolOf.find(&operand); slot != reference_.symbolOf.end()) {
    named(operand, [&](int at) { return scope_.tokens[at].symbol == slot->second; });
  } else if (auto *argument = dyn_cast<Argument>(&operand)) {
    auto carries = [&](int at) {
      return scope_.symbolAt(at) &&
             is_contained(scope_.symbolAt(at)->arguments, argument->getArgNo());
    };
    // Before the body, the instructions that unpack arguments have no location.
    int position = site.user->getDebugLoc() ? claim(site, carries, Anywhere)
                                            : nearestToken(scope_, 0, carries);
    if (position < 0) return;
    unsigned part = argument->getArgNo() - scope_.symbolAt(position)->arguments.front();
    origins.of[&operand] = {position,
                            part ? std::vector{Op(part), Op::Param} : std::vector{Op::Param}};
  } else if (scope_.withheld->contains(&operand)) {
    const Constant *contents = cast<GlobalVariable>(operand).getInitializer();
    auto *text = dyn_cast<ConstantDataArray>(contents);
    if (!text || !text->isCString() || operand.getName().starts_with("switch")) {
      for (unsigned index = 0; const Constant *element = contents->getAggregateElement(index);
           index++)
        if (!isa<ConstantExpr>(element)) add(site, *element, origins);
      return;
    }
    std::string line = text->getAsCString().str() + "\n";
    named(operand,
          [&](int at) { return scope_.symbolAt(at) && scope_.symbolAt(at)->string() == line; },
          {Op::Line});
  } else if (isa<GlobalValue>(operand)) {
    auto folds = [&](int at) {
      return scope_.symbolAt(at) && scope_.symbolAt(at)->folded == &operand;
    };
    int position = scope_.isOptimised() ? -1 : claim(site, folds, Extent);
    if (position >= 0) return void(origins.of[&operand] = {position, {Op::Folded}});
    named(operand, [&](int at) { return isAddress(at, &operand); });
  } else if (isa<ConstantInt, ConstantFP, ConstantPointerNull>(operand)) {
    addNumber(site, cast<Constant>(operand), origins);
  } else if (auto *address = dyn_cast_or_null<GEPOperator>(expression)) {
    const Value *base = address->getPointerOperand();
    if (auto offset = speller_.byteOffset(*address))
      named(*base, [&](int at) {
        return isAddress(at, base) &&
               !pathFrom(scope_, at + 1, scope_.symbolAt(at)->declared, *offset).empty();
      });
    if (int field = fieldOf(site, *address); field >= 0) origins.of[&operand] = {field};
    for (const Use &index :
         reverse(drop_begin(address->indices(), speller_.addressForm(*address).second)))
      add(site, *index, origins);
    add(site, *base, origins);
  } else if (expression && !(expression->getOpcode() == Instruction::IntToPtr &&
                             addNumber(site, *expression, origins))) {
    for (const Use &part : reverse(expression->operands())) add(site, *part, origins);
  }
}

Origins OriginFinder::find(const Site &site, const Value &operand) {
  Origins origins;
  add(site, operand, origins);
  return origins;
}

}  // namespace codegen_ll
