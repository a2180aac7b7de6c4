#include "check/bodies.h"

#include <llvm/IR/AssemblyAnnotationWriter.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/FormattedStream.h>
#include <llvm/Support/SaveAndRestore.h>

#include "check/draft.h"
#include "check/surroundings.h"
#include "ir/annotations.h"
#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;
namespace {

constexpr const char *ClangsMark = "codegen_ll.from_clang", *LevelMark = "codegen_ll.level";

// Throws if a candidate names a table or string that the optimiser made for a reference. Those lie
// in the same module, but a candidate must build its own.
void refuseWithheld(const Unit &unit, const User &user) {
  for (const Value *operand : user.operand_values())
    if (unit.madeByOptimiser.contains(operand))
      throw InvalidProgram(("use of undefined value '@" + operand->getName() + "'").str());
    else if (isa<ConstantExpr, ConstantAggregate>(operand))
      refuseWithheld(unit, *cast<User>(operand));
}

// A draft whose calls also have what the compiler's flags add to them. A foreign module comes
// from a system that knew the flags, so it is taken as it is.
class CompleteDraft : public Draft {
 public:
  CompleteDraft(const Unit &unit, size_t index, const Body &body)
      : CompleteDraft(unit, index, body, unit.module->getFunctionList().back()) {}

 private:
  CompleteDraft(const Unit &unit, size_t index, const Body &body, Function &lastKnown)
      : Draft(unit.scopes.at(index), body) {
    if (std::holds_alternative<std::shared_ptr<ForeignModule>>(body)) return;
    unit.callDefaults.addTo(*function);
    if (std::holds_alternative<Program>(body)) return;
    for (const Instruction &instruction : instructions(*function))
      refuseWithheld(unit, instruction);
    // Text can declare a function, and a false `noreturn` on that would affect every caller.
    for (Function &added : make_range(++lastKnown.getIterator(), unit.module->end()))
      if (added.isDeclaration() && !added.isIntrinsic()) added.setAttributes({});
  }
};

// Pairs each of Clang's blocks whose address is in global data, such as a static table of labels,
// with the draft's block that the data is to point at. That is null if the draft has none.
std::vector<std::pair<BlockAddress *, BasicBlock *>> labelsInData(const Reference &reference,
                                                                  const Draft &draft,
                                                                  const Body &body) {
  std::vector<std::pair<BlockAddress *, BasicBlock *>> labels;
  DenseMap<int, BasicBlock *> labelled(draft.labelled.begin(), draft.labelled.end());
  Function::iterator next = draft.function->begin();
  for (BasicBlock &block : *reference.body) {
    BasicBlock *own = next == draft.function->end() ? nullptr : &*next++;
    BlockAddress *address = BlockAddress::lookup(&block);
    if (!address || all_of(address->users(), IsaPred<Instruction>)) continue;
    // Words name a label by its token. Text has only the order of its blocks.
    if (std::holds_alternative<Program>(body)) {
      auto symbol = reference.symbolOf.find(&block);
      own = symbol == reference.symbolOf.end() ? nullptr : labelled.lookup(symbol->second);
    }
    labels.emplace_back(address, own);
  }
  return labels;
}

// Checks what equal text does not show: labels in tables, hints, and a foreign module's globals.
std::string objectionTo(Unit &unit, size_t index, const Draft &draft, const Body &body) {
  const Reference &reference = unit.reference(index);
  auto position = [](const BasicBlock *block) {
    return block ? std::distance(block->getParent()->begin(), block->getIterator()) : -1;
  };
  for (auto [address, own] : labelsInData(reference, draft, body))
    if (position(own) != position(address->getBasicBlock()))
      return "a label whose address is in a table stands at another block";
  auto *foreign = std::get_if<std::shared_ptr<ForeignModule>>(&body);
  const Module *theirs = foreign ? &(*foreign)->module : nullptr;
  PromiseChecker promises(*reference.body, unit.unoptimised(index), theirs);
  std::string objection = promises.checkBody(*draft.function);
  if (!objection.empty() || !theirs) return objection;
  return checkSurroundings(*theirs->getFunction(reference.body->getName()), *reference.body,
                           promises);
}

Verdict verdictOn(const Draft &draft, const Scope &scope, Rendering rendering) {
  Verdict verdict;
  raw_string_ostream problems(verdict.problem);
  // Given a stream, the verifier first numbers the whole module, so most calls go without.
  if (verifyFunction(*draft.function)) verifyFunction(*draft.function, &problems);
  verdict.text = render(*draft.function, scope.function->getName(), rendering);
  return verdict;
}

void removeBody(Unit &unit, size_t index) {
  Function &function = *unit.scopes.at(index).function;
  for (BasicBlock &block : function) block.dropAllReferences();
  while (!function.empty()) function.begin()->eraseFromParent();
  unit.references[index] = {};
}

void mark(Function &function) {
  function.setMetadata(ClangsMark, MDNode::get(function.getContext(), {}));
}

// If a static function is missing, the linker must not take a library's of the same name.
void makeDeclaration(Function &function, bool wasStatic) {
  function.deleteBody();
  function.setComdat(nullptr);
  if (wasStatic) function.setVisibility(GlobalValue::HiddenVisibility);
}

// LLVM allows no alias of a declaration, and no ifunc whose resolver is one.
void declareIfUndefined(GlobalValue &global, const GlobalObject *target) {
  if (!target || !target->isDeclaration()) return;
  auto *type = dyn_cast<FunctionType>(global.getValueType());
  if (!type) type = FunctionType::get(Type::getVoidTy(global.getContext()), false);
  Function *declared =
      Function::Create(type, GlobalValue::ExternalLinkage, "", *global.getParent());
  makeDeclaration(*declared, global.hasLocalLinkage());
  declared->takeName(&global);
  global.replaceAllUsesWith(declared);
  global.eraseFromParent();
}

// Drafts and the names in dead code leave such globals behind.
void dropUnused(Unit &unit) {
  SmallPtrSet<const GlobalValue *, 32> defined;
  for (const Scope &scope : unit.scopes) defined.insert(scope.function);
  SmallVector<GlobalValue *> globals;
  for (GlobalValue &global : unit.module->global_values()) globals.push_back(&global);
  // In reverse, data goes first, and with it the last uses of some declarations.
  for (GlobalValue *global : reverse(globals)) {
    global->removeDeadConstantUsers();
    if (global->use_empty() && !defined.contains(global) &&
        (global->isDeclaration() || global->hasPrivateLinkage()))
      global->eraseFromParent();
  }
}

// The verifier wants a location on each call in a function that has debug information.
void locateAtHeader(Function &function) {
  if (DISubprogram *subprogram = function.getSubprogram())
    for (Instruction &instruction : instructions(function))
      instruction.setDebugLoc(
          DILocation::get(function.getContext(), subprogram->getLine(), 0, subprogram));
}

// `reference` has the same instructions in another context, so its metadata cannot be shared.
void copyLines(const Function &reference, Function &function) {
  DISubprogram *subprogram = function.getSubprogram();
  if (!subprogram) return;
  LLVMContext &context = function.getContext();
  for (auto [from, to] : zip(instructions(reference), instructions(function))) {
    const DILocation *location = from.getDebugLoc();
    if (!location) {
      if (!isa<CallBase>(to)) to.setDebugLoc({});
      continue;
    }
    DILocalScope *scope = subprogram;
    if (location->getFilename() != subprogram->getFilename())
      scope = DILexicalBlockFile::get(
          context, scope, DIFile::get(context, location->getFilename(), location->getDirectory()),
          0);
    to.setDebugLoc(DILocation::get(context, location->getLine(), location->getColumn(), scope));
  }
}

class BodyNotes : public AssemblyAnnotationWriter {
  void emitFunctionAnnot(const Function *function, formatted_raw_ostream &stream) override {
    if (function->getMetadata(ClangsMark)) stream << "; This body is Clang's, not the model's.\n";
    if (const MDNode *level = function->getMetadata(LevelMark))
      stream << "; This body is at " << cast<MDString>(level->getOperand(0))->getString() << ".\n";
  }
};

}  // namespace

std::string referenceText(Unit &unit, size_t function, Rendering rendering) {
  const Function &body = *unit.reference(function).body;
  return render(body, body.getName(), rendering);
}

Verdict buildAndVerify(const Unit &unit, size_t function, const Body &body, Rendering rendering) {
  try {
    return verdictOn(CompleteDraft(unit, function, body), unit.scopes[function], rendering);
  } catch (const InvalidProgram &error) {
    return {"", error.what()};
  }
}

Comparison compare(Unit &unit, size_t function, const Body &body) {
  std::string reference = referenceText(unit, function, Rendering::Common);
  try {
    CompleteDraft draft(unit, function, body);
    Comparison comparison{verdictOn(draft, unit.scopes[function], Rendering::Common)};
    if (!comparison.problem.empty() || comparison.text != reference) return comparison;
    comparison.objection = objectionTo(unit, function, draft, body);
    comparison.exact = comparison.objection.empty();
    return comparison;
  } catch (const InvalidProgram &error) {
    return {{"", error.what()}};
  }
}

Behaviour tryOut(Unit &unit, size_t function, const Body &body, unsigned inputs, bool thorough) {
  const Function &reference = unit.unoptimised(function);
  Draft draft(unit.scopes.at(function), body);
  if (verifyFunction(*draft.function)) throw InvalidProgram("the function does not verify");
  return compareBehaviour(reference, *draft.function, inputs, thorough);
}

void install(Unit &unit, size_t index, const Body &body, bool exact) {
  Function &function = *unit.scopes.at(index).function;
  CompleteDraft draft(unit, index, body);
  if (exact && keepsAnnotations(*unit.module)) copyAnnotations(function, *draft.function);
  if (unit.references[index].body)
    for (auto [address, own] : labelsInData(unit.references[index], draft, body))
      if (own) address->replaceAllUsesWith(BlockAddress::get(own));
  removeBody(unit, index);
  function.splice(function.end(), draft.function.get());
  for (auto [from, to] : zip(draft.function->args(), function.args())) from.replaceAllUsesWith(&to);
  draft.function->replaceAllUsesWith(&function);
  if (!exact) locateAtHeader(function);
}

void installFrom(Unit &unit, size_t index, Unit &other, size_t counterpart, const Body &body,
                 bool exact) {
  Scope &scope = unit.scopes.at(index);
  // Words name strings, static variables and labels by their tokens, so they can be run here too.
  SaveAndRestore level(scope.level, other.scopes.at(counterpart).level);
  {
    CompleteDraft draft(unit, index, body);
    if (render(*draft.function, scope.function->getName(), Rendering::Common) !=
        buildAndVerify(other, counterpart, body, Rendering::Common).text)
      throw InvalidProgram("the body means something else in the module of the level asked for");
    for (auto [address, own] : labelsInData(unit.references[index], draft, body))
      if (!own || !std::holds_alternative<Program>(body))
        throw InvalidProgram("the body lacks a label whose address is in a table");
  }
  install(unit, index, body, false);
  if (exact) copyLines(*other.reference(counterpart).body, *scope.function);
}

// Its linkage stays until `finish`: the references that are yet to be optimised depend on it.
void leaveDeclared(Unit &unit, size_t index) { removeBody(unit, index); }

void markAsClangs(Unit &unit, size_t index, bool optimised) {
  if (!optimised && unit.references.at(index).optimised)
    throw std::logic_error("Clang's body of this function has been optimised");
  mark(optimised ? *unit.reference(index).body : *unit.scopes.at(index).function);
}

void markLevel(Unit &unit, size_t index, StringRef level) {
  unit.scopes.at(index).function->setMetadata(
      LevelMark, MDNode::get(unit.context, MDString::get(unit.context, level)));
}

std::string finish(Unit &unit) {
  unit.beforeOptimising.reset();
  for (Function *function : unit.generated()) mark(*function);
  for (const Scope &scope : unit.scopes)
    if (scope.function->empty())
      makeDeclaration(*scope.function, scope.function->hasLocalLinkage());
  for (GlobalIFunc &ifunc : make_early_inc_range(unit.module->ifuncs()))
    declareIfUndefined(ifunc, ifunc.getResolverFunction());
  for (GlobalAlias &alias : make_early_inc_range(unit.module->aliases()))
    declareIfUndefined(alias, alias.getAliaseeObject());
  dropUnused(unit);
  unit.scopes.clear();  // their symbols may be gone
  unit.references.clear();
  std::string text;
  raw_string_ostream stream(text);
  BodyNotes notes;
  unit.module->print(stream, &notes);
  return text;
}

}  // namespace codegen_ll
