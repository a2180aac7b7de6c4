#include "compiler.h"

#include <clang/AST/GlobalDecl.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Frontend/Utils.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <llvm/Support/thread.h>

#include "input_limits.h"
#include "optimizer.h"
#include "source.h"

namespace codegen_ll {
using namespace clang;
namespace {

// Debug locations cannot tell apart the tokens of one macro expansion. So each token is moved to
// a line of its own in a buffer of empty lines, and an instruction's line then names its token.
class TokenRecorder {
 public:
  TokenRecorder(SourceManager &sources, bool relocate) : sources_(sources), relocate_(relocate) {}

  void record(clang::Token &token) {
    if (token.isAnnotation() || token.is(tok::eof)) return;
    size_t index = raw.kinds.size();
    raw.kinds.push_back(token.getKind());
    raw.written.push_back(token.getLocation());
    tokens_.push_back(token);
    if (relocate_ && index % TokensPerBuffer == 0) openBuffer(token.getLocation());
    // Clang lexes a string again, at its location, to check formats and assembly.
    if (relocate_ && !tok::isStringLiteral(token.getKind()))
      token.setLocation(buffer_.getLocWithOffset(index % TokensPerBuffer));
    raw.indexAt[token.getLocation()] = index;
  }

  void spell(SourceRange range, const Preprocessor &preprocessor, Scope &scope) const {
    int first = raw.index(range.getBegin()), last = raw.index(range.getEnd());
    if (first < 0 || last < first) return;
    SmallString<64> buffer;
    for (int index = first; index <= last; index++)
      (scope.preprocessed += preprocessor.getSpelling(tokens_[index], buffer)) += '\n';
    CharSourceRange written =
        sources_.getExpansionRange(SourceRange(raw.written[first], raw.written[last]));
    scope.text = Lexer::getSourceText(written, sources_, preprocessor.getLangOpts());
  }

  RawTokens raw;

 private:
  void openBuffer(SourceLocation includedAt) {
    static const std::string lines(TokensPerBuffer, '\n');
    FileID file = sources_.createFileID(llvm::MemoryBufferRef(lines, "<tokens>"), SrcMgr::C_User, 0,
                                        0, sources_.getExpansionLoc(includedAt));
    buffer_ = sources_.getLocForStartOfFile(file);
  }

  SourceManager &sources_;
  bool relocate_;
  SourceLocation buffer_;
  std::vector<clang::Token> tokens_;
};

class UnitBuilder : public MultiplexConsumer {
 public:
  UnitBuilder(CompilerInstance &clang, CodeGenerator *generator, const Input &input, Unit &unit)
      : MultiplexConsumer(only(generator)),
        clang_(clang),
        generator_(*generator),
        unit_(unit),
        tokens_(clang.getSourceManager(), input.locateTokens),
        stopAtError_(input.locateTokens),
        withUnused_(input.withUnused) {
    clang.getPreprocessor().setTokenWatcher(
        [this](const clang::Token &token) { watch(const_cast<clang::Token &>(token)); });
  }

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl *decl : group)
      if (auto *function = dyn_cast<FunctionDecl>(decl);
          function && function->doesThisDeclarationHaveABody()) {
        names_.mark(*function);
        definitions_.push_back(function);
      }
    return MultiplexConsumer::HandleTopLevelDecl(group) && !(stopAtError_ && failed());
  }

  void HandleTranslationUnit(ASTContext &ast) override {
    // Taking the address makes Clang emit a static function that nothing calls.
    for (FunctionDecl *function : definitions_)
      if (withUnused_ && !failed() && inMainFile(*function))
        generator_.GetAddrOfGlobal(function, false);
    MultiplexConsumer::HandleTranslationUnit(ast);
    if (failed()) return;
    llvm::Module &module = *generator_.GetModule();
    names_.collectAndUnmark(module);
    Declarations declarations(ast, generator_, unit_.types, names_);
    for (FunctionDecl *function : definitions_) {
      StringRef name = generator_.GetMangledName(function);
      llvm::Function *body = module.getFunction(name);
      if (!body || body->isDeclaration() || function != function->getDefinition()) continue;
      Scope &scope =
          unit_.scopes.emplace_back(Scope{body, nullptr, &unit_.types, unit_.nowhere.get()});
      readSource(*function, tokens_.raw, declarations, scope,
                 unit_.references.emplace_back(Reference{body}));
      if (PresumedLoc place = ast.getSourceManager().getPresumedLoc(written(*function));
          place.isValid()) {
        scope.file = place.getFilename();
        scope.line = place.getLine();
      }
      tokens_.spell(function->getSourceRange(), clang_.getPreprocessor(), scope);
      scope.inMainFile = inMainFile(*function);
    }
    unit_.module.reset(generator_.ReleaseModule());
  }

 private:
  static std::vector<std::unique_ptr<ASTConsumer>> only(ASTConsumer *consumer) {
    std::vector<std::unique_ptr<ASTConsumer>> consumers;
    consumers.emplace_back(consumer);
    return consumers;
  }
  void watch(clang::Token &token) {
    if (std::string passed = stopped_ ? "" : limits_.count(token.getKind()); !passed.empty()) {
      DiagnosticsEngine &diagnostics = clang_.getDiagnostics();
      diagnostics.Report(token.getLocation(),
                         diagnostics.getCustomDiagID(DiagnosticsEngine::Fatal, "%0"))
          << passed;
      stopped_ = true;
    }
    if (stopped_) token.setKind(tok::eof);
    tokens_.record(token);
  }
  bool failed() const { return clang_.getDiagnostics().hasErrorOccurred(); }
  SourceLocation written(const FunctionDecl &function) const {
    int index = tokens_.raw.index(function.getLocation());
    return index < 0 ? function.getLocation() : tokens_.raw.written[index];
  }
  bool inMainFile(const FunctionDecl &function) const {
    return clang_.getSourceManager().isInMainFile(written(function));
  }

  CompilerInstance &clang_;
  CodeGenerator &generator_;
  Unit &unit_;
  TokenRecorder tokens_;
  bool stopAtError_, withUnused_, stopped_ = false;
  InputLimits limits_;
  LocalNames names_;
  std::vector<FunctionDecl *> definitions_;
};

struct CompileAction : ASTFrontendAction {
  CompileAction(const Input &input, Unit &unit) : input(input), unit(unit) {}

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &clang, StringRef file) override {
    CodeGenerator *generator = CreateLLVMCodeGen(
        clang.getDiagnostics(), file, &clang.getVirtualFileSystem(), clang.getHeaderSearchOpts(),
        clang.getPreprocessorOpts(), clang.getCodeGenOpts(), unit.context);
    return std::make_unique<UnitBuilder>(clang, generator, input, unit);
  }

  const Input &input;
  Unit &unit;
};

struct PreprocessAction : PreprocessorFrontendAction {
  void ExecuteAction() override {
    llvm::raw_string_ostream stream(text);
    PreprocessorOutputOptions options;
    options.ShowCPP = true;
    DoPrintPreprocessedInput(getCompilerInstance().getPreprocessor(), &stream, options);
  }

  std::string text;
};

std::shared_ptr<CompilerInvocation> invocationFor(const Input &input,
                                                  DiagnosticsEngine &diagnostics) {
  // No warnings: Clang 19 makes errors of some that old C relies on (implicit declarations).
  std::vector<const char *> arguments{CLANG_PATH,
                                      "--target=x86_64-pc-linux-gnu",
                                      "--no-default-config",
                                      "-resource-dir",
                                      CLANG_RESOURCE_DIR,
                                      "-std=gnu17",
                                      input.level ? "-O1" : "-O0",
                                      "-Wno-everything",
                                      "-fno-discard-value-names",
                                      "-fno-color-diagnostics"};
  for (const std::string &flag : input.flags) arguments.push_back(flag.c_str());
  arguments.insert(arguments.end(), {"-x", "c", "-"});
  CreateInvocationOptions options;
  options.Diags = &diagnostics;
  std::shared_ptr<CompilerInvocation> invocation = createInvocation(arguments, options);
  if (!invocation) return nullptr;
  FrontendOptions &frontend = invocation->getFrontendOpts();
  frontend.Inputs = {FrontendInputFile(input.path, frontend.Inputs[0].getKind())};
  frontend.DisableFree = invocation->getCodeGenOpts().DisableFree = false;
  if (input.text)
    invocation->getPreprocessorOpts().addRemappedFile(
        input.path, llvm::MemoryBuffer::getMemBufferCopy(*input.text, input.path).release());
  if (input.locateTokens)
    invocation->getCodeGenOpts().setDebugInfo(llvm::codegenoptions::LocTrackingOnly);
  return invocation;
}

void run(const Input &input, FrontendAction &action) {
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  llvm::IntrusiveRefCntPtr<DiagnosticOptions> options(new DiagnosticOptions);
  TextDiagnosticPrinter printer(stream, options.get());
  auto driverDiagnostics = CompilerInstance::createDiagnostics(options.get(), &printer, false);
  auto invocation = invocationFor(input, *driverDiagnostics);
  if (!invocation || driverDiagnostics->hasErrorOccurred()) throw CompileError(messages);
  CompilerInstance clang;
  clang.setInvocation(invocation);
  clang.createDiagnostics(&printer, false);
  clang.setVerboseOutputStream(llvm::nulls());
  bool succeeded = false;
  llvm::thread(std::optional(CompilerStack), [&] {
    succeeded = clang.ExecuteAction(action);
  }).join();
  if (!succeeded) throw CompileError(messages);
}

}  // namespace

std::shared_ptr<Unit> compile(const Input &input) {
  auto unit = std::make_shared<Unit>();
  try {
    CompileAction action(input, *unit);
    run(input, action);
  } catch (const CompileError &error) {
    if (!input.locateTokens || !StringRef(error.what()).contains("<tokens>")) throw;
    // Moved tokens make for diagnostics that name no real line.
    compile({input.path, input.text, input.flags, input.level});
    throw;
  }
  if (input.level)
    for (Reference &reference : unit->references) optimizeAlone(reference);
  return unit;
}

std::string preprocess(const Input &input) {
  PreprocessAction action;
  run(input, action);
  return action.text;
}

}  // namespace codegen_ll
