// Writes one function of a file as a C file of its own.
#pragma once

#include "frontend/outline.h"

namespace codegen_ll {

// The definition of the function with this name in the IR, and the declarations that it needs, in
// their original order. Empty if the file defines no such function.
std::string slice(const Outline &outline, const std::string &function, Detail detail);

}  // namespace codegen_ll
