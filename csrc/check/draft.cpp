#include "check/draft.h"

#include <llvm/IR/InstIterator.h>

#include "ir/importer.h"
#include "ir/ir.h"
#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;

void Draft::Eraser::operator()(Function *function) const {
  function->dropAllReferences();
  function->replaceAllUsesWith(PoisonValue::get(function->getType()));
  function->eraseFromParent();
}

Draft::Draft(const Scope &scope, const Body &body) {
  std::visit([&](const auto &given) { fill(scope, given); }, body);
  if (function->getFunctionType() != scope.function->getFunctionType())
    throw InvalidProgram("the signature differs");
}

void Draft::fill(const Scope &scope, const Program &program) {
  Function &declared = *scope.function;
  function.reset(Function::Create(declared.getFunctionType(), GlobalValue::ExternalLinkage, "",
                                  declared.getParent()));
  function->copyAttributesFrom(&declared);
  function->setLinkage(declared.getLinkage());
  Machine machine(scope, function.get());
  for (const Word &word : program) machine.run(word);
  if (!machine.finished()) throw InvalidProgram("the function has no end");
  labelled = machine.labelledBlocks();
}

// Text without alignments gets LLVM's preferred one for a slot. Clang gives it the ABI's.
static void restoreAlignments(Function &function) {
  constexpr unsigned LargeArray = 16;
  const DataLayout &layout = function.getDataLayout();
  for (Instruction &instruction : instructions(function))
    if (auto *slot = dyn_cast<AllocaInst>(&instruction)) {
      Type *type = slot->getAllocatedType();
      bool large = type->isArrayTy() && layout.getTypeAllocSize(type) >= LargeArray;
      slot->setAlignment(std::max(layout.getABITypeAlign(type), Align(large ? LargeArray : 1)));
    }
}

void Draft::fill(const Scope &scope, const std::string &text) {
  Module &module = *scope.function->getParent();
  DenseSet<GlobalValue *> before;
  for (GlobalValue &global : module.global_values()) before.insert(&global);
  std::string problem = parseInto(text, module);
  Function *parsed = module.getFunction(DraftName);
  if (problem.empty() && (!parsed || parsed->isDeclaration())) problem = "no function is defined";
  // Of what the text has added, only declarations and private constants may stay.
  SmallVector<GlobalValue *> unwanted;
  for (GlobalValue &global : module.global_values()) {
    if (before.contains(&global)) continue;
    bool harmless = &global == parsed || global.isDeclaration() ||
                    (isa<GlobalVariable>(global) && global.hasPrivateLinkage());
    if (!problem.empty() || !harmless)
      unwanted.push_back(&global);
    else if (!global.isDeclaration())
      global.setName(".str");
  }
  for (GlobalValue *global : unwanted)
    global->replaceAllUsesWith(PoisonValue::get(global->getType()));
  for (GlobalValue *global : unwanted) global->eraseFromParent();
  if (!problem.empty()) throw InvalidProgram(StringRef(problem).split('\n').first.str());
  function.reset(parsed);
  if (!StringRef(text).contains(", align ")) restoreAlignments(*parsed);
}

void Draft::fill(const Scope &scope, const std::shared_ptr<ForeignModule> &foreign) {
  if (!foreign->problem.empty())
    throw InvalidProgram(StringRef(foreign->problem).split('\n').first.str());
  Function *given = foreign->module.getFunction(scope.function->getName());
  if (!given || given->isDeclaration())
    throw InvalidProgram("the module does not define the function");
  function.reset(Function::Create(given->getFunctionType(), given->getLinkage(), "",
                                  scope.function->getParent()));
  Importer(*scope.function->getParent(), false).copyBody(*given, *function);
  function->replaceUsesWithIf(scope.function,
                              [](Use &use) { return isa<Instruction>(use.getUser()); });
}

}  // namespace codegen_ll
