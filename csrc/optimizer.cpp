#include "optimizer.h"

#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>

#include "importer.h"
#include "ir.h"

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
    reference.symbolOf.clear();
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

void optimizeAlone(Reference &reference) {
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
  runPipeline(alone);

  for (auto [original, imported] : out.imported)
    if (imported) back.copies[imported] = original;
  // What the optimiser inferred about the function comes from its body, so the header stays as
  // declared.
  AttributeList declared = function.getAttributes();
  GlobalValue::UnnamedAddr addressMatters = function.getUnnamedAddr();
  function.dropAllReferences();
  back.copyBody(*copy, function);
  labels.restore(reference, back);
  function.setAttributes(declared);
  function.setUnnamedAddr(addressMatters);
}

}  // namespace codegen_ll
