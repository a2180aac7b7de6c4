// Resolves C declarations to LLVM types, layouts and globals.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>
#include <clang/AST/GlobalDecl.h>
#include <clang/CodeGen/ModuleBuilder.h>

#include "machine/scope.h"

namespace codegen_ll {

// Clang names IR values after variables and labels, but adds digits where names collide. Each one
// gets a serial number in its name for the time of code generation, to find its values again.
class LocalNames {
 public:
  struct Named {
    llvm::Value *value;
    std::string suffix;
  };
  void mark(clang::FunctionDecl &function);
  void collectAndUnmark(llvm::Module &module);
  // One definition can have several bodies (`target_clones`). `valuesOf` looks in this one.
  void restrictTo(const llvm::Function &body) { body_ = &body; }
  llvm::ArrayRef<Named> valuesOf(const clang::NamedDecl *decl) const { return find(decl, body_); }
  // A static variable, or the data of an initialiser; else null.
  llvm::GlobalVariable *globalOf(const clang::NamedDecl *decl) const;

 private:
  void collect(llvm::Value &value, const llvm::Function *body);
  llvm::ArrayRef<Named> find(const clang::NamedDecl *decl, const llvm::Function *body) const;
  std::vector<std::pair<clang::NamedDecl *, clang::DeclarationName>> marked_;
  // Globals have no body.
  llvm::DenseMap<std::pair<const clang::NamedDecl *, const llvm::Function *>, std::vector<Named>>
      values_;
  const llvm::Function *body_ = nullptr;
};

class Declarations {
 public:
  Declarations(clang::ASTContext &ast, clang::CodeGenerator &generator, TypePool &pool,
               const LocalNames &names);

  const Declared *declared(clang::QualType type);
  std::array<uint16_t, 3> typeFeatures(clang::QualType type) const;
  Passing passing(clang::QualType type);
  Symbol variable(const clang::VarDecl &decl);
  Symbol function(const clang::FunctionDecl &decl);
  Symbol field(llvm::ArrayRef<const clang::FieldDecl *> innermostFirst);
  uint16_t fieldFeatures(const Symbol &field, const clang::FieldDecl &decl) const;
  Symbol string(const clang::StringLiteral &literal);
  Symbol constraint(const clang::GCCAsmStmt &statement, llvm::StringRef written) const;
  Symbol initialData(const clang::VarDecl &decl);
  std::optional<Symbol> constant(const clang::Expr &expr);

  clang::ASTContext &ast;
  const LocalNames &names;

 private:
  llvm::Constant *addressOf(clang::GlobalDecl global);
  llvm::GlobalVariable *emitInitializer(const clang::VarDecl &decl);
  const Declared *withoutTypedefs(clang::QualType type);
  Declared signature(clang::QualType type);
  llvm::Type *registersOf(clang::QualType record) const;
  llvm::Constant *foldedPointer(const clang::VarDecl &decl);
  uint16_t typeClass(clang::QualType type) const;
  bool looksConstant(const clang::Expr *expr) const;

  clang::CodeGenerator &generator_;
  llvm::Module &module_;
  TypePool &pool_;
  llvm::DenseMap<const clang::Type *, const Declared *> known_;
  llvm::DenseMap<llvm::Constant *, llvm::GlobalVariable *> strings_;
  unsigned initializers_ = 0;
};

}  // namespace codegen_ll
