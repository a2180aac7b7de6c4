#include "check/draft.h"

#include <llvm/IR/InstIterator.h>

#include "ir/importer.h"
#include "ir/ir.h"
#include "ir/ssa.h"
#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;

void Draft::Eraser::operator()(Function *function) const {
  bool installed = function->empty();
  function->dropAllReferences();
  function->replaceAllUsesWith(PoisonValue::get(function->getType()));
  function->eraseFromParent();
  if (installed) return;
  for (Value *global : imported)
    if (auto *variable = dyn_cast_or_null<GlobalVariable>(global))
      variable->setInitializer(nullptr);
  for (Value *value : imported)
    if (auto *global = cast_or_null<GlobalValue>(value)) {
      global->removeDeadConstantUsers();
      if (global->use_empty()) global->eraseFromParent();
    }
}

void Draft::BorrowedNames::exchange() const {
  for (auto [one, other] : namesakes) {
    std::string name = one->getName().str(), othersName = other->getName().str();
    one->setName("");
    other->setName(name);
    one->setName(othersName);
  }
}

Draft::Draft(const Scope &scope, const Body &body) {
  std::visit([&](const auto &given) { fill(scope, given); }, body);
  if (scope.level == Level::SSA) orderPhis(*function);
  if (function->getFunctionType() == scope.function->getFunctionType()) return;
  std::string problem;
  raw_string_ostream(problem) << "the signature differs: it is " << *function->getFunctionType()
                              << ", and Clang's is " << *scope.function->getFunctionType();
  throw InvalidProgram(problem);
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

// The parser gives an alloca without an alignment LLVM's preferred one, but Clang uses the ABI's.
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

// The names of a foreign body's blocks mean nothing, so a block stands for the label that is at the
// same place in Clang's body.
static auto labelsByPlace(const Reference &reference, Function &function) {
  std::vector<std::pair<int, BasicBlock *>> labelled;
  for (auto [clangs, block] : zip(*reference.body, function))
    if (auto found = reference.symbolOf.find(&clangs); found != reference.symbolOf.end())
      labelled.emplace_back(found->second, &block);
  return labelled;
}

void Draft::fill(const Scope &scope, const std::shared_ptr<ForeignModule> &foreign) {
  if (!foreign->problem.empty()) throw InvalidProgram(foreign->problem);
  Module &module = *scope.function->getParent();
  Function *given = foreign->module.getFunction(scope.function->getName());
  if (!given || given->isDeclaration())
    throw InvalidProgram(("the answer does not define @" + scope.function->getName()).str());
  const Reference &reference = foreign->unit->reference(&scope - foreign->unit->scopes.data());
  function.reset(Function::Create(given->getFunctionType(), given->getLinkage(), "", &module));
  Importer importer(module, false);
  importer.copyBody(*given, *function);
  append_range(function.get_deleter().imported, make_second_range(importer.imported));
  function->replaceUsesWithIf(scope.function,
                              [](Use &use) { return !isa<BlockAddress>(use.getUser()); });
  labelled = labelsByPlace(reference, *function);
  for (auto &[name, type] : foreign->renamed)
    if (StructType *holder = StructType::getTypeByName(module.getContext(), name))
      names_.namesakes.emplace_back(type, holder);
  names_.exchange();
}

}  // namespace codegen_ll
