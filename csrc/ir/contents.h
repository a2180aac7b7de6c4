// Tells constant data apart by what it holds, so that it can be compared across modules.
#pragma once

#include <llvm/IR/Constant.h>
#include <llvm/IR/DataLayout.h>

#include <string>

namespace codegen_ll {

// Whether it is a private constant, such as a string, whose name means nothing.
bool isAnonymousData(const llvm::Value &value);

// Equal for constants that hold the same. A private constant that one points at, such as a string,
// counts by its own contents, any other global by its name, and a label by its block's position.
std::string digestOfContents(const llvm::Constant &value, const llvm::DataLayout &layout);

std::string digestOfText(llvm::StringRef text);

}  // namespace codegen_ll
