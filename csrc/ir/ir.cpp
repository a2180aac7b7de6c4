#include "ir/ir.h"

#include <llvm/AsmParser/LLParser.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Transforms/IPO/AlwaysInliner.h>

namespace codegen_ll {
using namespace llvm;

// This calls LLParser directly, because parseAssemblyString upgrades debug information, which
// aborts on some invalid modules.
std::string parseInto(const std::string &text, Module &module) {
  std::string problems;
  raw_string_ostream stream(problems);
  SourceMgr sources;
  sources.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(text, "<ir>"), SMLoc());
  SMDiagnostic diagnostic;
  if (LLParser(text, sources, diagnostic, &module, nullptr, module.getContext()).Run(false))
    diagnostic.print(nullptr, stream, false);
  return problems;
}

static std::string parseAndVerify(const std::string &text, Module &module) {
  std::string problems = parseInto(text, module);
  raw_string_ostream stream(problems);
  if (problems.empty()) verifyModule(module, &stream);
  return problems;
}

TargetMachine &targetMachine() {
  [[maybe_unused]] static bool registered = [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmParser();
    LLVMInitializeX86AsmPrinter();
    return true;
  }();
  thread_local std::unique_ptr<TargetMachine> machine = [] {
    std::string triple = "x86_64-pc-linux-gnu", error;
    return std::unique_ptr<TargetMachine>(TargetRegistry::lookupTarget(triple, error)
                                              ->createTargetMachine(triple, "x86-64", "", {},
                                                                    Reloc::PIC_, {},
                                                                    CodeGenOptLevel::None));
  }();
  return *machine;
}

std::string verifyText(const std::string &text) {
  LLVMContext context;
  Module module("", context);
  return parseAndVerify(text, module);
}

std::string compileText(const std::string &text) {
  LLVMContext context;
  Module module("", context);
  std::string problems = parseAndVerify(text, module);
  return problems.empty() ? compileModule(module) : problems;
}

std::string compileModule(Module &module) {
  std::string problems;
  LLVMContext &context = module.getContext();
  std::unique_ptr<DiagnosticHandler> previous = context.getDiagnosticHandler();
  context.setDiagnosticHandler(std::make_unique<DiagnosticHandler>());
  context.setDiagnosticHandlerCallBack(
      [](const DiagnosticInfo *diagnostic, void *collected) {
        raw_string_ostream stream(*static_cast<std::string *>(collected));
        DiagnosticPrinterRawOStream printer(stream);
        if (diagnostic->getSeverity() == DS_Error) diagnostic->print(printer);
      },
      &problems);
  module.setDataLayout(targetMachine().createDataLayout());
  raw_null_ostream object;
  legacy::PassManager passes;
  passes.add(createAlwaysInlinerLegacyPass());
  targetMachine().addPassesToEmitFile(passes, object, nullptr, CodeGenFileType::ObjectFile);
  passes.run(module);
  context.setDiagnosticHandler(std::move(previous));
  return problems;
}

}  // namespace codegen_ll
