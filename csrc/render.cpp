#include "render.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

#include "operands.h"

namespace codegen_ll {
using namespace llvm;
namespace {

void dropHints(Instruction &instruction) {
  instruction.dropUnknownNonDebugMetadata();
  auto usualAlignment = [&](auto *access, const Value *value) {
    if (!underAlignment(instruction)) access->setAlignment(instruction.getDataLayout().getABITypeAlign(value->getType()));
  };
  if (auto *load = dyn_cast<LoadInst>(&instruction)) usualAlignment(load, load);
  if (auto *store = dyn_cast<StoreInst>(&instruction)) usualAlignment(store, store->getValueOperand());
  if (auto *update = dyn_cast<AtomicRMWInst>(&instruction)) usualAlignment(update, update);
  if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) usualAlignment(exchange, exchange->getNewValOperand());
  if (auto *call = dyn_cast<CallBase>(&instruction))
    call->setAttributes(abiOnly(call->getContext(), call->getAttributes(), call->arg_size()));
}

}  // namespace

std::string render(const Function &function, StringRef name, Rendering rendering,
                   const DenseMap<const Value *, std::string> &kept) {
  // Printing walks the function's whole module, so print a copy that is alone in one.
  Module scratch("", function.getContext());
  scratch.setDataLayout(function.getDataLayout());
  Function *copy = Function::Create(function.getFunctionType(), function.getLinkage(), name, scratch);
  copy->setCallingConv(function.getCallingConv());
  copy->setDSOLocal(function.isDSOLocal());
  bool canonical = rendering == Rendering::Canonical;
  copy->setAttributes(canonical ? abiOnly(function.getContext(), function.getAttributes(), function.arg_size())
                                : function.getAttributes());
  ValueToValueMapTy copies;
  for (auto [from, to] : zip(function.args(), copy->args())) copies[&from] = &to;
  for (const BasicBlock &block : function) {
    BasicBlock *blockCopy = BasicBlock::Create(function.getContext(), kept.lookup(&block), copy);
    copies[&block] = blockCopy;
    if (BlockAddress *address = BlockAddress::lookup(&block)) copies[address] = BlockAddress::get(blockCopy);
    for (const Instruction &instruction : block) {
      Instruction *clone = instruction.clone();
      clone->insertInto(blockCopy, blockCopy->end());
      clone->setDebugLoc({});
      copies[&instruction] = clone;
    }
  }
  ValueMapper mapper(copies, RF_NoModuleLevelChanges | RF_IgnoreMissingLocals);
  for (Instruction &instruction : instructions(copy)) {
    if (canonical) dropHints(instruction);
    mapper.remapInstruction(instruction);
  }
  std::string printed, text;
  raw_string_ostream stream(printed);
  copy->print(stream);
  for (StringRef line : split(printed, '\n')) {
    if (!line.starts_with("  ") && !line.starts_with("define")) line = line.split(';').first.rtrim();
    if (!line.empty()) (text += line) += '\n';
  }
  return text;
}

}  // namespace codegen_ll
