#include "frontend/unit.h"

#include <llvm/Transforms/Utils/Cloning.h>

#include "ir/optimizer.h"
#include "ir/ssa.h"

namespace codegen_ll {
using namespace llvm;

static Function *keepCopy(const Function &function, Module &keeper, ValueToValueMapTy &copies) {
  Function *copy = Function::Create(function.getFunctionType(), function.getLinkage());
  for (auto [from, to] : zip(function.args(), copy->args())) copies[&from] = &to;
  SmallVector<ReturnInst *> returns;
  CloneFunctionInto(copy, &function, copies, CloneFunctionChangeType::LocalChangesOnly, returns);
  keeper.setDataLayout(function.getDataLayout());
  keeper.getFunctionList().push_back(copy);
  copy->setName(function.getName());
  return copy;
}

const Reference &Unit::reference(size_t function) {
  Reference &reference = references.at(function);
  if (!reference.body) throw std::logic_error("Clang's body of this function has been replaced");
  Level level = scopes[function].level;
  if (level == Level::O0 || std::exchange(reference.optimised, true)) return reference;
  auto keep = [&](ValueToValueMapTy &copies) {
    return keepCopy(*reference.body, *beforeOptimising, copies);
  };
  if (level == Level::SSA) {
    rewriteToSsa(reference, keep);
  } else {
    ValueToValueMapTy copies;
    keep(copies);
    copies.clear();
    optimizeAlone(reference, madeByOptimiser);
  }
  return reference;
}

std::vector<Function *> Unit::generated() const {
  DenseSet<const Function *> written;
  for (const Scope &scope : scopes) written.insert(scope.function);
  std::vector<Function *> others;
  for (Function &function : *module)
    if (!function.isDeclaration() && !written.contains(&function)) others.push_back(&function);
  return others;
}

const Function &Unit::unoptimised(size_t function) {
  const Function &body = *reference(function).body;
  return scopes[function].level != Level::O0 ? *beforeOptimising->getFunction(body.getName())
                                             : body;
}

}  // namespace codegen_ll
