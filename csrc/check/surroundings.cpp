#include "check/surroundings.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/GlobalStatus.h>

#include "ir/contents.h"
#include "ir/hints.h"

namespace codegen_ll {
using namespace llvm;
namespace {

// The globals that the function names, directly or through strings and other private constants.
std::vector<const GlobalValue *> namedBy(const Function &function) {
  SetVector<const Constant *> reached;
  auto addOperands = [&](const User &user) {
    for (const Value *operand : user.operand_values())
      if (isa<Constant>(operand) && !isa<ConstantData>(operand))
        reached.insert(cast<Constant>(operand));
  };
  for (const Instruction &instruction : instructions(function)) addOperands(instruction);
  std::vector<const GlobalValue *> globals;
  for (size_t index = 0; index < reached.size(); index++)
    if (auto *global = dyn_cast<GlobalValue>(reached[index]); global && !isAnonymousData(*global))
      globals.push_back(global);
    else
      addOperands(*reached[index]);
  return globals;
}

// LLVM's optimiser makes such a variable `constant`.
bool isNeverWritten(const GlobalVariable &variable) {
  GlobalStatus status;
  return variable.hasLocalLinkage() && !GlobalStatus::analyzeGlobal(&variable, status) &&
         status.StoredType == GlobalStatus::NotStored;
}

// -fcommon only changes which programs link.
GlobalValue::LinkageTypes linkageOf(const GlobalValue &global) {
  return global.hasCommonLinkage() ? GlobalValue::ExternalLinkage : global.getLinkage();
}

// Each of these returns what differs, or null.
const char *compareDefinitions(const GlobalValue &theirs, const GlobalValue &ours) {
  const DataLayout &layout = ours.getDataLayout();
  if (ours.isDeclaration()) return "is defined, but the C only declares it";
  if (theirs.getValueID() != ours.getValueID()) return "is another kind of global";
  if (isa<Function>(theirs)) return nullptr;
  if (linkageOf(theirs) != linkageOf(ours)) return "has another linkage";
  if (theirs.getSection() != ours.getSection()) return "lies in another section";
  if (theirs.getPointerAlignment(layout) < ours.getPointerAlignment(layout))
    return "is less aligned";
  // The operand is a variable's initialiser, an alias's target or an ifunc's resolver.
  auto contents = [&](const GlobalValue &global) {
    return digestOfContents(*cast<Constant>(global.getOperand(0)), layout);
  };
  return contents(theirs) == contents(ours) ? nullptr : "holds other data";
}

const char *compareGlobals(const GlobalValue &theirs, const GlobalValue &ours) {
  if (theirs.isThreadLocal() != ours.isThreadLocal()) return "differs in being thread-local";
  if (theirs.hasExternalWeakLinkage() != ours.hasExternalWeakLinkage())
    return "differs in being weak";
  auto *variable = dyn_cast<GlobalVariable>(&theirs);
  auto *ourVariable = dyn_cast<GlobalVariable>(&ours);
  if (variable && variable->isConstant() && !(ourVariable && ourVariable->isConstant()) &&
      !isNeverWritten(*variable))
    return "is said to be constant";
  if (!theirs.isDeclarationForLinker()) return compareDefinitions(theirs, ours);
  if (variable &&
      variable->getAlign().valueOrOne() > ours.getPointerAlignment(ours.getDataLayout()))
    return "is said to be more aligned than it is";
  return nullptr;
}

const char *compareHeaders(const Function &theirs, const Function &ours) {
  if (theirs.getCallingConv() != ours.getCallingConv()) return "has another calling convention";
  bool bothDefined = !theirs.isDeclaration() && !ours.isDeclaration();
  if (bothDefined && theirs.getSection() != ours.getSection()) return "lies in another section";
  if (bindingFunctionAttributes(theirs, bothDefined) !=
      bindingFunctionAttributes(ours, bothDefined))
    return "differs in an attribute that is no hint, such as `returns_twice` or `naked`";
  return nullptr;
}

}  // namespace

std::string checkSurroundings(const Function &function, const Function &reference,
                              PromiseChecker &promises) {
  auto about = [](const GlobalValue &global, const char *difference) {
    return ("@" + global.getName() + " " + difference).str();
  };
  if (const char *difference = compareHeaders(function, reference))
    return about(reference, difference);
  for (const GlobalValue *theirs : namedBy(function)) {
    const GlobalValue *ours = reference.getParent()->getNamedValue(theirs->getName());
    if (!ours || theirs == &function) continue;
    if (const char *difference = compareGlobals(*theirs, *ours)) return about(*ours, difference);
    auto *callee = dyn_cast<Function>(theirs), *ourCallee = dyn_cast<Function>(ours);
    if (!callee || !ourCallee || !callee->isDeclaration()) continue;
    if (const char *difference = compareHeaders(*callee, *ourCallee))
      return about(*ours, difference);
    if (std::string found = promises.checkDeclaration(*callee, *ourCallee); !found.empty())
      return found;
  }
  return "";
}

}  // namespace codegen_ll
