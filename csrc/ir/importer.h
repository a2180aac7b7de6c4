// Copies a function's body to another module of the same context.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

namespace codegen_ll {

// A global that the body uses is the destination's of that name, unless it is private; else a copy.
class Importer final : public llvm::ValueMaterializer {
 public:
  Importer(llvm::Module &destination, bool asDeclarations)
      : destination_(destination), asDeclarations_(asDeclarations) {}

  void copyBody(llvm::Function &from, llvm::Function &to);
  llvm::Value *materialize(llvm::Value *value) override;

  llvm::ValueToValueMapTy copies;
  std::vector<std::pair<llvm::GlobalValue *, llvm::WeakVH>> imported;

 private:
  llvm::Module &destination_;
  bool asDeclarations_;
  llvm::SmallVector<std::pair<llvm::GlobalVariable *, llvm::GlobalVariable *>> initialised_;
};

}  // namespace codegen_ll
