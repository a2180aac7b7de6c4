// Runs Clang in this process.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace clang {
class FrontendAction;
}

namespace codegen_ll {

// The message holds Clang's diagnostics, with file and line.
struct CompileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Input {
  std::string path, text;
  std::vector<std::string> flags;  // for Clang's driver, with the language and the level
  bool located = false;            // whether instructions get debug locations

  // Whether the flags are instead a whole `-cc1` job of a build, which names the input itself.
  bool isJob() const { return !flags.empty() && flags.front() == "-cc1"; }
};

// `output` is for an action that writes a file.
void runClang(const Input &input, clang::FrontendAction &action, const std::string &output = "");

}  // namespace codegen_ll
