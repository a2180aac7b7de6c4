// Records the paths that Clang looks at, so that a later run can tell whether any has changed.
// Unlike a Makefile's dependencies, they include the places where a header was not found.
#pragma once

#include <string>
#include <vector>

namespace clang {
class CompilerInstance;
}

namespace codegen_ll {

// From now on, every compilation in this process is recorded.
void recordDependencies();

// The absolute paths recorded since the last call. A process reports each path once.
std::vector<std::string> takeDependencies();

// Does nothing unless recording is on. `clang` must have its invocation and its diagnostics.
void attachDependencyRecorder(clang::CompilerInstance &clang);

}  // namespace codegen_ll
