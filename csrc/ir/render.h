// The text of a function, by which candidates are judged.
#pragma once

#include <llvm/IR/Function.h>

#include <string>

namespace codegen_ll {

enum class Rendering {
  AsClang,    // as `clang -S -emit-llvm` has it, but for debug locations
  Canonical,  // also without metadata and pure optimiser hints
  Common,     // also with structs and private constants named by content: exact functions are equal
};

// The alignment of an access, where it is less than its type's own.
std::optional<llvm::Align> underAlignment(const llvm::Instruction &instruction);

// A global's name or, for a private constant such as a string, one made of its contents.
std::string commonName(const llvm::GlobalValue &global);

// `kept` holds the blocks whose names count, because a table outside the function has their
// addresses.
std::string render(const llvm::Function &function, llvm::StringRef name, Rendering rendering,
                   const llvm::DenseMap<const llvm::Value *, std::string> &kept);

}  // namespace codegen_ll
