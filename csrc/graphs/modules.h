// Whole modules, from any language that Clang takes or from IR, as the embedding model reads them.
#pragma once

#include "frontend/frontend.h"
#include "graphs/graphs.h"

namespace codegen_ll {

// The functions that the user's own files define, as they are at the level that the flags give.
std::vector<Graph> graphsOfSource(const Input &input, bool rawRegisters);
std::string textOfSource(const Input &input);
// Text or bitcode.
std::vector<Graph> graphsOfIR(const std::string &path, const std::string &contents,
                              bool rawRegisters);
void precompile(const Input &header, const std::string &output);

}  // namespace codegen_ll
