// Writes words, and spells the types and constants in them. It runs a machine on all that it
// writes, and so knows what the machine would infer and what must be spelled out.
#pragma once

#include <llvm/IR/InlineAsm.h>

#include "encoder/alignment.h"
#include "encoder/paths.h"
#include "machine/machine.h"

namespace codegen_ll {

struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A word, and the machine's state after it.
struct Step {
  Word word;
  MachineState state;
};

// The source tokens that an operand, or the parts of a constant expression, are copied from.
struct Origins {
  struct Origin {
    int position;
    std::vector<Op> after;  // the operations that turn the token into the operand
    int bitField = -1;      // the field that a stored number is shifted into
  };
  std::map<const llvm::Value *, Origin> of;
};

class Speller {
 public:
  explicit Speller(const Scope &scope) : machine(scope), scope_(scope) {}

  void moveTo(int position) { position_ = position; }
  void endWord() { split_ = true; }
  int position() const { return position_; }
  void write(Op op);
  void write(Op op, uint64_t number);
  void write(Op op, llvm::StringRef bytes);
  void write(Op op, const llvm::APInt &number);

  void type(llvm::Type *type);
  // Spells the type of `op`, unless the machine would infer it.
  void mainType(Op op, llvm::Type *type);
  // A number's type is left out if the instruction that uses it `adopts` it to its own type, or if
  // the type is the one that the machine assumes there, `adopted`.
  void constant(const llvm::Value &value, const Origins &origins, llvm::Type *adopted, bool adopts);
  void flags(const llvm::User &user);
  // The operation for an address computation, and the number of its leading indices left unsaid.
  std::pair<Op, unsigned> addressForm(const llvm::GEPOperator &address) const;
  // `field` is the position of the member's name, or -1.
  void address(const llvm::GEPOperator &address, int field);
  // The constant that optimised IR adds to an address, where that is all that it does.
  std::optional<int64_t> byteOffset(const llvm::GEPOperator &address) const;
  // Writes the words that add that constant to the address on the stack. Without a `path` of
  // fields, it looks in `extent` for a literal that counts elements.
  void advance(const llvm::GEPOperator &address, const Path &path, Span extent);
  int hopOf(int position, const llvm::GEPOperator &address) const;

  const Scope &scope() const { return scope_; }

  std::function<void(const llvm::BasicBlock &)> label;
  Machine machine;
  std::vector<Step> steps;

 private:
  bool registerType(llvm::Type *type);
  bool recordOfField(llvm::Type *type);
  void structuralType(llvm::Type *type);
  void number(const llvm::Constant &value);
  void expression(const llvm::ConstantExpr &value, const Origins &origins);
  void table(const llvm::GlobalVariable &global, const Origins &origins);
  void assembly(const llvm::InlineAsm &value);
  void firstMembers();

  const Scope &scope_;
  std::map<const llvm::Value *, size_t> beingFilled_;  // tables, with their place on the stack
  int position_ = 0;
  bool split_ = true;
};

}  // namespace codegen_ll
