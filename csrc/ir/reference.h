// What is known of Clang's own body of a function. Only the encoder, which makes training
// targets, and the checker read it.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/Instruction.h>

#include <map>
#include <memory>
#include <vector>

#include "ir/structure.h"

namespace codegen_ll {

// Lines of debug locations count tokens, modulo this.
constexpr unsigned TokensPerBuffer = 1 << 16;

// Where constructs lie among the source tokens, keyed by the token that Clang locates them at.
struct Landmarks {
  unsigned firstRawToken = 0;
  std::vector<int> positionOfRawToken;
  std::map<int, Span> extent;
  std::map<int, std::vector<int>> callEnds, subscriptEnds;  // innermost first
  std::map<int, Span> conditionals;                         // `?` and `:`
  std::map<int, int> conditionEnds;                         // the `)` of an `if`
  Structure structure;

  // The token that Clang located an instruction at, or -1.
  int tokenOf(const llvm::Instruction &instruction) const {
    const llvm::DebugLoc &location = instruction.getDebugLoc();
    if (!location || !location.getLine() || location.getCol() != 1) return -1;
    size_t offset = (location.getLine() - 1 - firstRawToken) % TokensPerBuffer;
    return offset < positionOfRawToken.size() ? positionOfRawToken[offset] : -1;
  }
  Span extentOf(int position) const {
    auto found = extent.find(position);
    return found == extent.end() ? Span{position, position} : found->second;
  }
};

// A store to a variable that the optimiser has put in a register.
struct Assignment {
  int position, variable;
  const llvm::Value *value;
  bool isCopy;  // of another variable
};

// What the passes of -Ossa did, in terms of a copy of the body from before early-cse.
struct Rewrites {
  llvm::Function *before = nullptr;
  llvm::DenseMap<const llvm::Value *, int> symbolOf;
  // For each instruction that early-cse removed, the value that took its place, or null.
  llvm::DenseMap<const llvm::Value *, const llvm::Value *> replaced;
  llvm::DenseSet<const llvm::Value *> promoted;
  llvm::DenseSet<std::pair<const llvm::Value *, const llvm::Value *>> phis;  // a slot and a block
};

struct Reference {
  llvm::Function *body = nullptr;
  llvm::DenseMap<const llvm::Value *, int> symbolOf =
      decltype(symbolOf)();  // for slots and labelled blocks
  Landmarks landmarks;
  bool optimised = false;
  std::shared_ptr<const Rewrites> rewrites;
  // What became of the source's assignments and expressions in an optimised body.
  std::vector<Assignment> assignments;
  llvm::DenseMap<const llvm::Value *, llvm::SmallVector<int, 2>> mentions = decltype(mentions)();
};

}  // namespace codegen_ll
