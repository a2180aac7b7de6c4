#include "origins.h"

#include <llvm/IR/IntrinsicInst.h>

namespace codegen_ll {
using namespace llvm;

int OriginFinder::claim(const Instruction &user, function_ref<bool(int)> matches, bool anywhere) {
  int own = alignment_.position.lookup(&user);
  Span extent = alignment_.extent.lookup(&user);
  bool forwards = scope_.tokens[extent.first].kind == LBrace;  // an initialiser list
  int found = matches(own) && !(claimed_[own] && isa<StoreInst>(user)) ? own : -1;
  for (int step = 0; found < 0 && step <= extent.last - extent.first; step++) {
    int position = forwards ? extent.first + step : extent.last - step;
    if (!claimed_[position] && matches(position)) found = position;
  }
  // An update such as `x += 1` uses one token twice.
  for (int position = extent.first; found < 0 && anywhere && position <= extent.last; position++)
    if (matches(position)) found = position;
  if (found < 0 && anywhere) found = nearestToken(scope_, own, matches);
  if (found >= 0) claimed_[found] = true;
  return found;
}

bool OriginFinder::holds(int position, const Constant &number) const {
  const Symbol *symbol = scope_.symbolAt(position);
  return symbol && symbol->kind == Symbol::Number &&
         symbol->literal.as(number.getType()) == &number;
}

int OriginFinder::fieldOf(const Instruction &user, const GEPOperator &address) {
  if (speller_.addressForm(address).first != Op::Member) return -1;
  auto matches = [&](int position) { return speller_.hopOf(position, address) >= 0; };
  return claim(user, matches, false);
}

int OriginFinder::caseOf(const ConstantInt &value, int from) {
  constexpr int Reach = 4;  // past `:`, `default`, `:` and `case`
  for (int position = from + 1;
       position <= from + Reach + 1 && position < int(scope_.tokens.size()); position++)
    if (holds(position, value)) return position;
  return -1;
}

bool OriginFinder::addBitFieldPart(const Instruction &user, const ConstantInt &number,
                                   Origins &origins) {
  int field = alignment_.position.lookup(&user);
  const Symbol *symbol = scope_.symbolAt(field);
  StringRef name = stem(user);
  if (!symbol || !symbol->bits.width || !name.starts_with("bf.")) return false;
  auto gives = [&](BitsPart part, const APInt &value) {
    return bitFieldPart(symbol->bits, part, value).sextOrTrunc(number.getBitWidth()) ==
           number.getValue();
  };
  if (name == "bf.set") {
    int literal = claim(
        user,
        [&](int position) {
          const Symbol *other = scope_.symbolAt(position);
          return other && other->kind == Symbol::Number &&
                 isa<ConstantInt>(other->literal.number) &&
                 gives(BitsPart::Placed,
                       cast<ConstantInt>(other->literal.as(Type::getInt64Ty(number.getContext())))
                           ->getValue());
        },
        false);
    if (literal >= 0) origins.of[&number] = {literal, {Op::Sym}, field};
    return literal >= 0;
  }
  // Where two parts are equal, the instruction tells which one is meant.
  bool masks = user.getOpcode() == Instruction::And, left = user.getOpcode() == Instruction::Shl;
  bool stores = any_of(user.users(), [](const User *next) { return stem(*next) == "bf.set"; });
  BitsPart part = masks ? (stores && name == "bf.clear" ? BitsPart::Hole : BitsPart::Mask)
                  : user.getOpcode() == Instruction::AShr ? BitsPart::RightShift
                  : left && !stores                       ? BitsPart::LeftShift
                                                          : BitsPart::Offset;
  if (!gives(part, APInt())) return false;
  origins.of[&number] = {field, {Op(part), Op::Bits}};
  return true;
}

bool OriginFinder::addNumber(const Instruction &user, const Constant &number, Origins &origins) {
  auto *integer = dyn_cast<ConstantInt>(&number);
  if (integer && addBitFieldPart(user, *integer, origins)) return true;
  // These have a zero or a truth value of their own making.
  if (is_contained({"tobool", "arraydecay"}, stem(user)) && user.getNumOperands() > 1 &&
      &number == user.operands().end()[-1])
    return false;
  if (number.getType()->isIntegerTy(1) &&
      (!isa<StoreInst, ReturnInst, CallInst>(user) || isa<IntrinsicInst>(user)))
    return false;
  int position = claim(user, [&](int at) { return holds(at, number); }, false);
  // In `a = b = 0`, the inner store has claimed it.
  for (Span extent = alignment_.extent.lookup(&user);
       position < 0 && isa<StoreInst>(user) && extent.last > alignment_.position.lookup(&user);
       extent.last--)
    if (holds(extent.last, number)) position = extent.last;
  if (position >= 0) origins.of[&number] = {position, {Op::Sym}};
  if (position >= 0 || !integer || stem(user) != "add.ptr") return position >= 0;
  Constant *negated = ConstantInt::get(number.getType(), -integer->getValue());
  position = claim(
      user,
      [&](int at) {
        return holds(at, *negated) && scope_.symbolAt(at)->literal.ownType->isIntegerTy();
      },
      false);
  if (position >= 0) origins.of[&number] = {position, {Op::Sym, Op::Minus}};
  return position >= 0;
}

void OriginFinder::add(const Instruction &user, const Value &operand, Origins &origins) {
  if (origins.of.contains(&operand)) return;
  auto named = [&](function_ref<bool(int)> matches, std::vector<Op> after) {
    int position = claim(user, matches, true);
    if (position >= 0) origins.of[&operand] = {position, after};
  };
  auto *expression = dyn_cast<ConstantExpr>(&operand);
  if (auto slot = reference_.symbolOf.find(&operand); slot != reference_.symbolOf.end()) {
    named([&](int at) { return scope_.tokens[at].symbol == slot->second; }, {Op::Sym});
  } else if (auto *argument = dyn_cast<Argument>(&operand)) {
    auto carries = [&](int at) {
      return scope_.symbolAt(at) &&
             is_contained(scope_.symbolAt(at)->arguments, argument->getArgNo());
    };
    // Before the body, the instructions that unpack arguments have no location.
    int position =
        user.getDebugLoc() ? claim(user, carries, true) : nearestToken(scope_, 0, carries);
    if (position < 0) return;
    unsigned part = argument->getArgNo() - scope_.symbolAt(position)->arguments.front();
    origins.of[&operand] = {position,
                            part ? std::vector{Op(part), Op::Param} : std::vector{Op::Param}};
  } else if (isa<GlobalValue>(operand)) {
    named([&](int at) { return scope_.symbolAt(at) && scope_.symbolAt(at)->address == &operand; },
          {Op::Sym});
  } else if (isa<ConstantInt, ConstantFP, ConstantPointerNull>(operand)) {
    addNumber(user, cast<Constant>(operand), origins);
  } else if (auto *address = dyn_cast_or_null<GEPOperator>(expression)) {
    if (int field = fieldOf(user, *address); field >= 0) origins.of[&operand] = {field};
    for (const Use &index :
         reverse(drop_begin(address->indices(), speller_.addressForm(*address).second)))
      add(user, *index, origins);
    add(user, *address->getPointerOperand(), origins);
  } else if (expression && !(expression->getOpcode() == Instruction::IntToPtr &&
                             addNumber(user, *expression, origins))) {
    for (const Use &part : reverse(expression->operands())) add(user, *part, origins);
  }
}

Origins OriginFinder::find(const Instruction &user, const Value &operand) {
  Origins origins;
  add(user, operand, origins);
  return origins;
}

}  // namespace codegen_ll
