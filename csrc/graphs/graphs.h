// A function as EECS reads it: a line of words for each instruction, and the graph of its blocks.
// docs/embeddings.md describes the words.
#pragma once

#include <llvm/IR/Function.h>

#include <string>
#include <vector>

namespace codegen_ll {

struct Graph {
  std::string name, file;  // the file and the line are empty without debug information
  unsigned line = 0;
  uint64_t digest = 0;  // tells apart functions that have one name, file and line
  std::string instructions;
  std::vector<unsigned> blockSizes;
  std::vector<std::pair<unsigned, unsigned>> jumps;
};

// With `rawRegisters`, values are numbered through the function, as LLVM numbers them.
Graph graphOf(const llvm::Function &function, bool rawRegisters);

}  // namespace codegen_ll
