// Runs Clang in this process.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace clang {
class FrontendAction;
}

namespace codegen_ll {

// Holds diagnostics that name the file and line.
struct CompileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Input {
  std::string path, text;
  std::vector<std::string> flags;  // for Clang's driver, with the language and the level
  bool located = false;            // whether instructions get debug locations
};

// `output` is for an action that writes a file.
void runClang(const Input &input, clang::FrontendAction &action, const std::string &output = "");

}  // namespace codegen_ll
