// Clang's driver: its table of options, and the jobs that it makes of a command line.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace codegen_ll {

using Words = std::vector<std::string>;

// An option or an input. Aliases are resolved: `--std c99` has the name `-std=`.
struct Flag {
  std::string name;  // `<input>` for a file, `<unknown>` for what the table does not have
  Words values;
  Words groups;         // of Clang's Options.td
  Words words;          // the flag in its canonical spelling
  std::string written;  // the flag in the user's spelling
  bool isForLinker;
};

// Both throw CompileError: where a flag lacks its value, or a response file cannot be read.
// `forFrontEnd` reads the flags of `clang -cc1` and not those of the driver.
std::vector<Flag> parseFlags(const Words &arguments, bool forFrontEnd);
// Replaces each `@file` by its words. One that does not exist stays, as Clang leaves it.
Words expandResponseFiles(const Words &arguments, const std::string &directory);

// Does what the program `clang` does with these arguments, and returns its exit status. `approve`
// sees each job before any runs, and may throw. The driver runs the linker itself; a job of
// `clang -cc1` or `clang -cc1as` goes to `execute`, which returns that job's exit status.
int runDriver(const std::string &clang, const Words &arguments,
              const std::function<void(const Words &command, const Words &outputs)> &approve,
              const std::function<int(const Words &command)> &execute);

}  // namespace codegen_ll
