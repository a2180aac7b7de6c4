#include "check/objects.h"

#include <llvm/Transforms/Utils/Cloning.h>

#include "ir/ir.h"

namespace codegen_ll {
using namespace llvm;
namespace {

struct Declarer final : ValueMaterializer {
  explicit Declarer(Module &module) : module(module) {}

  Value *materialize(Value *value) override {
    auto *global = dyn_cast<GlobalValue>(value);
    return global ? declareIn(module, *global) : nullptr;
  }

  Module &module;
};

}  // namespace

GlobalValue *declareIn(Module &module, const GlobalValue &global) {
  auto linkage =
      global.hasExternalWeakLinkage() ? global.getLinkage() : GlobalValue::ExternalLinkage;
  if (auto *type = dyn_cast<FunctionType>(global.getValueType())) {
    Function *declared = Function::Create(type, linkage, global.getName(), module);
    if (auto *function = dyn_cast<Function>(&global)) {
      declared->setAttributes(function->getAttributes());
      declared->setCallingConv(function->getCallingConv());
    }
    return declared;
  }
  auto *variable = dyn_cast<GlobalVariable>(&global);
  auto *declared = new GlobalVariable(
      module, global.getValueType(), variable && variable->isConstant(), linkage, nullptr,
      global.getName(), nullptr, global.getThreadLocalMode(), global.getAddressSpace());
  if (variable) declared->setAlignment(variable->getAlign());
  return declared;
}

std::string compileAlone(const Function &function, const Function &declared) {
  Module module("", function.getContext());
  module.setDataLayout(function.getDataLayout());
  Function *copy = Function::Create(function.getFunctionType(), GlobalValue::ExternalLinkage,
                                    declared.getName(), module);
  ValueToValueMapTy copies;
  copies[&function] = copy;
  for (auto [from, to] : zip(function.args(), copy->args())) copies[&from] = &to;
  SmallVector<ReturnInst *> returns;
  Declarer declarer(module);
  CloneFunctionInto(copy, &function, copies, CloneFunctionChangeType::ClonedModule, returns, "",
                    nullptr, nullptr, &declarer);
  for (StringRef name : {"target-cpu", "target-features", "tune-cpu"}) {
    copy->removeFnAttr(name);
    if (declared.hasFnAttribute(name)) copy->addFnAttr(declared.getFnAttribute(name));
  }
  return compileModule(module);
}

}  // namespace codegen_ll
