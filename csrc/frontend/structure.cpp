#include "frontend/structure.h"

#include <clang/AST/Expr.h>

namespace codegen_ll {
using namespace clang;
namespace {

// The statement that `node` ends with, as the body of a loop or the branch of an `if`; else null.
const Stmt *lastPartOf(const Stmt &node) {
  if (auto *choice = dyn_cast<IfStmt>(&node))
    return choice->getElse() ? choice->getElse() : choice->getThen();
  if (auto *loop = dyn_cast<ForStmt>(&node)) return loop->getBody();
  if (auto *loop = dyn_cast<WhileStmt>(&node)) return loop->getBody();
  if (auto *choice = dyn_cast<SwitchStmt>(&node)) return choice->getBody();
  if (auto *labelled = dyn_cast<SwitchCase>(&node)) return labelled->getSubStmt();
  if (auto *labelled = dyn_cast<LabelStmt>(&node)) return labelled->getSubStmt();
  if (auto *attributed = dyn_cast<AttributedStmt>(&node)) return attributed->getSubStmt();
  return nullptr;
}

class StructureFinder {
 public:
  StructureFinder(const ASTContext &ast, PositionAt positionAt)
      : ast_(ast), positionAt_(positionAt) {}

  void note(const Stmt &node) {
    if (auto *expr = dyn_cast<Expr>(&node))
      noteExpression(*expr);
    else
      noteStatement(node);
  }

  Structure found;

 private:
  int at(SourceLocation location) const { return positionAt_(location, 0); }

  // The statement's `}` or `;`. Clang leaves most semicolons out of a statement's range.
  int endOf(const Stmt &node) {
    if (auto known = ends_.find(&node); known != ends_.end()) return known->second;
    const Stmt *part = lastPartOf(node);
    int end = part ? endOf(*part)
                   : positionAt_(node.getEndLoc(), !isa<CompoundStmt, NullStmt, DeclStmt>(node));
    return ends_[&node] = end;
  }

  std::optional<bool> constantValue(const Expr &expr) const {
    Expr::EvalResult result;
    if (!expr.EvaluateAsInt(result, ast_)) return std::nullopt;
    return result.Val.getInt().getBoolValue();
  }

  // Takes a condition apart as Clang's `EmitBranchOnBoolExpr` does.
  int conditionOf(const Expr *written) {
    const Expr *expr = written->IgnoreParens();
    if (auto known = conditions_.find(expr); known != conditions_.end()) return known->second;
    Condition condition{Condition::Test};
    if (auto *logical = dyn_cast<BinaryOperator>(expr); logical && logical->isLogicalOp()) {
      bool isAnd = logical->getOpcode() == BO_LAnd;
      const Expr *left = logical->getLHS(), *right = logical->getRHS();
      // Only a left operand that is not itself logical is evaluated, so a long chain stays linear.
      int first = conditionOf(left);
      if (found.conditions[first].kind == Condition::Test && constantValue(*left) == isAnd)
        return conditionOf(right);
      if (constantValue(*right) == isAnd) return first;
      condition = {isAnd ? Condition::And : Condition::Or,
                   at(logical->getOperatorLoc()),
                   {first, conditionOf(right)}};
    } else if (auto *unary = dyn_cast<UnaryOperator>(expr);
               unary && unary->getOpcode() == UO_LNot) {
      condition = {Condition::Not, at(unary->getOperatorLoc()), {conditionOf(unary->getSubExpr())}};
    } else if (auto *choice = dyn_cast<ConditionalOperator>(expr)) {
      condition = {Condition::Choice,
                   at(choice->getQuestionLoc()),
                   {conditionOf(choice->getCond()), conditionOf(choice->getTrueExpr()),
                    conditionOf(choice->getFalseExpr())},
                   at(choice->getColonLoc())};
    } else {
      condition.token = at(expr->getEndLoc());
    }
    found.conditions.push_back(condition);
    return conditions_[expr] = found.conditions.size() - 1;
  }

  void noteExpression(const Expr &expr) {
    auto forks = [&](Fork::Kind kind, const Expr *condition, SourceLocation token) {
      found.forks[{kind, at(expr.getExprLoc())}] = {conditionOf(condition), at(token)};
    };
    if (auto *logical = dyn_cast<BinaryOperator>(&expr); logical && logical->isLogicalOp())
      forks(logical->getOpcode() == BO_LAnd ? Fork::And : Fork::Or, logical->getLHS(),
            logical->getOperatorLoc());
    if (auto *choice = dyn_cast<ConditionalOperator>(&expr))
      forks(Fork::Choice, choice->getCond(), choice->getQuestionLoc());
    QualType type = expr.getType();
    if (isa<CStyleCastExpr>(expr) &&
        (type->isIntegerType() || (type->isPointerType() && !type->isVoidPointerType())))
      found.views.push_back(
          {at(expr.getBeginLoc()), {at(expr.getBeginLoc()), at(expr.getEndLoc())}});
    if (auto *member = dyn_cast<MemberExpr>(&expr);
        member && cast<FieldDecl>(member->getMemberDecl())->getParent()->isUnion()) {
      int name = at(member->getMemberLoc());
      found.views.push_back({name, {at(expr.getBeginLoc()), name - 1}});
    }
  }

  void noteStatement(const Stmt &node) {
    auto add = [&](Statement::Kind kind, SourceLocation headerEnd) -> Statement & {
      int keyword = at(node.getBeginLoc());
      return found.statements[keyword] = {kind, keyword, at(headerEnd), endOf(node)};
    };
    if (auto *choice = dyn_cast<IfStmt>(&node)) {
      Statement &statement = add(Statement::If, choice->getRParenLoc());
      if (choice->getElse()) statement.middle = at(choice->getElseLoc());
      found.forks[{Fork::If, at(choice->getCond()->getBeginLoc())}] = {
          conditionOf(choice->getCond()), statement.headerEnd};
    } else if (auto *loop = dyn_cast<ForStmt>(&node)) {
      Statement &statement = add(Statement::For, loop->getRParenLoc());
      if (loop->getInc()) statement.middle = statement.end;
    } else if (auto *loop = dyn_cast<WhileStmt>(&node)) {
      add(Statement::While, loop->getRParenLoc());
    } else if (auto *loop = dyn_cast<DoStmt>(&node)) {
      Statement &statement = add(Statement::Do, loop->getDoLoc());
      if (constantValue(*loop->getCond()) != false) statement.middle = at(loop->getWhileLoc());
    } else if (auto *choice = dyn_cast<SwitchStmt>(&node)) {
      add(Statement::Switch, choice->getRParenLoc());
    }
  }

  const ASTContext &ast_;
  PositionAt positionAt_;
  llvm::DenseMap<const Stmt *, int> ends_, conditions_;
};

}  // namespace

Structure findStructure(llvm::ArrayRef<const Stmt *> nodes, const ASTContext &ast,
                        PositionAt positionAt) {
  StructureFinder finder(ast, positionAt);
  for (const Stmt *node : nodes) finder.note(*node);
  return std::move(finder.found);
}

}  // namespace codegen_ll
