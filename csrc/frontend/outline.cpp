#include "frontend/outline.h"

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/Attr.h>
#include <clang/AST/Mangle.h>
#include <clang/AST/TypeLoc.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Lex/Lexer.h>
#include <llvm/ADT/StringExtras.h>

#include <map>

#include "frontend/uses.h"

namespace codegen_ll {
using namespace clang;
namespace {

using Part = Outline::Part;

const FunctionDecl *asDefinition(const Decl *decl) {
  auto *function = dyn_cast<FunctionDecl>(decl);
  return function && function->doesThisDeclarationHaveABody() ? function : nullptr;
}

bool isOldStyle(const FunctionDecl &function) {
  return !function.hasWrittenPrototype() && function.getNumParams() > 0;
}

// The promoted types of an old-style definition's parameters, spelled so as to need no declaration.
// Empty if a struct is among them.
std::string parameterList(const FunctionDecl &definition) {
  auto *promoted = definition.getType()->getAs<FunctionProtoType>();
  if (!promoted || promoted->param_types().empty()) return "void";
  std::vector<std::string> names;
  for (QualType type : promoted->param_types()) {
    if (auto *enumeration = type->getAs<EnumType>())
      type = enumeration->getDecl()->getIntegerType();
    if (!type->isPointerType() && !type->isArithmeticType()) return "";
    names.push_back(type->isPointerType() ? "const void *" : type.getCanonicalType().getAsString());
  }
  return llvm::join(names, ", ");
}

// Whether a declaration of a function or variable says something that the previous one did not.
bool addsToPrevious(const DeclaratorDecl &decl) {
  auto *function = dyn_cast<FunctionDecl>(&decl);
  if (asDefinition(&decl) && !decl.isFirstDecl() && decl.hasAttr<GNUInlineAttr>()) return false;
  if (llvm::any_of(decl.attrs(), [](Attr *a) { return !a->isImplicit() && !a->isInherited(); }))
    return true;
  auto *previous = cast_or_null<DeclaratorDecl>(decl.getPreviousDecl());
  if (!previous || previous->isImplicit()) return function && function->isNoReturn();
  return !decl.getASTContext().hasSameType(decl.getType(), previous->getType());
}

// The name of what an alias or an ifunc stands for, which the same file must define.
StringRef targetOf(const Decl &decl) {
  if (auto *alias = decl.getAttr<AliasAttr>()) return alias->getAliasee();
  return decl.hasAttr<IFuncAttr>() ? decl.getAttr<IFuncAttr>()->getResolver() : "";
}

// The least detail at which a slice has the initialiser or the body.
Detail detailOfValue(const DeclaratorDecl &decl) {
  if (auto *function = dyn_cast<FunctionDecl>(&decl)) {
    bool hidesBuiltin = function->getIdentifier()->getBuiltinID() && !decl.isExternallyVisible();
    return decl.hasAttr<AlwaysInlineAttr>() || hidesBuiltin ? Detail::Constants
                                                            : Detail::Everything;
  }
  QualType type = decl.getType();
  bool isConstant = type.isConstant(decl.getASTContext());
  if (type->isArithmeticType() || (isConstant && type->isScalarType())) return Detail::Declarations;
  return isConstant ? Detail::Constants : Detail::Everything;
}

class OutlineBuilder : public ASTConsumer {
 public:
  explicit OutlineBuilder(Outline &outline) : outline_(outline), parts_(outline.parts) {}

  void HandleTranslationUnit(ASTContext &ast) override {
    if (ast.getDiagnostics().hasErrorOccurred()) return;
    ast_ = &ast;
    lex();
    for (const Decl *decl : ast.getTranslationUnitDecl()->decls()) {
      if (decl->isImplicit() || tokenAt(decl->getLocation()) < 0) continue;
      if (isa<DeclaratorDecl, TypedefNameDecl>(decl))
        declaredAt_[tokenAt(decl->getLocation())] = cast<NamedDecl>(decl);
      else if (auto *tag = dyn_cast<TagDecl>(decl); tag && tag->isThisDeclarationADefinition())
        openedAt_[tokenAt(tag->getBraceRange().getBegin())] = tag;
    }
    for (int token = 0; token < count();) token = cutDeclaration(token);
    notePragmasBefore(count());
    partOfToken_.assign(count(), -1);
    for (auto [index, part] : llvm::enumerate(parts_))
      for (int token = part.tokens.begin; token < part.tokens.end; token++)
        partOfToken_[token] = index;
    linkRedeclarations();
    for (const DeclarationUse &use : findUses(ast)) link(use);
  }

 private:
  int count() const { return outline_.tokens.size(); }
  bool is(int token, tok::TokenKind kind) const {
    return token >= 0 && token < count() && outline_.tokens[token].kind == kind;
  }
  // The next token that is not nested in this one's brackets.
  int next(int token) const { return closing_[token] + 1; }

  void lex() {
    const SourceManager &sources = ast_->getSourceManager();
    FileID file = sources.getMainFileID();
    Lexer lexer(file, sources.getBufferOrFake(file), sources, ast_->getLangOpts());
    std::vector<int> open;
    bool inDirective = false;
    int parentheses = 0;
    for (Token token; lexer.LexFromRawLexer(token), token.isNot(tok::eof);) {
      if (token.isAtStartOfLine()) inDirective = token.is(tok::hash);
      if (inDirective) continue;
      closing_.push_back(count());
      if (token.isOneOf(tok::l_paren, tok::l_square, tok::l_brace)) open.push_back(count());
      if (token.isOneOf(tok::r_paren, tok::r_square, tok::r_brace) && !open.empty())
        closing_[open.back()] = count(), open.pop_back();
      parentheses += token.is(tok::l_paren) - token.is(tok::r_paren);
      outline_.tokens.push_back({sources.getFileOffset(token.getLocation()), token.getLength(),
                                 token.getKind(), parentheses > 0});
    }
  }

  // -1 for a place that is not in the text, such as that of a built-in declaration.
  int tokenAt(SourceLocation place) const {
    auto [file, offset] = ast_->getSourceManager().getDecomposedExpansionLoc(place);
    if (file != ast_->getSourceManager().getMainFileID()) return -1;
    auto after = llvm::partition_point(
        outline_.tokens, [offset](const Outline::Token &token) { return token.offset <= offset; });
    return after - outline_.tokens.begin() - 1;
  }
  int partAt(SourceLocation place) const {
    int token = tokenAt(place);
    return token < 0 ? -1 : partOfToken_[token];
  }

  void need(int part, int needed, Detail from = Detail::Declarations) {
    if (part >= 0 && needed >= 0 && part != needed) parts_[part].needs.push_back({needed, from});
  }
  int addPart(Part::Kind kind, Outline::Range tokens, int within = -1) {
    parts_.push_back({kind, int(outline_.declarations.size()) - 1, tokens});
    need(parts_.size() - 1, within);
    return parts_.size() - 1;
  }

  void notePragmasBefore(int token) {
    if (StringRef lines = outline_.gapBefore(token).trim(); !lines.empty())
      outline_.pragmas.push_back({outline_.declarations.size(), lines.str() + '\n'});
  }

  // Returns the token after the declaration.
  int cutDeclaration(int begin) {
    auto first = declaredAt_.lower_bound(begin);
    bool more = first != declaredAt_.end();
    const FunctionDecl *function = more ? asDefinition(first->second) : nullptr;
    int end = begin;
    while (end < count() && !is(end, tok::semi) && !(function && end > first->first))
      end = next(end);
    bool declares = more && first->first < end;
    int declarator = declares ? startOfDeclarator(begin, first->first) : end;
    notePragmasBefore(begin);
    outline_.declarations.push_back({int(parts_.size())});
    int specifiers = addPart(Part::Specifiers, {begin, declarator});
    cutMembers(specifiers, declares ? first->second->getName() : "");
    if (declares && function) return cutFunction(*function, declarator, specifiers);
    for (auto named = first; named != declaredAt_.end() && named->first < end; ++named)
      declarator = cutDeclarator(*named->second, {declarator, end}, specifiers) + 1;
    return end + 1;
  }

  // In `const char *const (*f)(void)`, the declarator begins at the first `*`.
  int startOfDeclarator(int begin, int name) const {
    int start = name;
    for (int token = name - 1; token >= begin; token--) {
      StringRef word = outline_.spelling(token).trim('_');
      if (is(token, tok::star) || is(token, tok::l_paren))
        start = token;
      else if (word != "const" && word != "volatile" && word != "restrict")
        break;
    }
    // An attribute can stop the search inside the declarator's parentheses.
    int outermost = begin;
    while (next(outermost) <= start) outermost = next(outermost);
    return outermost;
  }

  void cutMembers(int specifiers, StringRef firstName) {
    Outline::Declaration &declaration = outline_.declarations.back();
    Outline::Range range = parts_[specifiers].tokens;
    int brace = range.begin;
    while (brace < range.end && !is(brace, tok::l_brace)) brace = next(brace);
    const TagDecl *tag = brace < range.end ? openedAt_.lookup(brace) : nullptr;
    if (!tag) return;
    int end = next(brace);
    while (end + 1 < range.end && outline_.spelling(end).starts_with("__attribute"))
      end = next(end + 1);
    declaration.members = addPart(Part::Members, {brace, end}, specifiers);
    if (!tag->getIdentifier()) declaration.inventedTag = firstName;
    mention(specifiers, *tag, tag->getLocation());
    if (auto *packed = tag->getAttr<MaxFieldAlignmentAttr>())
      declaration.packing = packed->getAlignment() / CHAR_BIT;
  }

  // Returns the comma or semicolon that ends the declarator.
  int cutDeclarator(const NamedDecl &decl, Outline::Range rest, int specifiers) {
    int end = rest.begin, equals = rest.end;
    for (; end < rest.end && !is(end, tok::comma); end = next(end))
      if (is(end, tok::equal)) equals = std::min(equals, end);
    int declarator = addPart(Part::Declarator, {rest.begin, std::min(equals, end)}, specifiers);
    declarators_[&decl] = declarator;
    auto *variable = dyn_cast<VarDecl>(&decl);
    parts_[declarator].isVariable = variable;
    if (!variable || equals >= end) return end;
    values_[variable] = addPart(Part::Value, {equals, end}, declarator);
    if (auto *array = ast_->getAsConstantArrayType(variable->getType())) {
      int name = tokenAt(decl.getLocation());
      if (is(name + 1, tok::l_square) && is(name + 2, tok::r_square)) {
        parts_[declarator].replaced = {name + 1, name + 3};
        parts_[declarator].replacement = "[" + std::to_string(array->getZExtSize()) + "]";
      } else if (variable->getTypeSourceInfo()->getType()->isIncompleteArrayType()) {
        need(declarator, values_[variable]);
      }
    }
    return end;
  }

  int cutFunction(const FunctionDecl &function, int begin, int specifiers) {
    int body = tokenAt(function.getBody()->getBeginLoc()), end = next(body);
    if (isOldStyle(function)) body = tokenAt(function.getFunctionTypeLoc().getRParenLoc()) + 1;
    int declarator = declarators_[&function] = addPart(Part::Declarator, {begin, body}, specifiers);
    values_[&function] = addPart(Part::Value, {body, end}, declarator);
    return end;
  }

  void linkRedeclarations() {
    ASTNameGenerator mangler(*ast_);
    llvm::StringMap<int> valueNamed;
    llvm::MapVector<const Decl *, std::vector<const DeclaratorDecl *>> redeclarations;
    for (auto [token, named] : declaredAt_)
      if (auto *decl = dyn_cast<DeclaratorDecl>(named); decl && declarators_.contains(decl)) {
        redeclarations[decl->getCanonicalDecl()].push_back(decl);
        if (!values_.contains(decl)) continue;
        std::string name = mangler.getName(decl);
        valueNamed[name] = values_[decl];
        if (const FunctionDecl *function = asDefinition(decl))
          outline_.functions[name] = {
              values_[decl], isDiscardableGVALinkage(ast_->GetGVALinkageForFunction(function))};
      }
    for (const auto &[canonical, all] : redeclarations) {
      firstDeclarators_[canonical] = declarators_[all.front()];
      int name = addPart(Part::Name, {});
      auto found = llvm::find_if(all, [&](const Decl *decl) { return values_.contains(decl); });
      const DeclaratorDecl *definition = found == all.end() ? nullptr : *found;
      if (definition) need(name, values_[definition], detailOfValue(*definition));
      if (definition && asDefinition(definition)) givePrototype(*asDefinition(definition), all);
      for (const DeclaratorDecl *decl : all) {
        int declarator = declarators_[decl];
        need(declarator, name);
        need(name, declarator, addsToPrevious(*decl) ? Detail::Declarations : Detail::Everything);
        if (definition) parts_[declarator].value = values_[definition];
        if (definition && shapesDefinition(*decl, *definition))
          need(values_[definition], declarator);
        if (auto target = valueNamed.find(targetOf(*decl)); target != valueNamed.end())
          need(declarator, target->second);
      }
    }
  }

  // A definition without a prototype still gives the calls in its file their type. Where its body
  // is left out, a prototype has to do that.
  void givePrototype(const FunctionDecl &definition, ArrayRef<const DeclaratorDecl *> all) {
    if (definition.hasWrittenPrototype()) return;
    auto hasPrototype = [](auto *decl) { return cast<FunctionDecl>(decl)->hasWrittenPrototype(); };
    std::string parameters = llvm::any_of(all, hasPrototype) ? "" : parameterList(definition);
    for (const DeclaratorDecl *decl : all)
      if (FunctionTypeLoc type = cast<FunctionDecl>(decl)->getFunctionTypeLoc();
          type && !hasPrototype(decl)) {
        Part &declarator = parts_[declarators_[decl]];
        declarator.replaced = {tokenAt(type.getLParenLoc()), tokenAt(type.getRParenLoc()) + 1};
        declarator.replacement = "(" + parameters + ")";
      }
  }

  // Whether another declaration decides the linkage or the parameters' types of a definition.
  static bool shapesDefinition(const DeclaratorDecl &other, const DeclaratorDecl &definition) {
    auto *declared = dyn_cast<FunctionDecl>(&other), *defined = asDefinition(&definition);
    if (!defined || !declared) return false;
    if (isOldStyle(*defined) && declared->hasWrittenPrototype()) return true;
    if (defined->getStorageClass() == SC_Static) return false;
    return declared->getStorageClass() == SC_Static || defined->isInlined();
  }

  void mention(int part, const TagDecl &tag, SourceLocation place) {
    if (!tag.isEnum() && tag.getIdentifier() &&
        tag.getDeclContext()->getRedeclContext()->isTranslationUnit())
      parts_[part].mentions.push_back(
          {tokenAt(place), (tag.getKindName() + " " + tag.getName()).str()});
  }

  void link(const DeclarationUse &use) {
    int user = partAt(use.place);
    if (user < 0) return;
    if (auto *tag = dyn_cast<TagDecl>(use.decl)) {
      if (const TagDecl *definition = tag->getDefinition())
        need(user, partAt(definition->getBraceRange().getBegin()),
             use.needsLayout || tag->isEnum() ? Detail::Declarations : Detail::Everything);
      if (!use.needsLayout) mention(user, *tag, use.place);
    } else if (!isa<DeclaratorDecl>(use.decl)) {  // a typedef or an enumerator
      need(user, partAt(use.decl->getLocation()));
    } else if (auto first = firstDeclarators_.find(use.decl->getCanonicalDecl());
               first != firstDeclarators_.end() && parts_[first->second].value != user) {
      need(user, first->second);
    }
  }

  Outline &outline_;
  std::vector<Part> &parts_;
  ASTContext *ast_ = nullptr;
  std::vector<int> closing_;  // of each opening bracket; any other token is its own
  std::vector<int> partOfToken_;
  std::map<int, const NamedDecl *> declaredAt_;  // by the token of the name
  llvm::DenseMap<int, const TagDecl *> openedAt_;
  llvm::DenseMap<const Decl *, int> declarators_, values_, firstDeclarators_;
};

struct OutlineAction : ASTFrontendAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &, StringRef) override {
    return std::make_unique<OutlineBuilder>(outline);
  }

  Outline outline;
};

}  // namespace

Outline outlineOf(const Input &input) {
  OutlineAction action;
  action.outline.text = input.text;
  runClang(input, action);
  return std::move(action.outline);
}

}  // namespace codegen_ll
