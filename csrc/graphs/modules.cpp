#include "graphs/modules.h"

#include <clang/AST/Attr.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ModuleSlotTracker.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/xxhash.h>

#include "frontend/input_limits.h"
#include "ir/ir.h"

namespace codegen_ll {
using namespace clang;
namespace {

// Marks each definition as used. Otherwise Clang drops a static function that nothing calls, or
// that it has inlined everywhere.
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

using Digests = std::map<std::pair<std::string, unsigned>, uint64_t>;  // by file and line

// Hashes each definition's AST, since macros and typedefs can turn the same lines of a header into
// different functions. Hashing the IR would not do: the optimiser specialises one function
// differently in each module.
struct DigestDefinitions : ASTConsumer {
  explicit DigestDefinitions(Digests &digests) : digests(digests) {}

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl *decl : group) visit(*decl);
    return true;
  }

  void visit(const Decl &decl) {
    const ASTContext &ast = decl.getASTContext();
    if (ast.getSourceManager().isInSystemHeader(decl.getLocation())) return;
    if (isa<NamespaceDecl, LinkageSpecDecl, CXXRecordDecl>(decl))
      for (const Decl *inner : cast<DeclContext>(decl).decls()) visit(*inner);
    auto *function = dyn_cast<FunctionDecl>(&decl);
    // Which templates and implicit members are instantiated depends on the module.
    if (!function || !function->doesThisDeclarationHaveABody() || function->isImplicit() ||
        function->isTemplateInstantiation())
      return;
    PresumedLoc place = ast.getSourceManager().getPresumedLoc(function->getLocation());
    if (place.isInvalid()) return;
    PrintingPolicy policy = ast.getPrintingPolicy();
    policy.PrintCanonicalTypes = true;
    policy.AnonymousTagLocations = false;
    std::string text;
    llvm::raw_string_ostream stream(text);
    function->getType().print(stream, policy);
    function->getBody()->printPretty(stream, nullptr, policy);
    // Skip __FILE__, which depends on the path by which the header was included.
    std::string fileName = llvm::sys::path::filename(place.getFilename()).str();
    uint64_t &digest = digests[{place.getFilename(), place.getLine()}];
    for (StringRef part : llvm::split(text, '"'))
      if (!part.ends_with(fileName)) digest = 31 * digest + llvm::xxh3_64bits(part);
  }

  Digests &digests;
};

// Debug information may name a file relative to the directory that the compiler ran in.
std::string pathOf(const llvm::DISubprogram &place) {
  llvm::SmallString<256> path = place.getFilename();
  if (!path.empty() && llvm::sys::path::is_absolute(place.getDirectory()))
    llvm::sys::fs::make_absolute(place.getDirectory(), path);
  return path.str().str();
}

struct ModuleAction : EmitLLVMOnlyAction {
  using EmitLLVMOnlyAction::EmitLLVMOnlyAction;

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &clang, StringRef file) override {
    targetMachine();  // This registers the target, whose cost model the optimiser needs.
    limitInput(clang.getPreprocessor());
    std::vector<std::unique_ptr<ASTConsumer>> consumers;
    consumers.push_back(std::make_unique<KeepDefinitions>());
    consumers.push_back(std::make_unique<DigestDefinitions>(digests));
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

  Digests digests;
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
    if (!function.isDeclarationForLinker() && action.isOwn(function.getSubprogram())) {
      Graph &graph = graphs.emplace_back(graphOf(function, rawRegisters));
      graph.digest = action.digests[{graph.file, graph.line}];
    }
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
  bool brokenDebugInfo;  // With this argument, the verifier tolerates broken debug information.
  if (problems.empty() && !llvm::verifyModule(*module, &stream, &brokenDebugInfo)) problems.clear();
  if (!problems.empty()) throw CompileError(problems);
  std::vector<Graph> graphs;
  llvm::ModuleSlotTracker slots(module.get(), false);
  for (const llvm::Function &function : *module) {
    if (function.isDeclarationForLinker()) continue;
    Graph &graph = graphs.emplace_back(graphOf(function, rawRegisters));
    if (llvm::raw_string_ostream name(graph.name); !function.hasName())
      function.printAsOperand(name, false, slots);
    if (function.getSubprogram()) graph.file = pathOf(*function.getSubprogram());
    // All variants of a C++ destructor share a demangled name, so hash the mangled one.
    graph.digest = llvm::xxh3_64bits(function.getName().str() + '\n' + graph.instructions);
  }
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
