#include "ir/annotations.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include <stdexcept>

namespace codegen_ll {
using namespace llvm;
namespace {

constexpr const char *AnnotatedMark = "codegen_ll.annotated_by_clang";

void restoreName(MDNode *node) {
  constexpr unsigned NameOperand = 1;  // in both DIVariable and DILabel
  if (!isa<DIVariable, DILabel>(node)) return;
  auto *name = cast_or_null<MDString>(node->getOperand(NameOperand));
  if (name && name->getString().contains('#'))
    node->replaceOperandWith(NameOperand,
                             MDString::get(node->getContext(), name->getString().split('#').first));
}

// `LocalNames` has Clang call a local `x#3#` while it generates code. This gives the variables and
// labels of the debug information their own names back.
void restoreDebugNames(Module &module) {
  // A renamed node may be merged with an equal one, so each is held by a tracking reference.
  std::vector<TrackingMDNodeRef> named;
  for (DICompileUnit *unit : module.debug_compile_units())
    for (DIGlobalVariableExpression *global : unit->getGlobalVariables())
      named.emplace_back(global->getVariable());
  for (Function &function : module) {
    if (DISubprogram *subprogram = function.getSubprogram())
      for (DINode *node : subprogram->getRetainedNodes()) named.emplace_back(node);
    for (Instruction &instruction : instructions(function))
      for (DbgRecord &record : instruction.getDbgRecordRange())
        if (auto *label = dyn_cast<DbgLabelRecord>(&record))
          named.emplace_back(label->getLabel());
        else
          named.emplace_back(cast<DbgVariableRecord>(record).getVariable());
  }
  for (TrackingMDNodeRef &node : named) restoreName(node);
}

}  // namespace

void keepAnnotations(Module &module) {
  module.getOrInsertNamedMetadata(AnnotatedMark);
  restoreDebugNames(module);
}

bool keepsAnnotations(const Module &module) { return module.getNamedMetadata(AnnotatedMark); }

void copyAnnotations(Function &reference, Function &exact) {
  DenseMap<Value *, Value *> counterparts;
  for (auto [from, to] : zip(instructions(reference), instructions(exact))) {
    if (from.getOpcode() != to.getOpcode()) throw std::logic_error("the body is not exact");
    to.copyMetadata(from);
    to.cloneDebugInfoFrom(&from);
    // The phis of an exact body may be in another order.
    counterparts[&from] = isa<PHINode>(from) ? PoisonValue::get(from.getType()) : cast<Value>(&to);
  }
  for (Instruction &instruction : instructions(exact))
    for (DbgVariableRecord &record : filterDbgVars(instruction.getDbgRecordRange()))
      for (unsigned index = 0; index < record.getNumVariableLocationOps(); index++)
        if (Value *own = counterparts.lookup(record.getVariableLocationOp(index)))
          record.replaceVariableLocationOp(index, own);
}

}  // namespace codegen_ll
