#include "optimizer.h"

#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "ir.h"

namespace codegen_ll {
using namespace llvm;
namespace {

// Gives a body that moves to another module the globals that it needs there.
class Importer final : public ValueMaterializer {
 public:
  Importer(Module &destination, bool asDeclarations) : destination_(destination), asDeclarations_(asDeclarations) {}

  void copyBody(Function &from, Function &to) {
    copies[&from] = &to;
    for (auto [argument, copy] : zip(from.args(), to.args())) copies[&argument] = &copy;
    SmallVector<ReturnInst *> returns;
    CloneFunctionInto(&to, &from, copies, CloneFunctionChangeType::ClonedModule, returns, "", nullptr, nullptr, this);
    while (!initialised_.empty()) {
      auto [original, copy] = initialised_.pop_back_val();
      copy->setInitializer(MapValue(original->getInitializer(), copies, RF_None, nullptr, this));
    }
  }

  Value *materialize(Value *value) override {
    auto *global = dyn_cast<GlobalValue>(value);
    if (!global) return nullptr;
    if (GlobalValue *known = destination_.getNamedValue(global->getName()); known && isa<Function>(global)) return known;
    GlobalValue *copy;
    if (auto *type = dyn_cast<FunctionType>(global->getValueType())) {
      auto *function = Function::Create(type, GlobalValue::ExternalLinkage, global->getName(), destination_);
      if (auto *original = dyn_cast<Function>(global)) function->copyAttributesFrom(original);
      copy = function;
    } else {
      auto *variable = new GlobalVariable(destination_, global->getValueType(), false, GlobalValue::ExternalLinkage, nullptr, global->getName());
      if (auto *original = dyn_cast<GlobalVariable>(global)) {
        variable->copyAttributesFrom(original);
        variable->setConstant(original->isConstant());
        if (original->isConstant() && original->hasDefinitiveInitializer()) initialised_.emplace_back(original, variable);
      }
      copy = variable;
    }
    if (!asDeclarations_ || global->hasExternalWeakLinkage()) copy->setLinkage(global->getLinkage());
    imported.emplace_back(global, copy);
    return copy;
  }

  ValueToValueMapTy copies;
  std::vector<std::pair<GlobalValue *, WeakVH>> imported;

 private:
  Module &destination_;
  bool asDeclarations_;
  SmallVector<std::pair<GlobalVariable *, GlobalVariable *>> initialised_;
};

// Static tables hold the addresses of labels. This keeps them pointing at the optimised blocks.
class LabelAddresses {
 public:
  LabelAddresses(const Reference &reference, Importer &out, Module &alone) {
    for (BasicBlock &block : *reference.body) {
      BlockAddress *address = BlockAddress::lookup(&block);
      if (!address) continue;
      auto global = [&](Module &module, Constant *value) {
        return new GlobalVariable(module, address->getType(), false, GlobalValue::ExternalLinkage, value, "label");
      };
      labels_.push_back({reference.symbolOf.lookup(&block), global(alone, cast<Constant>(out.copies[address])),
                         global(*reference.body->getParent(), nullptr)});
      address->replaceAllUsesWith(labels_.back().standIn);
    }
  }

  void restore(Reference &reference, Importer &back) const {
    reference.symbolOf.clear();
    for (const Label &label : labels_) {
      Value *address = MapValue(label.tracker->getInitializer(), back.copies);
      if (auto *kept = dyn_cast<BlockAddress>(address)) reference.symbolOf[kept->getBasicBlock()] = label.symbol;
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
  tuning.LoopUnrolling = tuning.LoopInterleaving = tuning.LoopVectorization = tuning.SLPVectorization = false;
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
  Function *copy = Function::Create(function.getFunctionType(), GlobalValue::ExternalLinkage, function.getName(), alone);
  Importer out(alone, true), back(home, false);
  out.copyBody(function, *copy);
  LabelAddresses labels(reference, out, alone);
  runPipeline(alone);

  for (auto [original, imported] : out.imported)
    if (imported) back.copies[imported] = original;
  // What the optimiser inferred about the function comes from its body, so the header stays as declared.
  AttributeList declared = function.getAttributes();
  GlobalValue::UnnamedAddr addressMatters = function.getUnnamedAddr();
  function.dropAllReferences();
  back.copyBody(*copy, function);
  labels.restore(reference, back);
  function.setAttributes(declared);
  function.setUnnamedAddr(addressMatters);
}

}  // namespace codegen_ll
