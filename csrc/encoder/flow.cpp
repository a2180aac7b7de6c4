#include "encoder/flow.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>

#include <set>

#include "machine/ops.h"

namespace codegen_ll {
using namespace llvm;
namespace {

using Numbering = DenseMap<const BasicBlock *, unsigned>;

Numbering numbered(const auto &blocks) {
  Numbering numbers;
  for (const BasicBlock *block : blocks) numbers.try_emplace(block, numbers.size());
  return numbers;
}

// Sorts the blocks topologically, ignoring back edges, and keeps the layout's order where it can.
std::vector<const BasicBlock *> inOrder(const Function &function, const LoopInfo &loops) {
  auto blocks = to_vector(make_pointer_range(function));
  Numbering layout = numbered(blocks), waitsFor;
  Numbering reached = numbered(ReversePostOrderTraversal<const Function *>(&function));
  DenseMap<const BasicBlock *, SmallVector<const BasicBlock *, 2>> frees;
  auto wait = [&](const BasicBlock *block, const BasicBlock *before) {
    waitsFor[block]++;
    frees[before].push_back(block);
  };
  for (const BasicBlock *block : blocks)
    for (const BasicBlock *from : predecessors(block)) {
      if (!reached.contains(from) || reached.lookup(from) >= reached.lookup(block)) continue;
      wait(block, from);
      // An exit that is laid out above its loop is still written after it.
      if (const Loop *loop = loops.getLoopFor(from);
          loop && !loop->contains(block) && layout[block] < layout[loop->getHeader()])
        for (const BasicBlock *inside : loop->blocks()) wait(block, inside);
    }
  std::set<unsigned> ready;
  for (const BasicBlock *block : blocks)
    if (!waitsFor.lookup(block)) ready.insert(layout[block]);
  std::vector<const BasicBlock *> order;
  while (!ready.empty()) {
    order.push_back(blocks[ready.extract(ready.begin()).value()]);
    for (const BasicBlock *next : frees.lookup(order.back()))
      if (!--waitsFor[next]) ready.insert(layout[next]);
  }
  return order;
}

bool onlyReturns(const BasicBlock &block) {
  return isa<ReturnInst>(block.getTerminator()) && all_of(block, [](const Instruction &one) {
           return !one.mayReadOrWriteMemory() || one.isLifetimeStartOrEnd();
         });
}

// Names a block's place in the graph after the block that Clang would put there at -O0.
std::string_view kindOf(const BasicBlock &block, const Numbering &written, const LoopInfo &loops) {
  if (pred_empty(&block)) return "bb";
  auto sooner = [&](const BasicBlock *one, const BasicBlock *other) {
    return written.lookup(one) < written.lookup(other);
  };
  const BasicBlock *first = *min_element(predecessors(&block), sooner);
  if (!sooner(*max_element(predecessors(&block), sooner), &block)) return "for.body";
  if (auto *choice = dyn_cast<SwitchInst>(first->getTerminator()); choice && !onlyReturns(block))
    return choice->getDefaultDest() == &block ? "sw.default" : "sw.bb";
  if (written.lookup(first) + 1 == written.lookup(&block)) return "if.then";
  if (onlyReturns(block)) return "return";
  const Loop *loop = loops.getLoopFor(first);
  if (loop && !loop->contains(&block)) return "for.end";
  if (loop && loop->isLoopLatch(&block)) return "for.inc";
  return first->getSingleSuccessor() ? "if.end" : "if.false";
}

}  // namespace

Flow flowOf(Function &function) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  Flow flow;
  flow.order = inOrder(function, loops);
  Numbering written = numbered(flow.order);
  bool returns = false;
  for (const BasicBlock *block : flow.order) {
    std::string_view kind = kindOf(*block, written, loops);
    if (kind == "return" && std::exchange(returns, true)) kind = "bb";
    flow.labelKind[block] = labelKind(kind);
  }
  return flow;
}

}  // namespace codegen_ll
