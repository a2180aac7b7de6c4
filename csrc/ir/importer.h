// Copies a function's body to another module of the same context.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

namespace codegen_ll {

// Each global that the body uses becomes the destination's global of the same name. One that is
// private, or that the destination lacks, is copied. With `asDeclarations`, the copies say only
// what holds however the rest of the program uses them: a constant keeps its contents, but a
// variable does not.
class Importer final : public llvm::ValueMaterializer {
 public:
  Importer(llvm::Module &destination, bool asDeclarations)
      : destination_(destination), asDeclarations_(asDeclarations) {}

  void copyBody(const llvm::Function &from, llvm::Function &to);
  llvm::Value *materialize(llvm::Value *value) override;

  llvm::ValueToValueMapTy copies;
  // Each copied global and its copy, which is null once it has been deleted.
  std::vector<std::pair<llvm::GlobalValue *, llvm::WeakVH>> imported;

 private:
  llvm::Module &destination_;
  bool asDeclarations_;
  llvm::SmallVector<std::pair<llvm::GlobalVariable *, llvm::GlobalVariable *>> initialised_;
};

}  // namespace codegen_ll
