#include "frontend/syntax.h"

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Lex/Lexer.h>

namespace codegen_ll {
using namespace clang;
namespace {

const char *categoryOf(QualType type) {
  if (type->isIntegerType()) return "integer";
  if (type->isRealFloatingType()) return "real";
  if (type->isPointerType()) return "pointer";
  if (type->isRecordType()) return "record";
  if (type->isArrayType()) return "array";
  return type->isVoidType() ? "void" : "other";
}

const Expr *conditionOf(const Stmt &parent) {
  if (auto *branch = dyn_cast<IfStmt>(&parent)) return branch->getCond();
  if (auto *loop = dyn_cast<WhileStmt>(&parent)) return loop->getCond();
  if (auto *loop = dyn_cast<DoStmt>(&parent)) return loop->getCond();
  if (auto *loop = dyn_cast<ForStmt>(&parent)) return loop->getCond();
  if (auto *choice = dyn_cast<ConditionalOperator>(&parent)) return choice->getCond();
  return nullptr;
}

const char *roleOf(const Stmt &child, const Stmt &parent) {
  if (&child == conditionOf(parent)) return "condition";
  if (auto *logical = dyn_cast<BinaryOperator>(&parent); logical && logical->isLogicalOp())
    return "condition";
  if (auto *loop = dyn_cast<ForStmt>(&parent)) return &child == loop->getBody() ? "statement" : "";
  if (auto *choice = dyn_cast<SwitchStmt>(&parent); choice && &child == choice->getCond())
    return "value";
  if (!isa<Expr, ReturnStmt, IndirectGotoStmt>(parent)) return "statement";
  auto *operand = dyn_cast<Expr>(&child);
  return operand && operand->isPRValue() ? "value" : "";
}

class TreeWriter : public ASTConsumer {
 public:
  explicit TreeWriter(std::vector<SyntaxNode> &nodes) : nodes_(nodes) {}

  void HandleTranslationUnit(ASTContext &ast) override {
    ast_ = &ast;
    const FunctionDecl *last = nullptr;
    for (Decl *decl : ast.getTranslationUnitDecl()->decls())
      if (auto *one = dyn_cast<FunctionDecl>(decl); one && one->doesThisDeclarationHaveABody())
        last = one;
    if (!last || ast.getDiagnostics().hasErrorOccurred()) return;
    int root =
        add(last->isVariadic() ? "VariadicFunction" : "Function", -1, last->getSourceRange());
    describe(last->getName(), last->getReturnType());
    for (const ParmVarDecl *parameter : last->parameters()) addVariable(*parameter, root);
    addStatement(*last->getBody(), root, "statement");
  }

 private:
  int add(const char *kind, int parent, SourceRange range, const char *role = "") {
    const SourceManager &sources = ast_->getSourceManager();
    unsigned length = Lexer::MeasureTokenLength(range.getEnd(), sources, ast_->getLangOpts());
    nodes_.push_back({.kind = kind,
                      .parent = parent,
                      .begin = sources.getFileOffset(range.getBegin()),
                      .end = sources.getFileOffset(range.getEnd()) + length,
                      .role = role});
    return nodes_.size() - 1;
  }

  void describe(StringRef name, QualType type) {
    SyntaxNode &node = nodes_.back();
    node.name = name;
    node.category = categoryOf(type);
    llvm::raw_string_ostream stream(node.type);
    type.print(stream, ast_->getPrintingPolicy(), "@");
  }

  void addVariable(const VarDecl &variable, int parent) {
    int index =
        add(variable.isLocalVarDecl() ? "Var" : "ParmVar", parent, variable.getSourceRange());
    describe(variable.getName(), variable.getType());
    if (variable.hasInit() && variable.hasLocalStorage())
      addStatement(*variable.getInit(), index, "value");
  }

  void addStatement(const Stmt &written, int parent, const char *role) {
    const Stmt *statement = &written;
    auto *expression = dyn_cast<Expr>(statement);
    if (expression) statement = expression = expression->IgnoreImplicit();
    if (auto *list = dyn_cast<InitListExpr>(statement); list && list->getSyntacticForm())
      statement = list->getSyntacticForm();
    if (statement->getBeginLoc().isInvalid() || statement->getEndLoc().isInvalid()) return;
    int index = add(statement->getStmtClassName(), parent, statement->getSourceRange(), role);
    if (expression) {
      describe(operatorOf(*expression), expression->getType().getUnqualifiedType());
      nodes_.back().isAssignable = expression->isModifiableLvalue(*ast_) == Expr::MLV_Valid;
    }
    addChildren(*statement, index);
  }

  static StringRef operatorOf(const Expr &expression) {
    if (auto *binary = dyn_cast<BinaryOperator>(&expression)) return binary->getOpcodeStr();
    if (auto *unary = dyn_cast<UnaryOperator>(&expression))
      return UnaryOperator::getOpcodeStr(unary->getOpcode());
    return "";
  }

  void addChildren(const Stmt &statement, int index) {
    if (auto *declarations = dyn_cast<DeclStmt>(&statement)) {
      for (const Decl *decl : declarations->decls())
        if (auto *variable = dyn_cast<VarDecl>(decl)) addVariable(*variable, index);
    } else if (auto *label = dyn_cast<SwitchCase>(&statement)) {
      addStatement(*label->getSubStmt(), index, "statement");
    } else if (auto *designated = dyn_cast<DesignatedInitExpr>(&statement)) {
      addStatement(*designated->getInit(), index, "value");
    } else if (!isOpaque(statement)) {
      for (const Stmt *child : statement.children())
        if (child) addStatement(*child, index, roleOf(*child, statement));
    }
  }

  bool isOpaque(const Stmt &statement) const {
    if (auto *call = dyn_cast<CallExpr>(&statement); call && call->getBuiltinCallee())
      return call->getDirectCallee()->getName().starts_with("__");
    return isa<UnaryExprOrTypeTraitExpr, OffsetOfExpr, AsmStmt, GenericSelectionExpr, ChooseExpr,
               AtomicExpr, VAArgExpr, BinaryConditionalOperator, PredefinedExpr>(statement);
  }

  std::vector<SyntaxNode> &nodes_;
  ASTContext *ast_ = nullptr;
};

struct SyntaxAction : ASTFrontendAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &, StringRef) override {
    return std::make_unique<TreeWriter>(nodes);
  }

  std::vector<SyntaxNode> nodes;
};

}  // namespace

std::vector<SyntaxNode> syntaxOf(const Input &input) {
  SyntaxAction action;
  runClang(input, action);
  return action.nodes;
}

}  // namespace codegen_ll
