// Prints a function as the text by which candidates are compared.
#pragma once

#include <llvm/IR/Function.h>

#include <string>

namespace codegen_ll {

enum class Rendering {
  AsClang,    // as `clang -S -emit-llvm` prints it, without debug locations
  Canonical,  // also without metadata, promises and preferences (see hints.h)
  Common,     // also with structs and private constants named after their contents
};

// The alignment of a load, store or atomic access, if it is less than its type's own.
std::optional<llvm::Align> underAlignment(const llvm::Instruction &instruction);

// A global's name or, for a private constant such as a string, a digest of its contents.
std::string commonName(const llvm::GlobalValue &global);

std::string render(const llvm::Function &function, llvm::StringRef name, Rendering rendering);

}  // namespace codegen_ll
