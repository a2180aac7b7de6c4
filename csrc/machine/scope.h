// All that the model and the machine may know of a function: its tokens and what they declare.
// Nothing here comes from Clang's instructions for the body.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Attributes.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/GlobalVariable.h>

#include <array>
#include <deque>
#include <string>
#include <vector>

namespace codegen_ll {

// A declared C type, as it lies in memory.
struct Declared {
  llvm::Type *type = nullptr;
  const Declared *inner = nullptr;  // the pointee, element or result
  unsigned align = 0;               // 0 stands for LLVM's own alignment of the type
  llvm::AttributeList abi;          // functions only
  unsigned convention = 0;
  llvm::Type *inRegisters = nullptr;  // records only: what the ABI passes and returns one as
  std::optional<bool> isSigned;       // integers only
  bool isVolatile = false;
  unsigned loweredAlign = 0;  // that of a typedef which is less aligned than its type
};

class TypePool {
 public:
  Declared *add(Declared declared) { return &all_.emplace_back(declared); }

  // For a type that no declaration stands behind.
  const Declared *plain(llvm::Type *type) {
    if (const Declared *known = plain_.lookup(type)) return known;
    const Declared *element = type->isArrayTy() ? plain(type->getArrayElementType()) : nullptr;
    return plain_[type] = add({type, element});
  }

 private:
  std::deque<Declared> all_;
  llvm::DenseMap<llvm::Type *, const Declared *> plain_;
};

// A number that takes its type from the instruction that uses it.
struct Literal {
  llvm::Constant *number = nullptr;
  llvm::Type *ownType = nullptr;
  bool isSigned = true;

  // Null where `type` cannot hold a number.
  llvm::Constant *as(llvm::Type *type) const;
};

struct FieldHop {
  llvm::Type *record;  // an array only for a part of a sparse constant
  unsigned index;
  const Declared *declared;
};

struct BitField {
  unsigned offset = 0, width = 0, storage = 0;
};

struct Symbol {
  enum Kind { Parameter, Local, Global, Field, Label, Number, Data, Type, Text } kind;
  std::string name;  // for Text, a string of an `asm` statement as LLVM spells it
  const Declared *declared = nullptr;
  llvm::Constant *address = nullptr;  // Global and Data
  llvm::Constant *folded = nullptr;   // a `const` pointer: the address that it is initialised with
  Literal literal;                    // Number
  std::vector<FieldHop> hops;         // Field: its own hop, then those of anonymous records
  const Declared *record = nullptr;   // Field: the record that it is a member of
  uint64_t offset = 0;                // Field: in bytes, over all its hops
  BitField bits;                      // Field
  std::vector<unsigned> arguments;    // Parameter: the IR arguments that carry it

  bool isVariable() const { return kind == Parameter || kind == Local; }
  // The text of a plain string literal, without its zero.
  std::optional<llvm::StringRef> string() const {
    auto *global = kind == Data ? llvm::dyn_cast_or_null<llvm::GlobalVariable>(address) : nullptr;
    auto *bytes =
        global ? llvm::dyn_cast<llvm::ConstantDataArray>(global->getInitializer()) : nullptr;
    if (!bytes || !bytes->isCString()) return std::nullopt;
    return bytes->getAsCString();
  }
};

// Kinds from FirstClangKind on are Clang's own token kinds. Stored models depend on these values.
enum TokenKind : uint16_t {
  LParen,
  LSquare,
  LBrace,
  RParen,
  RSquare,
  RBrace,
  Semi,
  Header,
  ParameterName,
  LocalName,
  ParameterUse,
  LocalUse,
  GlobalUse,
  FunctionUse,
  ArrowField,
  DotField,
  InitField,
  ZeroField,
  LabelName,
  LabelUse,
  NumberLiteral,
  StringLiteral,
  DataLiteral,
  Cast,
  CompoundLiteral,
  FirstClangKind
};

// The parts of a function's `detail`. The bits from `FirstBuiltin` on hold a builtin's number.
namespace CalleeDetail {
constexpr uint16_t NoReturn = 1, FirstBuiltin = 2, Const = 1 << 14, Pure = 1 << 15;
}

// How the ABI passes a record by value. All are 0 for one that goes in memory, and for other types.
struct Passing {
  uint16_t firstRegister = 0, secondRegister = 0;  // the class of each register's type
  uint16_t shape = 0;                              // see `Declarations::passing`
};

struct Token {
  uint16_t kind = 0;
  std::array<uint16_t, 3> type{};
  uint16_t detail = 0, identity = 0;
  int symbol = -1;
  Passing passing;
  bool folds = false;  // whether its symbol has a `folded` address
  // For a variable, a label or `return`: whether an earlier token names it too, and a later one.
  bool namedBefore = false, namedAgain = false;
  // For a local variable: whether `&` is applied to it anywhere, and whether every `return` in its
  // scope returns it.
  bool addressTaken = false, alwaysReturned = false;
  uint16_t braces = 0;  // how many pairs of braces it lies within
  // The rest are facts that the optimiser uses. `referent` numbers the distinct fields, functions,
  // globals, strings and numbers, and `record` the records that the fields belong to.
  uint16_t referent = 0, record = 0;
  uint16_t repeats = 0;    // a bit for an earlier token with its referent, and one for a later one
  uint16_t order = 0;      // where a field or a number lies, relative to the previous one
  uint16_t magnitude = 0;  // a small number's value, or a large one's length in bits
  uint16_t sizes = 0;      // whether the sizes of its type and its pointee are powers of two
  uint16_t promises = 0;   // what its declaration guarantees, such as `restrict`
  uint16_t atomicOperation = 0;
  uint16_t alignment = 0, innerAlignment = 0;  // of its type and its pointee: see `alignmentClass`
  // For the braces of an initialiser list: see `listFacts`.
  uint16_t listFacts = 0;
  // In an array's initialiser list: the index of the element that follows this token and, at the
  // closing brace, the array's length.
  uint64_t nextElement = 0, arrayLength = 0;
};

// How far a body is optimised.
enum class Level { O0, O1, SSA };

struct Scope {
  llvm::Function *function = nullptr;  // for its signature and its module's declarations
  const Declared *result = nullptr;
  TypePool *types = nullptr;
  llvm::BasicBlock *nowhere = nullptr;  // stands for every block in a dry run
  std::vector<Token> tokens;
  std::vector<Symbol> symbols;
  std::string file, text;    // the definition as the user wrote it
  std::string preprocessed;  // its tokens, one a line, for the representations that are text
  unsigned line = 0;
  bool inMainFile = false;
  Level level = Level::O0;  // that the body is to be written at
  // Tables and strings that Clang's optimiser made. A candidate must make its own.
  const llvm::DenseSet<const llvm::Value *> *withheld = nullptr;

  // Whether the whole optimiser has run. At -Ossa, a body still has the shape of its source.
  bool isOptimised() const { return level == Level::O1; }
  const Symbol *symbolAt(int position) const {
    int index = tokens[position].symbol;
    return index < 0 ? nullptr : &symbols[index];
  }
};

}  // namespace codegen_ll
