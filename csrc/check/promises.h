// Finds the hints of a candidate that may be false. The comparison of texts ignores hints, because
// leaving one out is harmless; but a false one lets LLVM miscompile the function.
#pragma once

#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>

#include <string>

#include "ir/optimizer.h"

namespace codegen_ll {

// A hint is accepted if Clang's reference has it or a stronger one, or if LLVM can prove it.
class PromiseChecker {
 public:
  // `foreign` is the candidate's own module, if it came with one.
  PromiseChecker(const llvm::Function &reference, const llvm::Function &unoptimised,
                 const llvm::Module *foreign)
      : reference_(reference), unoptimised_(unoptimised), foreign_(foreign) {}

  // Each describes the first hint that is not accepted, or returns nothing. The candidate's
  // instructions must be the reference's, one for one.
  std::string checkBody(const llvm::Function &candidate);
  std::string checkDeclaration(const llvm::Function &theirs, const llvm::Function &ours);

 private:
  std::string checkAttributes(const llvm::Function &theirs, const llvm::Function &ours);
  std::string checkCall(const llvm::CallBase &theirs, const llvm::CallBase &ours);
  std::string checkMetadata(const llvm::Instruction &theirs, const llvm::Instruction &ours);
  bool follows(unsigned kind, llvm::MDNode &theirs, llvm::MDNode *ours);
  bool sameMetadata(const llvm::Metadata *theirs, const llvm::Metadata *ours);
  bool holdsOf(const llvm::Function &function, unsigned index, llvm::Attribute claimed);

  const llvm::Function &reference_, &unoptimised_;
  const llvm::Module *foreign_;
  std::optional<InferredAttributes> inferred_;  // found on first use: it takes a run of -O1
  llvm::DenseMap<const llvm::Metadata *, const llvm::Metadata *> counterparts_;
};

}  // namespace codegen_ll
