#include "check/objects.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "ir/contents.h"
#include "ir/hints.h"
#include "ir/ir.h"

namespace codegen_ll {
using namespace llvm;
namespace {

constexpr const char *TargetAttributes[] = {"target-cpu", "target-features", "tune-cpu",
                                            "min-legal-vector-width"};

// A copy of a function in a module of its own, where other globals are only declared.
class Alone final : ValueMaterializer {
 public:
  Alone(const Function &function, const Function &declared, bool withPrivateData)
      : module("", function.getContext()), withPrivateData_(withPrivateData) {
    module.setDataLayout(function.getDataLayout());
    copy = Function::Create(function.getFunctionType(), GlobalValue::ExternalLinkage,
                            declared.getName(), module);
    ValueToValueMapTy copies;
    copies[&function] = copy;
    for (auto [from, to] : zip(function.args(), copy->args())) copies[&from] = &to;
    SmallVector<ReturnInst *> returns;
    CloneFunctionInto(copy, &function, copies, CloneFunctionChangeType::ClonedModule, returns, "",
                      nullptr, nullptr, this);
    while (!data_.empty()) {
      auto [original, own] = data_.pop_back_val();
      own->setInitializer(MapValue(original->getInitializer(), copies, RF_None, nullptr, this));
    }
  }

  Module module;
  Function *copy;

 private:
  Value *materialize(Value *value) override {
    auto *global = dyn_cast<GlobalValue>(value);
    if (!global) return nullptr;
    GlobalValue *own = declareIn(module, *global);
    own->setDSOLocal(global->isDSOLocal());
    if (withPrivateData_ && isAnonymousData(*global)) {
      own->setLinkage(GlobalValue::PrivateLinkage);
      own->setUnnamedAddr(global->getUnnamedAddr());
      data_.emplace_back(cast<GlobalVariable>(global), cast<GlobalVariable>(own));
    }
    return own;
  }

  bool withPrivateData_;
  SmallVector<std::pair<GlobalVariable *, GlobalVariable *>> data_;
};

// Bodies of every level and system get the same attributes, so that only their instructions count.
void setAttributesForSize(Function &function, const Function &declared) {
  LLVMContext &context = function.getContext();
  AttrBuilder kept(context, bindingFunctionAttributes(declared, true));
  kept.addAttribute(Attribute::NoUnwind);
  for (StringRef name : TargetAttributes)
    if (declared.hasFnAttribute(name)) kept.addAttribute(declared.getFnAttribute(name));
  function.setAttributes(
      function.getAttributes().removeFnAttributes(context).addFnAttributes(context, kept));
}

TargetMachine &optimisingTargetMachine() {
  const TargetMachine &plain = targetMachine();
  thread_local std::unique_ptr<TargetMachine> machine(
      plain.getTarget().createTargetMachine(plain.getTargetTriple().str(), plain.getTargetCPU(), "",
                                            {}, Reloc::PIC_, {}, CodeGenOptLevel::Less));
  return *machine;
}

struct Silent final : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &) override { return true; }
};

uint64_t loadedBytes(StringRef object) {
  auto file = cantFail(object::ObjectFile::createObjectFile(MemoryBufferRef(object, "")));
  uint64_t bytes = 0;
  for (object::ELFSectionRef section : file->sections())
    if (section.getFlags() & ELF::SHF_ALLOC && section.getType() != ELF::SHT_NOTE)
      bytes += section.getSize();
  return bytes;
}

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
  Alone alone(function, declared, false);
  for (StringRef name : TargetAttributes) {
    alone.copy->removeFnAttr(name);
    if (declared.hasFnAttribute(name)) alone.copy->addFnAttr(declared.getFnAttribute(name));
  }
  return compileModule(alone.module);
}

std::optional<uint64_t> objectSize(const Function &function, const Function &declared) {
  Alone alone(function, declared, true);
  StripDebugInfo(alone.module);
  setAttributesForSize(*alone.copy, declared);
  alone.copy->setDSOLocal(declared.isDSOLocal());
  alone.module.setTargetTriple(targetMachine().getTargetTriple().str());
  LLVMContext &context = function.getContext();
  std::unique_ptr<DiagnosticHandler> previous = context.getDiagnosticHandler();
  context.setDiagnosticHandler(std::make_unique<Silent>());
  SmallString<0> object;
  raw_svector_ostream stream(object);
  legacy::PassManager passes;
  optimisingTargetMachine().addPassesToEmitFile(passes, stream, nullptr,
                                                CodeGenFileType::ObjectFile);
  passes.run(alone.module);
  bool failed = context.getDiagHandlerPtr()->HasErrors;
  context.setDiagnosticHandler(std::move(previous));
  return failed ? std::nullopt : std::optional(loadedBytes(object));
}

}  // namespace codegen_ll
