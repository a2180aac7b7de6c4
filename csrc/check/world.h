// One generated input: the arguments, what memory holds, and what calls return. Each value is made
// when it is first needed, at the type it is needed at. The candidate then finds the same values.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include <array>
#include <string>

#include "check/scalar.h"

namespace codegen_ll::execution {

// The constants and globals in the two bodies. Inputs use them, so that branches go both ways.
struct Mentions {
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::vector<uint64_t> variables;  // the addresses of the globals that a pointer may alias
  std::vector<std::string> texts;   // those that strings are compared with
};

// All values follow from the seed, except those that the search for coverage has chosen.
struct Input {
  uint64_t seed = 0;
  llvm::SmallVector<std::pair<uint64_t, Bits>, 4> chosen;  // by the key of the draw
  bool choseAlias = false;
};

// Where a generated value enters the function.
struct Source {
  enum Kind : uint8_t { Argument, Memory, Result, PureResult, Choice } kind;
  uint64_t where;     // the number of the argument or event, an address, or a hash
  uint32_t when = 0;  // for memory, the last event that changed it
};

enum class Constraint : uint8_t { None, Flag, NonNull };

struct Draw {
  Source source;
  Lane lane;
  Constraint constraint;
  uint64_t key;
  Bits value;
  bool fixed = false;  // The search for coverage must not change it.
};

// A byte of memory.
struct Cell {
  enum Flag : uint8_t { Poison = 1, PartOfNaN = 2, StartsPrivateAddress = 4 };
  uint8_t value = 0, unset = 0, flags = 0;
  Origin origin = 0;
};
constexpr Cell UnsetCell{0, 0xff};

class World {
 public:
  explicit World(const Mentions &mentions) : mentions_(mentions) {}

  void reset(Input input);
  const Input &input() const { return input_; }
  // Whether two generated pointers may be to one object.
  bool aliases() const { return sharesObjects_ || input_.choseAlias; }
  // A random number that depends only on the input and the key.
  uint64_t luck(uint64_t key) const { return mix(seed_, key); }

  Scalar draw(Source source, const Lane &lane, Constraint constraint = Constraint::None);
  // Records a value that the interpreter has made, so that it has an origin and is reported.
  Scalar give(Source source, const Lane &lane, Bits value);
  llvm::ArrayRef<Draw> draws() const { return draws_; }
  // A value for the draw that is unlikely to make a function undefined.
  Bits harmless(const Draw &draw) const;
  // Another value for a number: near its own or the other draw's, with other bits, or a new one.
  Bits varied(const Draw &draw, const Draw &other, uint64_t random) const;

  // Fills `cells` with what memory holds after the event `version`.
  void read(uint64_t location, uint32_t version, const Lane &lane, Constraint constraint,
            Cell *cells);
  // The same for a byte whose type is not known. If it is new it is random, and not reported.
  Cell byteAt(uint64_t location, uint32_t version);
  // In some inputs, makes a string that nothing has read yet one of the mentioned texts.
  void offerText(uint64_t location, uint32_t version, const Lane &byte);

 private:
  struct Word {
    uint8_t known = 0;
    std::array<Cell, 8> cells;
  };
  Word &wordAt(uint64_t location, uint32_t version) { return words_[{location / 8, version}]; }
  Scalar record(const Draw &draw);
  Bits integer(unsigned width, uint64_t random, unsigned extremesIn16) const;
  Bits real(const Lane &lane, uint64_t random, unsigned extremesIn16) const;
  Bits pointer(Source source, Constraint constraint, uint64_t random);

  const Mentions &mentions_;
  Input input_;
  uint64_t seed_ = 0;
  unsigned zerosIn64_ = 0, nullsIn64_ = 0, mentionsIn16_ = 0, extremesIn16_ = 0, misalignment_ = 0;
  bool sharesObjects_ = false;
  std::vector<Draw> draws_;
  std::vector<uint64_t> pointers_;
  llvm::DenseMap<uint64_t, uint32_t> drawWithKey_;
  llvm::DenseMap<std::pair<uint64_t, uint32_t>, Word> words_;
};

}  // namespace codegen_ll::execution
