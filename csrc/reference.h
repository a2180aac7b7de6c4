// What is known of Clang's own body of a function. Only the encoder, which makes training
// targets, and the checker read it.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Function.h>

#include <map>
#include <vector>

namespace codegen_ll {

// Lines of debug locations count tokens, modulo this.
constexpr unsigned TokensPerBuffer = 1 << 16;

struct Span {
  int first, last;
};

// Where constructs lie among the source tokens, keyed by the token that Clang locates them at.
struct Landmarks {
  unsigned firstRawToken = 0;
  std::vector<int> positionOfRawToken;
  std::map<int, Span> extent;
  std::map<int, std::vector<int>> callEnds, subscriptEnds;  // innermost first
  std::map<int, Span> conditionals;                         // `?` and `:`
  std::map<int, int> conditionEnds;                         // the `)` of an `if`
  std::vector<Span> elseBranches;                           // innermost first
};

struct Reference {
  llvm::Function *body = nullptr;
  llvm::DenseMap<const llvm::Value *, int> symbolOf =
      decltype(symbolOf)();  // for slots and labelled blocks
  Landmarks landmarks;
};

}  // namespace codegen_ll
