#include "ir/ssa.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Mem2Reg.h>

#include <deque>

#include "ir/optimizer.h"

namespace codegen_ll {
using namespace llvm;
namespace {

void runPass(auto pass, Function &function) {
  if (function.hasOptNone()) return;
  FunctionAnalysisManager analyses;
  analyses.registerPass([] { return PassInstrumentationAnalysis(); });
  analyses.registerPass([] { return DominatorTreeAnalysis(); });
  analyses.registerPass([] { return AssumptionAnalysis(); });
  analyses.registerPass([] { return TargetIRAnalysis(); });
  analyses.registerPass([&] { return TargetLibraryAnalysis(libraryOf(*function.getParent())); });
  pass.run(function, analyses);
}

// Runs `change`, and then forgets the symbols of the slots and blocks that it deleted.
void keepingSymbols(Reference &reference, function_ref<void()> change) {
  std::deque<std::pair<WeakVH, int>> symbols;
  for (auto [value, symbol] : reference.symbolOf)
    symbols.emplace_back(const_cast<Value *>(value), symbol);
  change();
  reference.symbolOf.clear();
  for (const auto &[value, symbol] : symbols)
    if (value) reference.symbolOf[value] = symbol;
}

// `copyOf` maps the body's values to those of the copy that was made before the passes.
using Copies = DenseMap<const Value *, const Value *>;

void eliminateRepeats(Function &body, const Copies &copyOf, Rewrites &rewrites) {
  std::deque<std::pair<const Value *, WeakTrackingVH>> fates;
  for (Instruction &instruction : instructions(body))
    fates.emplace_back(&instruction, &instruction);
  runPass(EarlyCSEPass(), body);
  for (const auto &[original, fate] : fates) {
    if (fate == original) continue;
    const Value *copy = copyOf.lookup(original);
    rewrites.replaced[copy] =
        isa_and_nonnull<Instruction, Argument>(fate) ? copyOf.lookup(fate) : fate;
    if (isa<AllocaInst>(copy)) rewrites.promoted.insert(copy);  // It was never used.
  }
}

void promoteSlots(Function &body, const Copies &copyOf, Rewrites &rewrites) {
  std::deque<std::pair<const Value *, WeakVH>> slots;
  for (Instruction &instruction : body.getEntryBlock())
    if (isa<AllocaInst>(instruction)) slots.emplace_back(copyOf.lookup(&instruction), &instruction);
  runPass(PromotePass(), body);
  StringMap<const Value *> named;
  for (const auto &[copy, kept] : slots)
    if (!kept) {
      rewrites.promoted.insert(copy);
      named[copy->getName()] = copy;
    }
  // mem2reg names a phi after its slot, with a dot and a number.
  for (BasicBlock &block : body)
    for (PHINode &phi : block.phis())
      if (auto [slot, number] = phi.getName().rsplit('.'); !number.empty())
        rewrites.phis.insert({named.lookup(slot), copyOf.lookup(&block)});
}

void orderEdges(PHINode &phi, const DenseMap<const Value *, size_t> &layout) {
  SmallVector<std::pair<BasicBlock *, Value *>> edges;
  for (auto [block, value] : zip(phi.blocks(), phi.incoming_values()))
    edges.emplace_back(block, value);
  stable_sort(edges, [&](const auto &one, const auto &other) {
    return layout.lookup(one.first) < layout.lookup(other.first);
  });
  for (auto [index, edge] : enumerate(edges)) {
    phi.setIncomingBlock(index, edge.first);
    phi.setIncomingValue(index, edge.second);
  }
}

}  // namespace

void rewriteToSsa(Reference &reference, function_ref<Function *(ValueToValueMapTy &)> keepCopy) {
  Function &body = *reference.body;
  if (!body.hasOptNone()) keepingSymbols(reference, [&] { EliminateUnreachableBlocks(body); });
  ValueToValueMapTy clones;
  auto rewrites = std::make_shared<Rewrites>();
  rewrites->before = keepCopy(clones);
  // A ValueMap would follow the passes' replacements.
  Copies copyOf;
  for (const auto &[original, clone] : clones) copyOf[original] = clone;
  clones.clear();
  for (auto [value, symbol] : reference.symbolOf) rewrites->symbolOf[copyOf.lookup(value)] = symbol;
  keepingSymbols(reference, [&] {
    eliminateRepeats(body, copyOf, *rewrites);
    promoteSlots(body, copyOf, *rewrites);
  });
  orderPhis(body);
  reference.rewrites = rewrites;
}

void orderPhis(Function &function) {
  DenseMap<const Value *, size_t> layout, firstUse;
  for (BasicBlock &block : function) layout.try_emplace(&block, layout.size());
  for (BasicBlock &block : function)
    for (PHINode &phi : block.phis()) orderEdges(phi, layout);
  SmallVector<const User *> users;
  for (Instruction &instruction : instructions(function)) {
    if (!isa<PHINode>(instruction)) users.push_back(&instruction);
    while (!users.empty())
      for (const Value *operand : users.pop_back_val()->operand_values())
        if (isa<PHINode>(operand) && firstUse.try_emplace(operand, firstUse.size() + 1).second)
          users.push_back(cast<PHINode>(operand));
  }
  for (BasicBlock &block : function) {
    auto phis = to_vector(make_pointer_range(block.phis()));
    stable_sort(phis, [&](PHINode *one, PHINode *other) {
      return firstUse.lookup(one) < firstUse.lookup(other);
    });
    for (PHINode *phi : reverse(phis))
      if (phi != &block.front()) phi->moveBefore(block, block.begin());
  }
}

}  // namespace codegen_ll
