#include "frontend/source.h"

#include <clang/AST/Attr.h>
#include <clang/AST/Stmt.h>
#include <clang/Basic/TargetInfo.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include "frontend/initializers.h"
#include "frontend/relations.h"
#include "frontend/structure.h"
#include "frontend/token_classes.h"

namespace codegen_ll {
using namespace clang;
namespace {

constexpr uint16_t Identities = 32;

uint16_t plainKind(tok::TokenKind kind) {
  constexpr tok::TokenKind structural[] = {tok::l_paren,  tok::l_square, tok::l_brace, tok::r_paren,
                                           tok::r_square, tok::r_brace,  tok::semi};
  auto *found = llvm::find(structural, kind);
  return found == std::end(structural) ? FirstClangKind + int(kind) : found - structural;
}

// Clang's syntax tree is used only to find which tokens are names, types and constants. The tokens
// keep the order of the source, so the model sees nothing of the tree's structure.
class SourceReader {
 public:
  SourceReader(const FunctionDecl &function, const RawTokens &raw, Declarations &declarations,
               Scope &scope, Reference &reference)
      : function_(function),
        raw_(raw),
        declarations_(declarations),
        scope_(scope),
        reference_(reference),
        start_(std::max(raw.index(function.getLocation()), 0)) {
    int end = std::max(raw.index(function.getBody()->getEndLoc()), start_);
    for (int index = start_; index <= end; index++)
      cells_.push_back({Token{plainKind(raw.kinds[index])}});
  }

  void read() {
    show(0, first(function_.getBody()) - 1, false);
    put(0, typed(Header, function_.getReturnType(), typeSymbol(function_.getReturnType()))).detail =
        function_.isMain() + 2 * function_.isNoReturn();
    for (const ParmVarDecl *parameter : function_.parameters()) {
      Token name = variable(*parameter, ParameterName);
      name.detail = scope_.symbols[name.symbol].arguments.size() + 8 * parameter->isKNRPromoted();
      cell(first(function_.getBody())).before.push_back(name);
    }
    visit(function_.getBody());
    finish();
  }

 private:
  struct Cell {
    Token token;
    bool shown = true;
    std::vector<Token> before;
  };

  int at(SourceLocation location) const {
    int index = raw_.index(location) - start_;
    return index < 0 || index >= int(cells_.size()) ? -1 : index;
  }
  int first(const Stmt *node) const { return at(node->getBeginLoc()); }
  int last(const Stmt *node) const { return at(node->getEndLoc()); }
  // Nodes that Clang made up have no token; edits to them go nowhere.
  Cell &cell(int index) {
    return index < 0 || index >= int(cells_.size()) ? unused_ : cells_[index];
  }
  bool is(int index, tok::TokenKind kind) {
    return &cell(index) != &unused_ && raw_.kinds[start_ + index] == kind;
  }
  void show(int from, int to, bool shown) {
    for (int index = from; from >= 0 && index <= to; index++) cell(index).shown = shown;
  }
  Token &put(int index, Token token) {
    cell(index).shown = true;
    return cell(index).token = token;
  }
  Token &fold(int from, int to, Token token) {
    show(from, to, false);
    return put(from, token);
  }

  int add(Symbol symbol) {
    scope_.symbols.push_back(std::move(symbol));
    return scope_.symbols.size() - 1;
  }
  int typeSymbol(QualType type) { return add({Symbol::Type, "", declarations_.declared(type)}); }
  Token typed(uint16_t kind, QualType type, int symbol = -1) const {
    Token token{kind, declarations_.typeFeatures(type), 0, 0, symbol, declarations_.passing(type)};
    const ASTContext &ast = declarations_.ast;
    token.sizes = sizeClasses(type, ast);
    token.alignment = alignmentClass(type, ast);
    token.innerAlignment = alignmentClass(innerType(type, ast), ast);
    return token;
  }
  void annotate(int index, QualType type) {
    cell(index).token.type = declarations_.typeFeatures(type);
    cell(index).token.passing = declarations_.passing(type);
  }

  template <class Make>
  Token named(const NamedDecl &decl, Token token, Make make) {
    auto [entry, isNew] = named_.try_emplace(decl.getCanonicalDecl());
    if (isNew) {
      entry->second = {add(make()), (named_.size() - 1) % Identities + 1};
      // A parameter that arrives in parts is put together in another slot first.
      for (const auto &value : llvm::reverse(declarations_.names.valuesOf(&decl)))
        if (isa<llvm::AllocaInst, llvm::BasicBlock>(value.value) &&
            !StringRef(value.suffix).starts_with(".coerce")) {
          reference_.symbolOf[value.value] = entry->second.first;
          break;
        }
    }
    std::tie(token.symbol, token.identity) = entry->second;
    return token;
  }
  Token variable(const VarDecl &decl, uint16_t kind) {
    Token token =
        named(decl, typed(kind, decl.getType()), [&] { return declarations_.variable(decl); });
    token.detail = (decl.getTLSKind() != VarDecl::TLS_None) + 2 * decl.hasAttr<CleanupAttr>();
    token.folds = scope_.symbols[token.symbol].folded;
    token.alwaysReturned = decl.isNRVOVariable();
    token.promises = promisesOf(decl);
    return token;
  }
  Token label(const LabelDecl &decl, uint16_t kind) {
    return named(decl, Token{kind}, [&] { return Symbol{Symbol::Label, decl.getNameAsString()}; });
  }
  Token field(llvm::ArrayRef<const FieldDecl *> path, uint16_t kind) {
    Token token = typed(kind, path.front()->getType(), add(declarations_.field(path)));
    token.detail = declarations_.fieldFeatures(scope_.symbols.back(), *path.front());
    return token;
  }

  void visit(const Stmt *node) {
    if (!node) return;
    if (auto *expr = dyn_cast<Expr>(node)) {
      if (!visitExpression(*expr)) visitChildren(node);
      noteExtent(at(expr->getExprLoc()), node);
    } else if (auto *declaration = dyn_cast<DeclStmt>(node)) {
      show(first(node), last(node) - 1, false);
      for (const Decl *decl : declaration->decls())
        if (auto *local = dyn_cast<VarDecl>(decl); local && local->hasLocalStorage())
          visitLocal(*local);
    } else {
      visitStatement(node);
      visitChildren(node);
    }
    noteLandmarks(node);
    nodes_.push_back(node);
  }
  void visitChildren(const Stmt *node) {
    for (const Stmt *child : node->children()) visit(child);
  }
  void reveal(const Expr *expr) {
    show(first(expr), last(expr), true);
    visit(expr);
  }

  void visitStatement(const Stmt *node) {
    if (isa<ReturnStmt>(node)) {
      annotate(first(node), function_.getReturnType());
      noteExtent(first(node), node);
    } else if (auto *target = dyn_cast<LabelStmt>(node)) {
      fold(first(node), first(target->getSubStmt()) - 1, label(*target->getDecl(), LabelName));
    } else if (auto *jump = dyn_cast<GotoStmt>(node)) {
      put(last(node), label(*jump->getLabel(), LabelUse));
    } else if (auto *attributed = dyn_cast<AttributedStmt>(node)) {
      show(first(node), first(attributed->getSubStmt()) - 1, false);
    } else if (auto *assembly = dyn_cast<GCCAsmStmt>(node)) {
      visitAssembly(*assembly);
      noteExtent(first(node), node);
    }
  }

  void visitAssembly(const GCCAsmStmt &statement) {
    auto quote = [&](const clang::StringLiteral *literal, Symbol text, uint16_t detail) {
      fold(first(literal), last(literal), {StringLiteral, {}, detail, 0, add(std::move(text))});
    };
    auto constrain = [&](const clang::StringLiteral *literal) {
      StringRef text = literal->getString();
      quote(literal, declarations_.constraint(statement, text), constraintClass(text));
    };
    quote(statement.getAsmString(), {Symbol::Text, statement.generateAsmString(declarations_.ast)},
          AsmTemplate);
    for (unsigned index = 0; index < statement.getNumOutputs(); index++)
      constrain(statement.getOutputConstraintLiteral(index));
    for (unsigned index = 0; index < statement.getNumInputs(); index++)
      constrain(statement.getInputConstraintLiteral(index));
    const TargetInfo &target = declarations_.ast.getTargetInfo();
    for (unsigned index = 0; index < statement.getNumClobbers(); index++) {
      StringRef name = statement.getClobber(index);
      if (target.isValidGCCRegisterName(name)) name = target.getNormalizedGCCRegisterName(name);
      quote(statement.getClobberStringLiteral(index), {Symbol::Text, ("~{" + name + "}").str()},
            AsmClobber);
    }
  }

  void visitLocal(const VarDecl &decl) {
    int name = at(decl.getLocation());
    put(name, variable(decl, LocalName));
    for (auto *array = declarations_.ast.getAsArrayType(decl.getType()); array;
         array = declarations_.ast.getAsArrayType(array->getElementType()))
      if (auto *sized = dyn_cast<VariableArrayType>(array); sized && sized->getSizeExpr()) {
        show(first(sized->getSizeExpr()) - 1, last(sized->getSizeExpr()) + 1, true);
        visit(sized->getSizeExpr());
      }
    const Expr *value = decl.getInit();
    if (!value) return;
    cell(first(value) - 1).shown = cell(last(value) + 1).shown = true;
    if (!decl.getType()->isScalarType() && !decl.getType()->isVectorType() &&
        value->isConstantInitializer(declarations_.ast, false)) {
      Token data = typed(DataLiteral, decl.getType(), add(declarations_.initialData(decl)));
      data.detail = isAllZero(value) + 2 * (declarations_.ast.getTypeSize(decl.getType()) > 256);
      fold(first(value), last(value), data);
      addSparseParts(scope_.symbols[data.symbol].address, first(value));
    } else {
      reveal(value);
    }
    noteExtent(name, value);
  }

  // Shows what is not zero in a sparse constant, as if each part had a designator.
  void addSparseParts(llvm::Constant *data, int index) {
    auto *global = dyn_cast_or_null<llvm::GlobalVariable>(data);
    if (!global) return;
    for (auto [aggregate, place, offset, value] :
         partsIfSparse(*global->getInitializer(), scope_.function->getDataLayout())) {
      const Declared *type = scope_.types->plain(value->getType());
      Symbol part{Symbol::Field, std::to_string(place), type};
      part.hops.push_back({aggregate, place, type});
      part.offset = offset;
      std::vector<Token> &tokens = cell(index).before;
      tokens.push_back({.kind = InitField, .symbol = add(std::move(part))});
      if (value->getType()->isAggregateType()) continue;
      bool isNumber = isa<llvm::ConstantInt, llvm::ConstantFP>(value);
      Symbol scalar{isNumber ? Symbol::Number : Symbol::Global, "address", type};
      if (isNumber)
        scalar.literal = {value, value->getType()};
      else
        scalar.address = value;
      tokens.push_back({.kind = isNumber ? NumberLiteral : GlobalUse, .symbol = add(scalar)});
    }
  }

  bool isAllZero(const Expr *value) {
    value = value->IgnoreParenCasts();
    if (auto *compound = dyn_cast<CompoundLiteralExpr>(value))
      return isAllZero(compound->getInitializer());
    if (auto *list = dyn_cast<InitListExpr>(value))
      return llvm::all_of(list->inits(),
                          [&](const Expr *part) { return !part || isAllZero(part); });
    if (auto *text = dyn_cast<clang::StringLiteral>(value)) return text->getLength() == 0;
    auto number = declarations_.constant(*value);
    return number ? number->literal.number->isNullValue() : isa<ImplicitValueInitExpr>(value);
  }

  // Returns true if the children need no visit.
  bool visitExpression(const Expr &expr) {
    // A constant keeps its own type: the model converts it.
    auto *implicit = dyn_cast<ImplicitCastExpr>(&expr);
    if (implicit && implicit->getCastKind() != CK_LValueToRValue) return false;
    int from = first(&expr), to = last(&expr);
    if (auto number = declarations_.constant(expr)) {
      Token &token = fold(from, to, typed(NumberLiteral, expr.getType(), add(*number)));
      token.detail = valueClass(number->literal);
      token.magnitude = magnitudeClass(number->literal);
    } else if (auto *text = dyn_cast<clang::StringLiteral>(&expr)) {
      Token &token =
          fold(from, to, typed(StringLiteral, expr.getType(), add(declarations_.string(*text))));
      token.detail = stringClass(scope_.symbols.back());
    } else if (auto *use = dyn_cast<DeclRefExpr>(&expr)) {
      visitName(*use->getDecl(), from);
    } else if (auto *member = dyn_cast<MemberExpr>(&expr)) {
      visitMember(*member);
    } else if (auto *list = dyn_cast<InitListExpr>(&expr)) {
      visitInitializers(*list);
    } else if (auto *address = dyn_cast<AddrLabelExpr>(&expr)) {
      put(to, label(*address->getLabel(), LabelUse));
    } else if (isa<ChooseExpr, GenericSelectionExpr>(expr)) {
      show(from, to, false);
      reveal(isa<ChooseExpr>(expr) ? cast<ChooseExpr>(expr).getChosenSubExpr()
                                   : cast<GenericSelectionExpr>(expr).getResultExpr());
    } else {
      annotateTypes(expr);
      return false;
    }
    return true;
  }

  void annotateTypes(const Expr &expr) {
    auto foldType = [&](int from, int to, uint16_t kind) {
      fold(from, to, typed(kind, expr.getType(), typeSymbol(expr.getType())));
    };
    if (auto *unary = dyn_cast<UnaryOperator>(&expr); unary && unary->getOpcode() == UO_AddrOf) {
      if (auto *use = dyn_cast<DeclRefExpr>(unary->getSubExpr()->IgnoreParens()))
        addressed_.push_back(use->getDecl()->getCanonicalDecl());
    } else if (auto *conversion = dyn_cast<CStyleCastExpr>(&expr)) {
      foldType(first(&expr), at(conversion->getRParenLoc()), Cast);
    } else if (auto *compound = dyn_cast<CompoundLiteralExpr>(&expr)) {
      foldType(first(&expr), first(compound->getInitializer()) - 1, CompoundLiteral);
    } else if (auto *next = dyn_cast<VAArgExpr>(&expr)) {
      show(last(next->getSubExpr()) + 1, last(&expr) - 1, false);
      foldType(first(&expr), first(&expr), plainKind(tok::kw___builtin_va_arg));
    } else if (auto *atomic = dyn_cast<AtomicExpr>(&expr)) {
      cell(first(atomic)).token.atomicOperation = atomicOperation(*atomic);
    } else if (auto *call = dyn_cast<CallExpr>(&expr)) {
      QualType callee = call->getCallee()->getType()->getPointeeType();
      auto *prototype = callee.isNull() ? nullptr : callee->getAs<FunctionProtoType>();
      unsigned count = prototype ? std::min(prototype->getNumParams(), call->getNumArgs()) : 0;
      for (unsigned index = 0; index < count; index++)
        annotate(first(call->getArg(index)) - 1, prototype->getParamType(index));
      annotate(last(call), call->getType());
    }
  }

  void visitName(const ValueDecl &decl, int index) {
    if (auto *object = dyn_cast<VarDecl>(&decl)) {
      uint16_t kind = isa<ParmVarDecl>(decl)      ? ParameterUse
                      : object->hasLocalStorage() ? LocalUse
                                                  : GlobalUse;
      put(index, variable(*object, kind));
    } else if (auto *callee = dyn_cast<FunctionDecl>(&decl)) {
      Token token = typed(FunctionUse, decl.getType(), add(declarations_.function(*callee)));
      using namespace CalleeDetail;
      unsigned builtin = callee->getBuiltinID();
      token.detail = (callee->isNoReturn() ? NoReturn : 0) + builtin * FirstBuiltin +
                     (callee->hasAttr<ConstAttr>() ? Const : 0) +
                     (callee->hasAttr<PureAttr>() ? Pure : 0);
      token.promises = promisesOf(*callee);
      put(index, token);
    }
  }

  void visitMember(const MemberExpr &member) {
    std::vector<const FieldDecl *> path{cast<FieldDecl>(member.getMemberDecl())};
    const Expr *base = member.getBase();
    while (auto *outer = dyn_cast<MemberExpr>(base)) {
      auto *record = cast<FieldDecl>(outer->getMemberDecl());
      if (!record->isAnonymousStructOrUnion()) break;
      path.push_back(record);
      base = outer->getBase();
    }
    int name = at(member.getMemberLoc());
    cell(name - 1).shown = false;
    put(name, field(path, is(name - 1, tok::arrow) ? ArrowField : DotField));
    visit(base);
  }

  // Gives each element of a record's initialiser list a token for its field, designated or not.
  void visitInitializers(const InitListExpr &list) {
    if (const InitListExpr *written = list.getSyntacticForm())
      for (const Expr *part : written->inits())
        if (auto *designated = dyn_cast<DesignatedInitExpr>(part))
          show(first(part), first(designated->getInit()) - 1, false);
    std::vector<const FieldDecl *> fields;
    if (const FieldDecl *chosen = list.getInitializedFieldInUnion())
      fields.push_back(chosen);
    else if (const RecordDecl *record = list.getType()->getAsRecordDecl())
      llvm::copy_if(record->fields(), std::back_inserter(fields),
                    [](const FieldDecl *decl) { return !decl->isUnnamedBitField(); });
    auto *array = declarations_.ast.getAsConstantArrayType(list.getType());
    auto separatorBefore = [&](int index) {
      while (--index >= 0 && !cell(index).shown) continue;  // past a designator
      return index;
    };
    std::vector<Token> waiting;
    auto placeWaiting = [&](int index) {
      llvm::append_range(cell(index).before, waiting);
      waiting.clear();
    };
    for (auto [index, part] : llvm::enumerate(list.inits())) {
      bool written = part && !isa<ImplicitValueInitExpr>(part) && first(part) >= 0;
      if (index < fields.size())
        waiting.push_back(field(fields[index], written ? InitField : ZeroField));
      if (!written) continue;
      placeWaiting(first(part));
      if (array) cell(separatorBefore(first(part))).token.nextElement = index;
      visit(part);
    }
    if (array && is(last(&list), tok::r_brace)) {
      cell(last(&list)).token.nextElement = list.getNumInits();
      cell(last(&list)).token.arrayLength = array->getZExtSize();
    }
    if (list.isExplicit() && is(first(&list), tok::l_brace))
      for (int brace : {first(&list), last(&list)})
        cell(brace).token.listFacts = listFacts(list, declarations_.ast);
    placeWaiting(last(&list));
  }

  void noteExtent(int key, const Stmt *node) {
    if (key < 0 || first(node) < 0 || last(node) < 0) return;
    Span &span = marks_.extent.try_emplace(key, Span{key, key}).first->second;
    span = {std::min(span.first, first(node)), std::max(span.last, last(node))};
  }

  void noteLandmarks(const Stmt *node) {
    if (auto *choice = dyn_cast<IfStmt>(node))
      marks_.conditionEnds[first(choice->getCond())] = at(choice->getRParenLoc());
    auto *expr = dyn_cast<Expr>(node);
    if (!expr) return;
    int key = at(expr->getExprLoc());
    if (isa<CallExpr>(expr) && cell(last(node)).shown) marks_.callEnds[key].push_back(last(node));
    if (isa<ArraySubscriptExpr>(expr)) marks_.subscriptEnds[key].push_back(last(node));
    if (auto *choice = dyn_cast<ConditionalOperator>(expr))
      marks_.conditionals[key] = {at(choice->getQuestionLoc()), at(choice->getColonLoc())};
  }

  void finish() {
    Landmarks &marks = reference_.landmarks;
    marks.firstRawToken = start_;
    for (const Cell &cell : cells_) {
      llvm::append_range(scope_.tokens, cell.before);
      if (cell.shown) scope_.tokens.push_back(cell.token);
      marks.positionOfRawToken.push_back(std::max<int>(scope_.tokens.size() - 1, 0));
    }
    auto position = [&](int index) {
      return marks.positionOfRawToken[std::clamp<int>(index, 0, cells_.size() - 1)];
    };
    auto moved = [&](Span span) { return Span{position(span.first), position(span.last)}; };
    for (auto [key, span] : marks_.extent) marks.extent.try_emplace(position(key), moved(span));
    for (auto [key, span] : marks_.conditionals) marks.conditionals[position(key)] = moved(span);
    for (auto [key, end] : marks_.conditionEnds) marks.conditionEnds[position(key)] = position(end);
    for (auto ends : {&Landmarks::callEnds, &Landmarks::subscriptEnds})
      for (const auto &[key, indices] : marks_.*ends)
        for (int index : indices) (marks.*ends)[position(key)].push_back(position(index));
    if (!raw_.buffers.empty())  // Without debug locations, nothing is to be encoded.
      marks.structure = findStructure(
          nodes_, declarations_.ast,
          [&](SourceLocation location, int offset) { return position(at(location) + offset); });
    llvm::DenseSet<int> addressedSymbols;
    for (const Decl *decl : addressed_)
      if (auto known = named_.find(decl); known != named_.end())
        addressedSymbols.insert(known->second.first);
    relateTokens(scope_, addressedSymbols);
  }

  const FunctionDecl &function_;
  const RawTokens &raw_;
  Declarations &declarations_;
  Scope &scope_;
  Reference &reference_;
  int start_;
  std::vector<Cell> cells_;
  Cell unused_;
  std::vector<const Stmt *> nodes_;
  std::vector<const Decl *> addressed_;
  Landmarks marks_;  // in raw tokens, until `finish`
  llvm::DenseMap<const Decl *, std::pair<int, uint16_t>> named_;
};

}  // namespace

void readSource(const FunctionDecl &function, const RawTokens &raw, Declarations &declarations,
                Scope &scope, Reference &reference) {
  scope.result = declarations.declared(function.getReturnType());
  SourceReader(function, raw, declarations, scope, reference).read();
}

}  // namespace codegen_ll
