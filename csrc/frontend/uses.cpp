#include "frontend/uses.h"

#pragma GCC diagnostic ignored "-Wnonnull"  // GCC raises a false alarm in the visitor's C++ parts.
#include <clang/AST/RecursiveASTVisitor.h>

namespace codegen_ll {
using namespace clang;
namespace {

class UseFinder : public RecursiveASTVisitor<UseFinder> {
 public:
  bool VisitDeclRefExpr(DeclRefExpr *name) {
    if (auto *function = dyn_cast<FunctionDecl>(name->getDecl()))
      needSignature(name->getLocation(), *function);
    return use(name->getLocation(), name->getDecl());
  }
  bool VisitTypedefTypeLoc(TypedefTypeLoc type) {
    return use(type.getNameLoc(), type.getTypedefNameDecl());
  }
  bool VisitTagTypeLoc(TagTypeLoc type) { return use(type.getNameLoc(), type.getDecl()); }
  bool VisitCleanupAttr(CleanupAttr *cleanup) {
    return use(cleanup->getLocation(), cleanup->getFunctionDecl());
  }

  bool VisitExpr(Expr *expr) { return needLayout(*expr, expr->getType()); }
  bool VisitMemberExpr(MemberExpr *member) { return needPointee(*member, *member->getBase()); }
  bool VisitUnaryOperator(UnaryOperator *step) {
    return !step->isIncrementDecrementOp() || needPointee(*step, *step);
  }
  bool VisitBinaryOperator(BinaryOperator *sum) {
    if (!sum->isAdditiveOp() && !sum->isCompoundAssignmentOp()) return true;
    return needPointee(*sum, *sum->getLHS()) && needPointee(*sum, *sum->getRHS());
  }
  // A built-in such as memcpy takes the alignment of an argument from what it points at.
  bool VisitCallExpr(CallExpr *call) {
    if (call->getBuiltinCallee() && isMemoryBuiltin(*call->getDirectCallee()))
      for (const Expr *argument : call->arguments())
        needPointee(*call, *argument->IgnoreParenCasts());
    return true;
  }
  bool VisitUnaryExprOrTypeTraitExpr(UnaryExprOrTypeTraitExpr *size) {
    return needLayout(*size, size->getTypeOfArgument());
  }
  bool VisitOffsetOfExpr(OffsetOfExpr *offset) {
    return needLayout(*offset, offset->getTypeSourceInfo()->getType());
  }
  bool VisitAlignedAttr(AlignedAttr *aligned) {
    return aligned->isAlignmentExpr() ||
           needLayout(aligned->getLocation(), aligned->getAlignmentType()->getType());
  }
  bool VisitArrayTypeLoc(ArrayTypeLoc array) {
    return needLayout(array.getLBracketLoc(), array.getElementLoc().getType());
  }
  bool VisitAtomicTypeLoc(AtomicTypeLoc atomic) {
    return needLayout(atomic.getKWLoc(), atomic.getValueLoc().getType());
  }
  bool VisitFieldDecl(FieldDecl *field) {
    return needLayout(field->getLocation(), field->getType());
  }
  bool VisitVarDecl(VarDecl *variable) {
    return isa<ParmVarDecl>(variable) || needLayout(variable->getLocation(), variable->getType());
  }
  bool VisitFunctionDecl(FunctionDecl *function) {
    if (function->doesThisDeclarationHaveABody())
      needSignature(function->getBody()->getBeginLoc(), *function);
    // A declaration in a block inherits linkage and attributes from those at file scope.
    return !function->isLocalExternDecl() || use(function->getLocation(), function);
  }

  std::vector<DeclarationUse> uses;

 private:
  static bool isMemoryBuiltin(const FunctionDecl &callee) {
    return callee.getName().contains("mem") || callee.getName().contains("bzero") ||
           callee.getName().contains("bcopy");
  }
  static const RecordDecl *recordIn(QualType type) {
    if (type.isNull()) return nullptr;
    return QualType(type->getBaseElementTypeUnsafe(), 0)
        .getAtomicUnqualifiedType()
        ->getAsRecordDecl();
  }

  // These return true, which tells the visitor to go on.
  bool use(SourceLocation place, const NamedDecl *decl, bool needsLayout = false) {
    if (decl && place.isValid()) uses.push_back({place, decl, needsLayout});
    return true;
  }
  bool needLayout(SourceLocation place, QualType type) { return use(place, recordIn(type), true); }
  // Finding an expression's location can take as long as it is deep, so the type is checked first.
  bool needLayout(const Expr &expr, QualType type) {
    return !recordIn(type) || needLayout(expr.getExprLoc(), type);
  }
  bool needPointee(const Expr &expr, const Expr &pointer) {
    return needLayout(expr, pointer.getType()->getPointeeType());
  }
  void needSignature(SourceLocation place, const FunctionDecl &function) {
    needLayout(place, function.getReturnType());
    for (const ParmVarDecl *parameter : function.parameters())
      needLayout(place, parameter->getType());
  }
};

}  // namespace

std::vector<DeclarationUse> findUses(ASTContext &ast) {
  UseFinder finder;
  finder.TraverseAST(ast);
  return std::move(finder.uses);
}

}  // namespace codegen_ll
