#include "ir/importer.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace codegen_ll {
using namespace llvm;

// Imports an alias as a weak one, about which LLVM assumes nothing. A declaration would not do:
// LLVM takes any two variables or functions to be distinct objects.
static GlobalAlias *opaqueAlias(const GlobalAlias &original, Module &destination) {
  Type *byte = Type::getInt8Ty(destination.getContext());
  auto *target = new GlobalVariable(destination, byte, false, GlobalValue::WeakAnyLinkage,
                                    Constant::getNullValue(byte), "alias.target", nullptr,
                                    original.getThreadLocalMode(), original.getAddressSpace());
  GlobalAlias *alias = GlobalAlias::create(original.getValueType(), original.getAddressSpace(),
                                           GlobalValue::WeakAnyLinkage, original.getName(), target);
  alias->setThreadLocalMode(original.getThreadLocalMode());
  return alias;
}

// Cloning would copy the function's whole compile unit, and no module would list the copy.
static void shareDebugInfo(const Function &function, ValueToValueMapTy &copies) {
  if (!function.getSubprogram()) return;
  DebugInfoFinder found;
  found.processSubprogram(function.getSubprogram());
  for (const Instruction &instruction : instructions(function))
    found.processInstruction(*function.getParent(), instruction);
  auto share = [&](auto nodes) {
    for (MDNode *node : nodes) copies.MD()[node].reset(node);
  };
  share(found.compile_units());
  share(found.subprograms());
  share(found.scopes());
  share(found.types());
}

void Importer::copyBody(const Function &from, Function &to) {
  shareDebugInfo(from, copies);
  copies[&from] = &to;
  for (auto [argument, copy] : zip(from.args(), to.args())) copies[&argument] = &copy;
  SmallVector<ReturnInst *> returns;
  CloneFunctionInto(&to, &from, copies, CloneFunctionChangeType::ClonedModule, returns, "", nullptr,
                    nullptr, this);
  while (!initialised_.empty()) {
    auto [original, copy] = initialised_.pop_back_val();
    copy->setInitializer(MapValue(original->getInitializer(), copies, RF_None, nullptr, this));
  }
}

Value *Importer::materialize(Value *value) {
  auto *global = dyn_cast<GlobalValue>(value);
  if (!global) return nullptr;
  if (GlobalValue *known = destination_.getNamedValue(global->getName());
      known && !global->hasPrivateLinkage())
    return known;
  GlobalValue *copy;
  if (auto *alias = dyn_cast<GlobalAlias>(global); alias && asDeclarations_) {
    copy = opaqueAlias(*alias, destination_);
  } else if (auto *type = dyn_cast<FunctionType>(global->getValueType())) {
    auto *function =
        Function::Create(type, GlobalValue::ExternalLinkage, global->getName(), destination_);
    if (auto *original = dyn_cast<Function>(global)) function->copyAttributesFrom(original);
    copy = function;
  } else {
    auto *variable = new GlobalVariable(
        destination_, global->getValueType(), false, GlobalValue::ExternalLinkage, nullptr,
        global->getName(), nullptr, global->getThreadLocalMode(), global->getAddressSpace());
    if (auto *original = dyn_cast<GlobalVariable>(global)) {
      variable->copyAttributesFrom(original);
      variable->setConstant(original->isConstant());
      if (original->hasDefinitiveInitializer() && (original->isConstant() || !asDeclarations_))
        initialised_.emplace_back(original, variable);
    }
    copy = variable;
  }
  if ((!asDeclarations_ && isa<GlobalVariable>(global)) || global->hasExternalWeakLinkage())
    copy->setLinkage(global->getLinkage());
  imported.emplace_back(global, copy);
  return copy;
}

}  // namespace codegen_ll
