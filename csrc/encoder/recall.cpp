#include "encoder/recall.h"

#include <llvm/IR/InstIterator.h>

namespace codegen_ll {
using namespace llvm;

Recaller::Recaller(const Scope &scope, const Reference &reference, const Alignment &alignment,
                   Speller &out, OriginFinder &finder)
    : scope_(scope), reference_(reference), alignment_(alignment), out_(out), finder_(finder) {
  if (!scope.isOptimised()) return;
  for (auto [variable, symbol] : enumerate(scope.symbols)) {
    if (symbol.isVariable()) variableNames_.insert(symbol.name);
    if (symbol.arguments.size() == 1)
      variablesOf_[reference.body->getArg(symbol.arguments[0])].push_back(variable);
  }
  DenseSet<const Value *> copied;
  for (const Assignment &assignment : reference.assignments) {
    auto [position, variable, value, isCopy] = assignment;
    auto names = [&](int at) { return scope.tokens[at].symbol == assignment.variable; };
    Span extent = reference.landmarks.extentOf(position);
    int madeAt = isa<Instruction>(value) ? alignment.position.lookup(value) : -1;
    if (!isCopy && !bindingOf(*value) && extent.first <= madeAt && madeAt <= extent.last) {
      bindNear(*value, position, names);
    } else if (any_of(reference.mentions.lookup(value), names)) {
      copies_.push_back(assignment);
      if (!isa<PHINode, SelectInst>(value)) copied.insert(value);
    }
  }
  sort(copies_, [](auto &one, auto &other) {
    return std::pair(one.position, one.variable) > std::pair(other.position, other.variable);
  });
  for (const Instruction &instruction : instructions(reference.body))
    if (!bindingOf(instruction) && !copied.contains(&instruction)) planBinding(instruction);
}

void Recaller::bindNear(const Value &value, int position, function_ref<bool(int)> isVariable) {
  int token = nearestToken(scope_, position, isVariable);
  if (token < 0) return;
  bindings_[&value] = {token, scope_.tokens[token].symbol};
  variablesOf_[&value].push_back(scope_.tokens[token].symbol);
}

// Chooses a variable for a value that has no single assignment in the source, such as a phi.
void Recaller::planBinding(const Instruction &instruction) {
  auto isVariable = [&](int at) {
    return scope_.symbolAt(at) && scope_.symbolAt(at)->isVariable();
  };
  int position = alignment_.position.lookup(&instruction);
  StringRef name = instruction.getName().split('.').first;
  if (isa<AllocaInst>(instruction)) return;
  if (name == "indvars") {  // IndVarSimplify's widened counter: find its variable by its step.
    if (auto *phi = dyn_cast<PHINode>(&instruction))
      for (const Value *step : phi->incoming_values())
        if (step->getName().starts_with("indvars.iv.next"))
          position = alignment_.position.lookup(step);
    return bindNear(instruction, position, isVariable);
  }
  if (isa<PHINode>(instruction) && variableNames_.contains(name))
    return bindNear(instruction, position,
                    [&](int at) { return isVariable(at) && scope_.symbolAt(at)->name == name; });
  for (int mention : reference_.mentions.lookup(&instruction))
    if (isVariable(mention) && !isa<LoadInst, CastInst, CmpInst, GetElementPtrInst>(instruction))
      return bindNear(instruction, position, [&](int at) {
        return scope_.tokens[at].symbol == scope_.tokens[mention].symbol;
      });
}

const Recaller::Binding *Recaller::bindingOf(const Value &value) const {
  auto found = bindings_.find(&value);
  return found == bindings_.end() ? nullptr : &found->second;
}

bool Recaller::holds(int variable, const Value &value) const {
  auto held = out_.machine.valueOfVariable(variable);
  return held && (isa<Argument>(value) ? held->value == &value
                                       : ids_.contains(&value) && held->id == idOf(value));
}

void Recaller::copyBefore(int position, const Instruction &next) {
  for (; !copies_.empty() && copies_.back().position < position; copies_.pop_back()) {
    auto [at, variable, value, _] = copies_.back();
    bool isAtHand =
        isa<Argument>(value) || (ids_.contains(value) && out_.machine.nameOfValue(idOf(*value)));
    if (!isAtHand || holds(variable, *value) ||
        !push(*value, {&next, at, reference_.landmarks.extentOf(at)}))
      continue;
    out_.moveTo(nearestToken(scope_, at, [&](int token) {
      return scope_.tokens[token].symbol == copies_.back().variable;
    }));
    out_.write(Op::Bind);
    variablesOf_[value].push_back(variable);
  }
}

// Where the source repeats an expression that the optimiser computed once, writes the expression
// again, followed by `same`.
bool Recaller::pushRepeat(const Instruction &instruction, const Site &site) {
  const auto &stack = out_.machine.stack();
  bool inPhi = !stack.empty() && stack.back().kind == Machine::Entry::Edge;
  if (inPhi || isa<PHINode, SelectInst, AllocaInst>(instruction)) return false;
  int own = locate(scope_, reference_, instruction), repeat = -1;
  for (int mention : reference_.mentions.lookup(&instruction)) {
    const Symbol *symbol = scope_.symbolAt(mention);
    bool isRead = symbol && symbol->isVariable() && own >= 0 &&
                  scope_.tokens[mention].symbol != scope_.tokens[own].symbol;
    // A load's value may have been forwarded from a store, so only a token of the same kind counts
    // as a repeat of the expression.
    if (mention != own && own >= 0 && !isRead &&
        scope_.tokens[mention].kind == scope_.tokens[own].kind && site.extent.first <= mention &&
        mention <= site.extent.last && (repeat < 0 || repeat < out_.position()))
      repeat = mention;
  }
  if (repeat < 0) return false;
  Span extent = reference_.landmarks.extentOf(repeat);
  bool endsInBracket = scope_.tokens[alignment_.position.lookup(&instruction)].kind == RSquare ||
                       isa<CallInst>(instruction);
  writeAgain({&instruction, endsInBracket ? extent.last : repeat, extent});
  out_.endWord();
  out_.write(Op::Same, out_.machine.rankAmongSame(idOf(instruction)));
  return true;
}

bool Recaller::push(const Value &value, const Site &site) {
  auto *instruction = dyn_cast<Instruction>(&value);
  if (instruction && !(ids_.contains(&value) && out_.machine.nameOfValue(idOf(value))))
    throw Unsupported("a value that is used above its definition");
  SmallVector<int, 1> variables = variablesOf_.lookup(&value);
  erase_if(variables, [&](int variable) { return !holds(variable, value); });
  auto names = [&](int at) { return is_contained(variables, scope_.tokens[at].symbol); };
  int token = variables.empty() ? -1 : finder_.claimForwards(site, out_.position(), names);
  if (token < 0 && instruction && pushRepeat(*instruction, site)) return true;
  if (token < 0 && !variables.empty()) token = nearestToken(scope_, site.position, names);
  if (token >= 0) {
    out_.moveTo(token);
    out_.write(Op::Var);
  } else if (instruction) {
    Machine::Name name = *out_.machine.nameOfValue(idOf(value));
    out_.moveTo(name.position);
    out_.write(Op::Value, name.rank);
  }
  return token >= 0 || instruction;
}

}  // namespace codegen_ll
