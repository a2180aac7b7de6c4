#include "frontend/compiler.h"

#include <clang/AST/Attr.h>
#include <clang/AST/GlobalDecl.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Frontend/Utils.h>
#include <clang/Lex/Preprocessor.h>

#include "frontend/input_limits.h"
#include "frontend/source.h"
#include "ir/annotations.h"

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
    // Strings stay where they are: Clang reads them there again to check formats and assembly.
    if (relocate_ && !tok::isStringLiteral(token.getKind()))
      token.setLocation(raw.buffers.back().getLocWithOffset(index % TokensPerBuffer));
    else
      raw.indexAt[token.getLocation()] = index;
  }

  // Gives the scope the text of a definition, as written and as preprocessed.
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
    raw.buffers.push_back(sources_.getLocForStartOfFile(file));
  }

  SourceManager &sources_;
  bool relocate_;
  std::vector<clang::Token> tokens_;
};

// Runs beside Clang's code generator, and makes a scope and a reference for each body.
class UnitBuilder : public MultiplexConsumer {
 public:
  UnitBuilder(CompilerInstance &clang, CodeGenerator *generator, const Input &input,
              bool withUnused, Unit &unit)
      : MultiplexConsumer(only(generator)),
        clang_(clang),
        generator_(*generator),
        unit_(unit),
        tokens_(clang.getSourceManager(), input.located),
        stopAtError_(input.located),
        withUnused_(withUnused) {
    limitInput(clang.getPreprocessor(), [this](clang::Token &token) { tokens_.record(token); });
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
    for (FunctionDecl *function : definitions_)
      for (llvm::Function *body : bodiesOf(*function)) addScope(*function, *body, declarations);
    unit_.callDefaults = {clang_.getCodeGenOpts().TrapFuncName,
                          !clang_.getCodeGenOpts().SimplifyLibCalls,
                          ast.getLangOpts().NoBuiltinFuncs};
    unit_.module.reset(generator_.ReleaseModule());
  }

 private:
  static std::vector<std::unique_ptr<ASTConsumer>> only(ASTConsumer *consumer) {
    std::vector<std::unique_ptr<ASTConsumer>> consumers;
    consumers.emplace_back(consumer);
    return consumers;
  }

  // Clang emits one body for most definitions, none for an unused `static` one, and one for each
  // processor under `target_clones` or `cpu_specific`.
  llvm::SmallSetVector<llvm::Function *, 1> bodiesOf(const FunctionDecl &function) const {
    // The body of a `cpu_dispatch` function is a resolver, whatever the source says.
    if (&function != function.getDefinition() || function.hasAttr<CPUDispatchAttr>()) return {};
    unsigned versions = 1;
    if (auto *clones = function.getAttr<TargetClonesAttr>()) versions = clones->featuresStrs_size();
    if (auto *specific = function.getAttr<CPUSpecificAttr>()) versions = specific->cpus_size();
    // Fortified headers define `strcpy` inline. Clang keeps that name for the library's function.
    const char *suffix = function.isInlineBuiltinDeclaration() ? ".inline" : "";
    llvm::SmallSetVector<llvm::Function *, 1> bodies;
    for (unsigned version = 0; version < versions; version++) {
      std::string name = (generator_.GetMangledName({&function, version}) + suffix).str();
      llvm::Function *body = generator_.GetModule()->getFunction(name);
      if (body && !body->isDeclaration()) bodies.insert(body);
    }
    return bodies;
  }

  void addScope(const FunctionDecl &function, llvm::Function &body, Declarations &declarations) {
    Scope &scope =
        unit_.scopes.emplace_back(Scope{&body, nullptr, &unit_.types, unit_.nowhere.get()});
    names_.restrictTo(body);
    readSource(function, tokens_.raw, declarations, scope,
               unit_.references.emplace_back(Reference{&body}));
    if (PresumedLoc place = clang_.getSourceManager().getPresumedLoc(written(function));
        place.isValid()) {
      scope.file = place.getFilename();
      scope.line = place.getLine();
    }
    tokens_.spell(function.getSourceRange(), clang_.getPreprocessor(), scope);
    scope.inMainFile = inMainFile(function);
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
  bool stopAtError_, withUnused_;
  LocalNames names_;
  std::vector<FunctionDecl *> definitions_;
};

struct CompileAction : ASTFrontendAction {
  CompileAction(const Input &input, bool withUnused, Unit &unit)
      : input(input), withUnused(withUnused), unit(unit) {}

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &clang, StringRef file) override {
    CodeGenerator *generator = CreateLLVMCodeGen(
        clang.getDiagnostics(), file, &clang.getVirtualFileSystem(), clang.getHeaderSearchOpts(),
        clang.getPreprocessorOpts(), clang.getCodeGenOpts(), unit.context);
    return std::make_unique<UnitBuilder>(clang, generator, input, withUnused, unit);
  }

  const Input &input;
  bool withUnused;
  Unit &unit;
};

struct PreprocessAction : PreprocessorFrontendAction {
  void ExecuteAction() override {
    llvm::raw_string_ostream stream(text);
    limitInput(getCompilerInstance().getPreprocessor());
    PreprocessorOutputOptions options;
    options.ShowCPP = true;
    DoPrintPreprocessedInput(getCompilerInstance().getPreprocessor(), &stream, options);
  }

  std::string text;
};

}  // namespace

std::shared_ptr<Unit> compile(const Input &input, Level level, bool withUnused) {
  auto unit = std::make_shared<Unit>();
  try {
    CompileAction action(input, withUnused, *unit);
    runClang(input, action);
  } catch (const CompileError &error) {
    if (!input.located || !StringRef(error.what()).contains("<tokens>")) throw;
    // The diagnostics name the moved tokens' lines. Compile again, to throw with the real ones.
    compile({input.path, input.text, input.flags}, level, withUnused);
    throw;
  }
  for (Scope &scope : unit->scopes) {
    scope.level = level;
    scope.withheld = &unit->madeByOptimiser;
  }
  if (input.isJob()) keepAnnotations(*unit->module);
  return unit;
}

std::string preprocess(const Input &input) {
  PreprocessAction action;
  runClang(input, action);
  return action.text;
}

}  // namespace codegen_ll
