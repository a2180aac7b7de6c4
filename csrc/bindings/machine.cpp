// Binds the model's inputs, the encoder of its targets, and the stack machine of a search.
#include "bindings/bindings.h"
#include "encoder/encoder.h"

namespace codegen_ll {
namespace {

py::array_t<uint16_t> tokens(const UnitFunction &self) {
  py::array_t<uint16_t> array({self.scope().tokens.size(), size_t(TokenColumns)});
  uint16_t *cell = array.mutable_data();
  for (const Token &token : self.scope().tokens)
    for (uint16_t value :
         {token.kind, token.type[0], token.type[1], token.type[2], token.detail, token.identity})
      *cell++ = value;
  return array;
}

py::tuple encoded(const UnitFunction &self) {
  std::vector<Step> steps = encode(self.scope(), self.unit->reference(self.index));
  py::list words;
  py::array_t<uint16_t> states({steps.size(), MachineState().size()});
  uint16_t *cell = states.mutable_data();
  for (const auto &[word, state] : steps) {
    words.append(py::make_tuple(
        word.position,
        py::bytes(reinterpret_cast<const char *>(word.ops.data()), word.ops.size() * sizeof(Op))));
    cell = std::copy(state.begin(), state.end(), cell);
  }
  return py::make_tuple(words, states);
}

// A machine for each hypothesis of a search.
class Machines {
 public:
  using Indices = py::array_t<int64_t, py::array::c_style | py::array::forcecast>;
  using Pieces = std::vector<std::pair<std::string, bool>>;  // codes, and whether they end a word
  enum Outcome : int8_t { Refused, Allowed, Finished };

  Machines(std::vector<UnitFunction> functions, const Pieces &pieces)
      : functions_(std::move(functions)) {
    for (const UnitFunction &function : functions_) rows_.emplace_back(function.scope());
    for (const auto &[codes, endsWord] : pieces)
      pieces_.emplace_back(unpack(0, codes).ops, endsWord);
  }

  // Each step is made on a copy of its row's machine. The copies are numbered on from the last
  // call's.
  // One that is `closing` must bring its function nearer to an end.
  py::array_t<int8_t> attempt(const Indices &rows, const Indices &positions, const Indices &pieces,
                              const Indices &closing) {
    for (const UnitFunction &function : functions_)
      function.scope();  // throws once a unit is finished
    py::array_t<int8_t> outcomes(rows.size());
    for (py::ssize_t index = 0; index < rows.size(); index++) {
      const auto &[ops, endsWord] = pieces_.at(pieces.at(index));
      std::optional<Machine> &copy = attempts_.emplace_back(rows_.at(rows.at(index)));
      try {
        for (Op op : ops) copy->run(op, positions.at(index));
        if (endsWord && !copy->betweenInstructions()) copy.reset();
        if (copy && closing.at(index) && !copy->finished() &&
            copy->distanceToEnd() >= rows_[rows.at(index)].distanceToEnd())
          copy.reset();
      } catch (const InvalidProgram &) {
        copy.reset();
      }
      outcomes.mutable_at(index) = !copy ? Refused : copy->finished() ? Finished : Allowed;
    }
    return outcomes;
  }

  // These copies become the rows. Returns their states.
  py::array_t<int64_t> keep(const Indices &attempts) {
    py::array_t<int64_t> states({size_t(attempts.size()), MachineState().size()});
    int64_t *cell = states.mutable_data();
    rows_.clear();
    for (py::ssize_t index = 0; index < attempts.size(); index++) {
      rows_.push_back(std::exchange(attempts_.at(attempts.at(index)), std::nullopt).value());
      cell = llvm::copy(rows_.back().state(), cell);
    }
    attempts_.clear();
    return states;
  }

 private:
  std::vector<UnitFunction> functions_;
  std::vector<std::pair<std::vector<Op>, bool>> pieces_;
  std::vector<Machine> rows_;
  std::deque<std::optional<Machine>> attempts_;
};

}  // namespace

void bindMachine(py::module_ &module, FunctionClass &function) {
  py::register_local_exception<InvalidProgram>(module, "InvalidProgram");
  py::register_local_exception<Unsupported>(module, "Unsupported");
  module.attr("OPERATIONS") = opNames();
  function.def("tokens", tokens).def("encode", encoded);
  py::class_<Machines>(module, "Machines")
      .def(py::init<std::vector<UnitFunction>, Machines::Pieces>())
      .def("attempt", &Machines::attempt)
      .def("keep", &Machines::keep);
}

}  // namespace codegen_ll
