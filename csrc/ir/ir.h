// LLVM's own parser, verifier and code generator, on text.
#pragma once

#include <llvm/Target/TargetMachine.h>

#include <string>

namespace codegen_ll {

llvm::TargetMachine &targetMachine();

// Adds to `module`, and returns the parser's complaint, or nothing.
std::string parseInto(const std::string &text, llvm::Module &module);

// Each returns LLVM's complaint, or nothing.
std::string verifyText(const std::string &text);
std::string compileText(const std::string &text);
// The module must pass the verifier, and is changed.
std::string compileModule(llvm::Module &module);

}  // namespace codegen_ll
