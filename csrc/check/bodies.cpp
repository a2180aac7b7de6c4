#include "check/bodies.h"

#include <llvm/IR/AssemblyAnnotationWriter.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/FormattedStream.h>

#include "check/draft.h"
#include "ir/annotations.h"
#include "ir/ir.h"
#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;
namespace {

constexpr const char *ClangsMark = "codegen_ll.from_clang";

void keepName(const Scope &scope, int symbol, const Value *block,
              DenseMap<const Value *, std::string> &kept) {
  if (scope.symbols[symbol].addressTaken)
    kept[block] = scope.symbols[symbol].name + "." + std::to_string(symbol);
}

void removeBody(Unit &unit, size_t index) {
  Function &function = *unit.scopes.at(index).function;
  for (BasicBlock &block : function) block.dropAllReferences();
  while (!function.empty()) function.begin()->eraseFromParent();
  unit.references[index] = {};
}

class ClangsBodyNote : public AssemblyAnnotationWriter {
  void emitFunctionAnnot(const Function *function, formatted_raw_ostream &stream) override {
    if (function->getMetadata(ClangsMark)) stream << "; This body is Clang's, not the model's.\n";
  }
};

}  // namespace

std::string referenceText(Unit &unit, size_t function, Rendering rendering) {
  const Reference &reference = unit.reference(function);
  DenseMap<const Value *, std::string> kept;
  for (auto [value, symbol] : reference.symbolOf)
    keepName(unit.scopes[function], symbol, value, kept);
  return render(*reference.body, reference.body->getName(), rendering, kept);
}

Verdict buildAndVerify(const Unit &unit, size_t function, const Body &body, Rendering rendering) {
  const Scope &scope = unit.scopes.at(function);
  Verdict verdict;
  try {
    Draft draft(scope, body);
    DenseMap<const Value *, std::string> kept;
    for (auto [symbol, block] : draft.labelled) keepName(scope, symbol, block, kept);
    raw_string_ostream problems(verdict.problem);
    // With a stream, the verifier first numbers the whole module.
    if (verifyFunction(*draft.function)) verifyFunction(*draft.function, &problems);
    verdict.text = render(*draft.function, scope.function->getName(), rendering, kept);
  } catch (const InvalidProgram &error) {
    verdict.problem = error.what();
  }
  return verdict;
}

Comparison compare(Unit &unit, size_t function, const Body &body) {
  std::string reference = referenceText(unit, function, Rendering::Common);
  Comparison comparison{buildAndVerify(unit, function, body, Rendering::Common)};
  comparison.exact = comparison.problem.empty() && comparison.text == reference;
  return comparison;
}

Behaviour tryOut(Unit &unit, size_t function, const Body &body, unsigned inputs, bool thorough) {
  const Function &reference = unit.unoptimised(function);
  Draft draft(unit.scopes.at(function), body);
  if (verifyFunction(*draft.function)) throw InvalidProgram("the function does not verify");
  return compareBehaviour(reference, *draft.function, inputs, thorough);
}

void install(Unit &unit, size_t index, const Body &body) {
  const Scope &scope = unit.scopes.at(index);
  Function &function = *scope.function;
  Draft draft(scope, body);
  if (keepsAnnotations(*unit.module)) copyAnnotations(function, *draft.function);
  // A static table of label addresses is global data. Point it at the model's blocks.
  for (auto [value, symbol] : unit.references[index].symbolOf)
    if (BlockAddress *address =
            isa<BasicBlock>(value) ? BlockAddress::lookup(cast<BasicBlock>(value)) : nullptr)
      for (auto [label, block] : draft.labelled)
        if (label == symbol) address->replaceAllUsesWith(BlockAddress::get(block));
  removeBody(unit, index);
  function.splice(function.end(), draft.function.get());
  for (auto [from, to] : zip(draft.function->args(), function.args())) from.replaceAllUsesWith(&to);
  draft.function->replaceAllUsesWith(&function);
}

void leaveDeclared(Unit &unit, size_t index) {
  removeBody(unit, index);
  Function &function = *unit.scopes[index].function;
  // A static function that is missing must not be taken from a library that has the same name.
  bool wasStatic = function.hasLocalLinkage();
  function.deleteBody();
  function.setComdat(nullptr);
  if (wasStatic) function.setVisibility(GlobalValue::HiddenVisibility);
}

void markAsClangs(Unit &unit, size_t index) {
  unit.reference(index).body->setMetadata(ClangsMark, MDNode::get(unit.context, {}));
}

std::string finish(Unit &unit) {
  unit.beforeOptimising.reset();
  for (GlobalAlias &alias : make_early_inc_range(unit.module->aliases())) {
    auto *target = dyn_cast_or_null<Function>(alias.getAliaseeObject());
    if (!target || !target->isDeclaration()) continue;  // LLVM has no aliases of declarations
    Function *declared =
        Function::Create(target->getFunctionType(), GlobalValue::ExternalLinkage, "", *unit.module);
    declared->takeName(&alias);
    alias.replaceAllUsesWith(declared);
    alias.eraseFromParent();
  }
  SmallPtrSet<const GlobalValue *, 32> defined;
  for (const Scope &scope : unit.scopes) defined.insert(scope.function);
  for (GlobalValue *global : to_vector(make_pointer_range(unit.module->global_values()))) {
    global->removeDeadConstantUsers();
    if (global->use_empty() && !defined.contains(global) &&
        (global->isDeclaration() || global->hasPrivateLinkage()))
      global->eraseFromParent();
  }
  unit.scopes.clear();  // their symbols may be gone
  unit.references.clear();
  std::string text;
  raw_string_ostream stream(text);
  ClangsBodyNote note;
  unit.module->print(stream, &note);
  return text;
}

}  // namespace codegen_ll
