#include "graphs/graphs.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

namespace codegen_ll {
using namespace llvm;
namespace {

constexpr size_t LongestText = 48, MostOperands = 16;
constexpr unsigned OriginDepth = 6;

bool isShown(const Instruction &instruction) {
  return !instruction.isDebugOrPseudoInst() && !instruction.isLifetimeStartOrEnd() &&
         !isa<NoAliasScopeDeclInst>(instruction);
}

class Describer {
 public:
  Describer(const Function &function, bool rawRegisters, std::string &text)
      : layout_(function.getDataLayout()), raw_(rawRegisters), out_(text) {
    unsigned serial = function.arg_size(), blocks = 0;
    for (const BasicBlock &block : function) {
      numbers_[&block] = raw_ ? serial++ : blocks++;
      unsigned inBlock = 0;
      for (const Instruction &instruction : block) {
        if (!instruction.getType()->isVoidTy())
          numbers_[&instruction] = raw_ ? serial++ : inBlock++;
        if (auto *store = dyn_cast<StoreInst>(&instruction))
          if (auto [known, isNew] =
                  onlyValue_.try_emplace(store->getPointerOperand(), store->getValueOperand());
              !isNew)
            known->second = nullptr;
      }
    }
  }

  void signature(const Function &function) {
    type(function.getFunctionType(), out_ << "define ");
    out_ << '\n';
  }

  void instruction(const Instruction &instruction) {
    out_ << instruction.getOpcodeName();
    if (auto *compare = dyn_cast<CmpInst>(&instruction)) out_ << ' ' << compare->getPredicate();
    auto *call = dyn_cast<CallBase>(&instruction);
    Type *main = call                           ? call->getFunctionType()
                 : isa<AllocaInst>(instruction) ? cast<AllocaInst>(instruction).getAllocatedType()
                 : isa<GEPOperator>(instruction)
                     ? cast<GEPOperator>(instruction).getSourceElementType()
                 : isa<StoreInst, CmpInst>(instruction) ? instruction.getOperand(0)->getType()
                                                        : instruction.getType();
    if (!main->isVoidTy()) type(main, out_ << ' ');
    if (call) operand(*call->getCalledOperand());
    if (!isa<AllocaInst>(instruction))
      for (const Use &use : call ? call->args() : instruction.operands())
        if (use.getOperandNo() < MostOperands) operand(*use);
    out_ << '\n';
  }

 private:
  // A struct is printed by its size, so that the embedding does not depend on its name.
  void type(Type *type, raw_ostream &out) const {
    if (auto *function = dyn_cast<FunctionType>(type)) {
      this->type(function->getReturnType(), out);
      for (Type *parameter : function->params()) this->type(parameter, out << ',');
      out << (function->isVarArg() ? ",..." : "");
    } else if (type->isArrayTy() || type->isVectorTy()) {
      auto *vector = dyn_cast<VectorType>(type);
      out << (vector ? vector->getElementCount().getKnownMinValue() : type->getArrayNumElements())
          << (vector ? 'v' : 'x');
      this->type(type->getContainedType(0), out);
    } else if (type->isStructTy()) {
      out << "struct" << (type->isSized() ? layout_.getTypeAllocSize(type).getKnownMinValue() : 0);
    } else if (type->isPointerTy()) {
      out << "ptr";
    } else {
      out << *type;
    }
  }

  // Prints where a value comes from, in a form that optimisation seldom changes. For example,
  // `p->next` is `arg0+8*`: the first argument, plus 8 bytes, loaded.
  void origin(const Value *value, unsigned depth) {
    APInt offset(64, 0);
    if (value->getType()->isPointerTy() && layout_.getIndexTypeSizeInBits(value->getType()) == 64)
      value = value->stripAndAccumulateConstantOffsets(layout_, offset, true);
    auto *instruction = dyn_cast<Instruction>(value);
    auto *load = dyn_cast<LoadInst>(value);
    const Value *slot = load ? dyn_cast<AllocaInst>(load->getPointerOperand()) : nullptr;
    if (auto *argument = dyn_cast<Argument>(value))
      out_ << "arg" << argument->getArgNo();
    else if (auto *global = dyn_cast<GlobalValue>(value))
      type(global->getValueType(), out_ << '&');
    else if (!instruction)
      out_ << "constant";
    else if (!depth)
      out_ << '?';
    else if (slot && isa_and_nonnull<Argument, Instruction>(onlyValue_.lookup(slot)))
      origin(onlyValue_.lookup(slot), depth - !isa<Argument>(onlyValue_.lookup(slot)));
    else if (slot || isa<PHINode>(value))
      out_ << "variable";
    else if (load)
      origin(load->getPointerOperand(), depth - 1), out_ << '*';
    else if (isa<CastInst>(value))
      origin(instruction->getOperand(0), depth - 1);
    else if (isa<GetElementPtrInst>(value))
      origin(instruction->getOperand(0), depth - 1), out_ << "[]";
    else if (auto *call = dyn_cast<CallBase>(value))
      type(call->getFunctionType(), out_ << "call.");
    else
      out_ << instruction->getOpcodeName();
    if (!offset.isZero()) out_ << '+' << offset;
  }

  void global(const GlobalValue &global) {
    auto *variable = dyn_cast<GlobalVariable>(&global);
    auto *text = variable && variable->isConstant() && variable->hasInitializer()
                     ? dyn_cast<ConstantDataArray>(variable->getInitializer())
                     : nullptr;
    StringRef name = global.getName();
    auto word = [&](char mark, StringRef bytes) {
      out_ << ' ' << mark;
      for (char byte : bytes.take_front(mark == '@' ? 4 * LongestText : LongestText))
        out_ << (byte > ' ' && isPrint(byte) ? byte : byte == '\n' ? '$' : '_');
    };
    if (name.starts_with("llvm."))
      word('!', name.drop_front(5).split('.').first);
    else if (text && text->isString() && !name.contains("FUNCTION__") &&
             !name.starts_with("__func__"))
      word('"', text->getAsString().rtrim('\0'));
    else
      word('@', name);
  }

  void operand(const Value &value) {
    if (isa<BasicBlock, Instruction>(value))
      out_ << (raw_ ? " %" : isa<BasicBlock>(value) ? " BID-" : " SID-") << numbers_.lookup(&value);
    if (auto *integer = dyn_cast<ConstantInt>(&value)) {
      out_ << ' ' << integer->getValue();
    } else if (auto *real = dyn_cast<ConstantFP>(&value)) {
      SmallString<24> digits;
      real->getValue().toString(digits, 6);
      out_ << ' ' << digits;
    } else if (isa<ConstantPointerNull, ConstantAggregateZero>(value)) {
      out_ << " null";
    } else if (!isa<BasicBlock, MetadataAsValue>(value)) {
      const Value *base = isa<Constant>(value) ? value.stripInBoundsOffsets() : nullptr;
      if (auto *named = dyn_cast_or_null<GlobalValue>(base)) global(*named);
      if (isa<Function>(value)) return;
      out_ << " :";
      origin(&value, OriginDepth);
    }
  }

  const DataLayout &layout_;
  bool raw_;
  raw_string_ostream out_;
  DenseMap<const Value *, unsigned> numbers_;
  // The value stored at each address; null if there is more than one store.
  DenseMap<const Value *, const Value *> onlyValue_;
};

}  // namespace

Graph graphOf(const Function &function, bool rawRegisters) {
  Graph graph{demangle(GlobalValue::dropLLVMManglingEscape(function.getName()))};
  if (const DISubprogram *place = function.getSubprogram()) {
    graph.file = place->getFilename();
    graph.line = place->getLine();
  }
  Describer describer(function, rawRegisters, graph.instructions);
  describer.signature(function);
  DenseMap<const BasicBlock *, unsigned> blocks;
  for (const BasicBlock &block : function) blocks.try_emplace(&block, blocks.size());
  for (const BasicBlock &block : function) {
    graph.blockSizes.push_back(block.isEntryBlock() + count_if(block, isShown));
    for (const Instruction &instruction : make_filter_range(block, isShown))
      describer.instruction(instruction);
    for (const BasicBlock *next : successors(&block))
      graph.jumps.emplace_back(blocks[&block], blocks[next]);
  }
  return graph;
}

}  // namespace codegen_ll
