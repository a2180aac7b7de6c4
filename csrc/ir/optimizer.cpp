#include "ir/optimizer.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>

#include <deque>

#include "ir/importer.h"
#include "ir/ir.h"

namespace codegen_ll {
using namespace llvm;
namespace {

// Static tables hold the addresses of labels. This keeps them pointing at the optimised blocks.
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

// Handles follow a value through its replacements, and so tell which of the optimised values each
// slot, assignment and expression of the source has become.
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

void runPipeline(Module &module) {
  PipelineTuningOptions tuning;  // as Clang sets them at -O1
  tuning.LoopUnrolling = tuning.LoopInterleaving = tuning.LoopVectorization =
      tuning.SLPVectorization = false;
  PassBuilder builder(&targetMachine(), tuning);
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O1).run(module, modules);
}

}  // namespace

void optimizeAlone(Reference &reference, DenseSet<const Value *> &madeGlobals) {
  Function &function = *reference.body;
  Module &home = *function.getParent(), alone("", function.getContext());
  alone.setDataLayout(home.getDataLayout());
  alone.setTargetTriple(home.getTargetTriple());
  alone.setPICLevel(home.getPICLevel());
  Function *copy = Function::Create(function.getFunctionType(), GlobalValue::ExternalLinkage,
                                    function.getName(), alone);
  Importer out(alone, true), back(home, false);
  out.copyBody(function, *copy);
  LabelAddresses labels(reference, out, alone);
  SourceValues values(reference, out);
  runPipeline(alone);

  for (auto [original, imported] : out.imported)
    if (imported) back.copies[imported] = original;
  // What the optimiser inferred about the function comes from its body, so the header stays as
  // declared.
  AttributeList declared = function.getAttributes();
  GlobalValue::UnnamedAddr addressMatters = function.getUnnamedAddr();
  function.dropAllReferences();
  back.copyBody(*copy, function);
  reference.symbolOf.clear();
  labels.restore(reference, back);
  values.restore(reference, back);
  for (auto [made, imported] : back.imported)
    if (isa<GlobalVariable>(made) && made->hasPrivateLinkage()) madeGlobals.insert(imported);
  function.setAttributes(declared);
  function.setUnnamedAddr(addressMatters);
}

}  // namespace codegen_ll
