#include "ir/render.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

#include "ir/contents.h"
#include "ir/hints.h"

namespace codegen_ll {
using namespace llvm;
namespace {

// `instruction` is a copy of `original`.
void dropHints(Instruction &instruction, const Instruction &original) {
  instruction.dropUnknownNonDebugMetadata();
  auto usualAlignment = [&](auto *access, const Value *value) {
    if (!underAlignment(instruction))
      access->setAlignment(instruction.getDataLayout().getABITypeAlign(value->getType()));
  };
  if (auto *load = dyn_cast<LoadInst>(&instruction)) usualAlignment(load, load);
  if (auto *store = dyn_cast<StoreInst>(&instruction))
    usualAlignment(store, store->getValueOperand());
  if (auto *update = dyn_cast<AtomicRMWInst>(&instruction)) usualAlignment(update, update);
  if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(&instruction))
    usualAlignment(exchange, exchange->getNewValOperand());
  if (auto *call = dyn_cast<CallBase>(&instruction))
    call->setAttributes(bindingAttributes(cast<CallBase>(original)));
}

std::string digestOf(const auto &printable) {
  std::string text;
  raw_string_ostream(text) << printable;
  return digestOfText(text);
}

// Names struct types after their layout, and private constants after their contents.
class CommonNames final : public ValueMapTypeRemapper, public ValueMaterializer {
 public:
  explicit CommonNames(Module &scratch) : scratch_(scratch) {}

  Type *remapType(Type *type) override {
    if (type->subtypes().empty() || type->isVectorTy()) return type;
    if (Type *known = types_.lookup(type)) return known;
    SmallVector<Type *> parts;
    for (Type *part : type->subtypes()) parts.push_back(remapType(part));
    if (type->isArrayTy()) return ArrayType::get(parts[0], type->getArrayNumElements());
    if (type->isFunctionTy())
      return FunctionType::get(parts[0], ArrayRef(parts).drop_front(), type->isFunctionVarArg());
    bool packed = cast<StructType>(type)->isPacked();
    std::string name = "struct." + digestOf(*StructType::get(type->getContext(), parts, packed));
    Type *named = StructType::getTypeByName(type->getContext(), name);
    return types_[type] = named ? named : StructType::create(parts, name, packed);
  }

  Value *materialize(Value *value) override {
    // LLVM's mapper leaves a constant's types alone unless one of its operands changes.
    if (auto *address = dyn_cast<GEPOperator>(value); address && isa<Constant>(value)) {
      Value *base = address->getPointerOperand(), *mapped = materialize(base);
      SmallVector<Value *> indices(address->indices());
      return ConstantExpr::getGetElementPtr(remapType(address->getSourceElementType()),
                                            cast<Constant>(mapped ? mapped : base), indices,
                                            address->getNoWrapFlags());
    }
    auto *global = dyn_cast<GlobalVariable>(value);
    if (!global || !global->hasPrivateLinkage()) return nullptr;
    return scratch_.getOrInsertGlobal(commonName(*global), Type::getInt8Ty(value->getContext()));
  }

 private:
  Module &scratch_;
  DenseMap<Type *, Type *> types_;
};

// LLVM prints a call's own attributes as `#0`, and what that stands for only with a whole module.
std::string attributeGroups(const Function &function) {
  SetVector<AttributeSet> groups;
  for (const Instruction &instruction : instructions(function))
    if (auto *call = dyn_cast<CallBase>(&instruction); call && call->getAttributes().hasFnAttrs())
      groups.insert(call->getAttributes().getFnAttrs());
  std::string text;
  for (auto [number, group] : enumerate(groups))
    raw_string_ostream(text) << "attributes #" << number << " = { " << group.getAsString(true)
                             << " }\n";
  return text;
}

}  // namespace

std::optional<Align> underAlignment(const Instruction &instruction) {
  auto below = [&](const auto *access, const Value *value) -> std::optional<Align> {
    if (access->getAlign() >= instruction.getDataLayout().getABITypeAlign(value->getType()))
      return {};
    return access->getAlign();
  };
  if (auto *load = dyn_cast<LoadInst>(&instruction)) return below(load, load);
  if (auto *store = dyn_cast<StoreInst>(&instruction))
    return below(store, store->getValueOperand());
  if (auto *update = dyn_cast<AtomicRMWInst>(&instruction)) return below(update, update);
  if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(&instruction))
    return below(exchange, exchange->getNewValOperand());
  return {};
}

std::string commonName(const GlobalValue &global) {
  if (!isAnonymousData(global)) return global.getName().str();
  return "data." + digestOfContents(global, global.getDataLayout());
}

std::string render(const Function &function, StringRef name, Rendering rendering) {
  // Printing walks the function's whole module, so print a copy that is alone in one.
  Module scratch("", function.getContext());
  scratch.setDataLayout(function.getDataLayout());
  CommonNames names(scratch);
  CommonNames *common = rendering == Rendering::Common ? &names : nullptr;
  Type *type = common ? common->remapType(function.getFunctionType()) : function.getFunctionType();
  Function *copy = Function::Create(cast<FunctionType>(type), function.getLinkage(), name, scratch);
  copy->setCallingConv(function.getCallingConv());
  if (!common) copy->setDSOLocal(function.isDSOLocal());  // it follows from flags such as -fPIC
  bool canonical = rendering != Rendering::AsClang;
  copy->setAttributes(canonical ? bindingAttributes(function) : function.getAttributes());
  for (unsigned index = 0; common && index < function.arg_size(); index++)
    for (Attribute::AttrKind kind : {Attribute::ByVal, Attribute::StructRet})
      if (Attribute typed = function.getArg(index)->getAttribute(kind); typed.isValid())
        copy->addParamAttr(index, typed.getWithNewType(function.getContext(),
                                                       common->remapType(typed.getValueAsType())));
  ValueToValueMapTy copies;
  for (auto [from, to] : zip(function.args(), copy->args())) copies[&from] = &to;
  for (const BasicBlock &block : function) {
    BasicBlock *blockCopy = BasicBlock::Create(function.getContext(), "", copy);
    copies[&block] = blockCopy;
    if (BlockAddress *address = BlockAddress::lookup(&block))
      copies[address] = BlockAddress::get(blockCopy);
    for (const Instruction &instruction : block) {
      Instruction *clone = instruction.clone();
      clone->insertInto(blockCopy, blockCopy->end());
      clone->setDebugLoc({});
      clone->dropDbgRecords();
      copies[&instruction] = clone;
    }
  }
  ValueMapper mapper(copies, RF_NoModuleLevelChanges | RF_IgnoreMissingLocals, common, common);
  for (auto [instruction, original] : zip(instructions(copy), instructions(function))) {
    if (canonical) dropHints(instruction, original);
    mapper.remapInstruction(instruction);
  }
  std::string printed, text;
  raw_string_ostream stream(printed);
  copy->print(stream);
  for (StringRef line : split(printed, '\n')) {
    if (!line.starts_with("  ") && !line.starts_with("define"))
      line = line.split(';').first.rtrim();
    if (!line.empty()) (text += line) += '\n';
  }
  return canonical ? text + attributeGroups(*copy) : text;
}

}  // namespace codegen_ll
