#include "graphs/modules.h"

#include <clang/AST/Attr.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>

#include "frontend/input_limits.h"
#include "ir/ir.h"

namespace codegen_ll {
using namespace clang;
namespace {

// Clang leaves out a static function that nothing calls, or that it has inlined everywhere.
struct KeepDefinitions : ASTConsumer {
  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl *decl : group) {
      auto *function = dyn_cast<FunctionDecl>(decl);
      ASTContext &ast = decl->getASTContext();
      if (function && function->doesThisDeclarationHaveABody() &&
          ast.getSourceManager().isInMainFile(function->getLocation()))
        function->addAttr(UsedAttr::CreateImplicit(ast));
    }
    return true;
  }
};

struct ModuleAction : EmitLLVMOnlyAction {
  using EmitLLVMOnlyAction::EmitLLVMOnlyAction;

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &clang, StringRef file) override {
    targetMachine();  // the optimiser asks the target for costs
    limitInput(clang.getPreprocessor());
    std::vector<std::unique_ptr<ASTConsumer>> consumers;
    consumers.push_back(std::make_unique<KeepDefinitions>());
    consumers.push_back(EmitLLVMOnlyAction::CreateASTConsumer(clang, file));
    return std::make_unique<MultiplexConsumer>(std::move(consumers));
  }

  void EndSourceFileAction() override {
    const SourceManager &sources = getCompilerInstance().getSourceManager();
    for (unsigned index = 1; index < sources.local_sloc_entry_size(); index++)
      if (const SrcMgr::SLocEntry &entry = sources.getLocalSLocEntry(index);
          entry.isFile() && !SrcMgr::isSystem(entry.getFile().getFileCharacteristic())) {
        ownFiles.insert(entry.getFile().getName());
        hasLineMarkers |= entry.getFile().hasLineDirectives();
      }
    EmitLLVMOnlyAction::EndSourceFileAction();
  }

  bool isOwn(const llvm::DISubprogram *place) const {
    if (!place || place->isArtificial() || !place->getLine()) return false;
    StringRef file = place->getFilename();
    // A line marker names a file that Clang has not opened.
    return ownFiles.contains(file) ||
           (hasLineMarkers && !file.contains("/usr/") && !file.contains("/clang/"));
  }

  llvm::StringSet<> ownFiles;
  bool hasLineMarkers = false;
};

}  // namespace

std::vector<Graph> graphsOfSource(const Input &input, bool rawRegisters) {
  llvm::LLVMContext context;
  ModuleAction action(&context);
  runClang(input, action);
  std::unique_ptr<llvm::Module> module = action.takeModule();
  std::vector<Graph> graphs;
  for (const llvm::Function &function : *module)
    if (!function.isDeclarationForLinker() && action.isOwn(function.getSubprogram()))
      graphs.push_back(graphOf(function, rawRegisters));
  return graphs;
}

std::vector<Graph> graphsOfIR(const std::string &path, const std::string &contents,
                              bool rawRegisters) {
  llvm::LLVMContext context;
  auto module = std::make_unique<llvm::Module>(path, context);
  std::string problems;
  if (auto *bytes = reinterpret_cast<const unsigned char *>(contents.data());
      contents.size() < 4 || !llvm::isBitcode(bytes, bytes + contents.size())) {
    problems = parseInto(contents, *module);
  } else if (auto read = llvm::parseBitcodeFile({contents, path}, context)) {
    module = std::move(*read);
  } else {
    problems = toString(read.takeError());
  }
  llvm::raw_string_ostream stream(problems);
  bool brokenDebugInfo;  // asked for, so that it is no error
  if (problems.empty() && !llvm::verifyModule(*module, &stream, &brokenDebugInfo)) problems.clear();
  if (!problems.empty()) throw CompileError(problems);
  std::vector<Graph> graphs;
  for (const llvm::Function &function : *module)
    if (!function.isDeclarationForLinker()) graphs.push_back(graphOf(function, rawRegisters));
  return graphs;
}

std::string textOfSource(const Input &input) {
  llvm::LLVMContext context;
  ModuleAction action(&context);
  runClang(input, action);
  std::string text;
  llvm::raw_string_ostream(text) << *action.takeModule();
  return text;
}

void precompile(const Input &header, const std::string &output) {
  GeneratePCHAction action;
  runClang(header, action, output);
}

}  // namespace codegen_ll
