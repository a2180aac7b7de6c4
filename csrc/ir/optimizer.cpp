#include "ir/optimizer.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Passes/StandardInstrumentations.h>
#include <llvm/Transforms/Scalar/LowerConstantIntrinsics.h>

#include <deque>

#include "ir/importer.h"
#include "ir/ir.h"

namespace codegen_ll {
using namespace llvm;
namespace {

// A static table may hold the addresses of labels, which must end up at the optimised blocks. Each
// address is stored in a global beside the copy, where the optimiser keeps it up to date.
class LabelAddresses {
 public:
  LabelAddresses(const Reference &reference, Importer &out, Module &alone) {
    for (BasicBlock &block : *reference.body) {
      BlockAddress *address = BlockAddress::lookup(&block);
      if (!address) continue;
      auto global = [&](Module &module, Constant *value) {
        return new GlobalVariable(module, address->getType(), false, GlobalValue::ExternalLinkage,
                                  value, "label");
      };
      labels_.push_back({reference.symbolOf.lookup(&block),
                         global(alone, cast<Constant>(out.copies[address])),
                         global(*reference.body->getParent(), nullptr)});
      address->replaceAllUsesWith(labels_.back().standIn);
    }
  }

  void restore(Reference &reference, Importer &back) const {
    for (const Label &label : labels_) {
      Value *address = MapValue(label.tracker->getInitializer(), back.copies);
      if (auto *kept = dyn_cast<BlockAddress>(address))
        reference.symbolOf[kept->getBasicBlock()] = label.symbol;
      label.standIn->replaceAllUsesWith(address);
      label.standIn->eraseFromParent();
    }
  }

 private:
  struct Label {
    int symbol;
    GlobalVariable *tracker, *standIn;
  };
  std::vector<Label> labels_;
};

// Finds which optimised value each slot, assignment and expression of the source has become, with
// value handles that follow the optimiser's replacements.
class SourceValues {
 public:
  SourceValues(const Reference &reference, Importer &out) {
    auto variableAt = [&](const Value *address) {
      auto named = reference.symbolOf.find(address);
      return named == reference.symbolOf.end() ? -1 : named->second;
    };
    auto readsVariable = [&](const Value *value) {
      return isa<LoadInst>(value) && variableAt(getLoadStorePointerOperand(value)) >= 0;
    };
    for (Instruction &instruction : instructions(*reference.body)) {
      Value *copy = out.copies[&instruction];
      if (variableAt(&instruction) >= 0) slots_.push_back({copy, -1, variableAt(&instruction)});
      int position = reference.landmarks.tokenOf(instruction);
      auto *store = dyn_cast<StoreInst>(&instruction);
      if (position < 0) continue;
      if (store && variableAt(store->getPointerOperand()) >= 0)
        stored_.push_back({cast<StoreInst>(copy)->getValueOperand(), position,
                           variableAt(store->getPointerOperand()),
                           readsVariable(store->getValueOperand())});
      else if (!instruction.getType()->isVoidTy())
        expressions_.push_back({copy, position});
    }
  }

  void restore(Reference &reference, Importer &back) const {
    auto outcome = [&](const Tracked &tracked) -> const Value * {
      return isa_and_nonnull<Instruction, Argument>(tracked.value)
                 ? back.copies.lookup(tracked.value)
                 : nullptr;
    };
    DenseSet<int> inMemory;
    for (const Tracked &slot : slots_)
      if (const Value *kept = outcome(slot); isa_and_nonnull<AllocaInst>(kept)) {
        reference.symbolOf[kept] = slot.variable;
        inMemory.insert(slot.variable);
      }
    for (const Tracked &store : stored_)
      if (const Value *value = outcome(store); value && !inMemory.contains(store.variable))
        reference.assignments.push_back({store.position, store.variable, value, store.isCopy});
    for (const Tracked &expression : expressions_)
      if (const Value *value = outcome(expression))
        reference.mentions[value].push_back(expression.position);
  }

 private:
  struct Tracked {
    WeakTrackingVH value;
    int position, variable = -1;
    bool isCopy = false;
  };
  std::deque<Tracked> slots_, stored_, expressions_;
};

// The C library's functions whose names the file uses for something of its own.
SmallVector<std::pair<LibFunc, std::string>> shadowedLibrary(const Module &home) {
  TargetLibraryInfoImpl whole{Triple(home.getTargetTriple())};
  TargetLibraryInfo library(whole);
  SmallVector<std::pair<LibFunc, std::string>> shadowed;
  for (unsigned index = 0; index < NumLibFuncs; index++) {
    StringRef name = library.getName(LibFunc(index));
    const GlobalValue *own = name.empty() ? nullptr : home.getNamedValue(name);
    if (own && (own->hasLocalLinkage() || (isa<GlobalVariable>(own) && !own->isDeclaration())))
      shadowed.emplace_back(LibFunc(index), name);
  }
  return shadowed;
}

// A copy of a function, in a module where everything else is only declared.
class Isolated {
 public:
  Isolated(const Function &function, const Module &home)
      : module("", home.getContext()), library_(libraryOf(home)) {
    module.setDataLayout(home.getDataLayout());
    module.setTargetTriple(home.getTargetTriple());
    if (const NamedMDNode *flags = home.getModuleFlagsMetadata())
      for (const MDNode *flag : flags->operands()) module.addModuleFlag(const_cast<MDNode *>(flag));
    // A static function would be deleted, as nothing calls it here.
    copy = Function::Create(
        function.getFunctionType(),
        function.isInterposable() ? GlobalValue::WeakAnyLinkage : GlobalValue::ExternalLinkage,
        function.getName(), module);
    importer.copyBody(function, *copy);
    hideShadowedLibrary(home);
  }

  void optimize() {
    PipelineTuningOptions tuning;  // as Clang sets them at -O1
    tuning.LoopUnrolling = tuning.LoopInterleaving = tuning.LoopVectorization =
        tuning.SLPVectorization = false;
    PassInstrumentationCallbacks callbacks;
    OptNoneInstrumentation optnone(false);
    if (copy->hasOptNone()) optnone.registerCallbacks(callbacks);
    // `__builtin_constant_p` and `__builtin_object_size` ask about the caller's arguments. The
    // back end answers them, once the function has been inlined.
    if (copy->hasFnAttribute(Attribute::AlwaysInline))
      callbacks.registerShouldRunOptionalPassCallback(
          [](StringRef pass, Any) { return pass != LowerConstantIntrinsicsPass::name(); });
    PassBuilder builder(&targetMachine(), tuning, std::nullopt, &callbacks);
    LoopAnalysisManager loops;
    FunctionAnalysisManager functions;
    CGSCCAnalysisManager components;
    ModuleAnalysisManager modules;
    functions.registerPass([&] { return TargetLibraryAnalysis(library_); });
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(components);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, components, modules);
    builder.buildPerModuleDefaultPipeline(OptimizationLevel::O1).run(module, modules);
  }

  Module module;
  Importer importer{module, true};
  Function *copy;

 private:
  // Some folds ignore whether the library has a function, so a namesake of one is renamed too.
  void hideShadowedLibrary(const Module &home) {
    for (auto [function, name] : shadowedLibrary(home))
      if (GlobalValue *imported = module.getNamedValue(name)) imported->setName(name + ".own");
  }

  TargetLibraryInfoImpl library_;
};

}  // namespace

TargetLibraryInfoImpl libraryOf(const Module &home) {
  TargetLibraryInfoImpl library{Triple(home.getTargetTriple())};
  for (auto [function, name] : shadowedLibrary(home)) library.setUnavailable(function);
  return library;
}

void optimizeAlone(Reference &reference, DenseSet<const Value *> &madeGlobals) {
  Function &function = *reference.body;
  Isolated alone(function, *function.getParent());
  LabelAddresses labels(reference, alone.importer, alone.module);
  SourceValues values(reference, alone.importer);
  alone.optimize();

  Importer back(*function.getParent(), false);
  for (auto [original, imported] : alone.importer.imported) {
    if (!imported) continue;
    back.copies[imported] = original;
    // The optimiser may align a constant further, and then rely on it.
    if (auto *variable = dyn_cast<GlobalVariable>(original))
      variable->setAlignment(cast<GlobalVariable>(imported)->getAlign());
  }
  // Keep the declared attributes. Those that the optimiser inferred hold only for Clang's body,
  // which the model's will replace.
  AttributeList declared = function.getAttributes();
  GlobalValue::UnnamedAddr addressMatters = function.getUnnamedAddr();
  function.dropAllReferences();
  back.copyBody(*alone.copy, function);
  reference.symbolOf.clear();
  labels.restore(reference, back);
  values.restore(reference, back);
  for (auto [made, imported] : back.imported)
    if (isa<GlobalVariable>(made) && made->hasPrivateLinkage()) madeGlobals.insert(imported);
  function.setAttributes(declared);
  function.setUnnamedAddr(addressMatters);
}

InferredAttributes inferAttributes(const Function &function, const Module &home,
                                   const Module *trusted) {
  Isolated alone(function, home);
  alone.copy->removeFnAttr(Attribute::OptimizeNone);
  for (auto [original, imported] : alone.importer.imported) {
    const Function *defined = trusted ? trusted->getFunction(original->getName()) : nullptr;
    auto *callee = dyn_cast<Function>(imported);
    if (callee && defined && !defined->isDeclaration() &&
        defined->getFunctionType() == callee->getFunctionType())
      callee->setAttributes(defined->getAttributes());
  }
  alone.optimize();
  InferredAttributes inferred;
  for (const Function &one : alone.module) inferred[one.getName()] = one.getAttributes();
  inferred[function.getName()] = alone.copy->getAttributes();
  return inferred;
}

}  // namespace codegen_ll
