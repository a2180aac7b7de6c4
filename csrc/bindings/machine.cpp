// Binds the model's inputs, the encoder of its targets, and the stack machine of a search.
#include "bindings/bindings.h"
#include "encoder/encoder.h"
#include "frontend/token_text.h"
#include "machine/schema.h"

namespace codegen_ll {
namespace {

// A row for each record, and a column for each of the schema's.
template <class Cell>
py::array_t<Cell> tableOf(const auto &records, const auto &schema) {
  py::array_t<Cell> table({std::size(records), std::size(schema)});
  Cell *cell = table.mutable_data();
  for (const auto &record : records)
    for (const auto &column : schema) *cell++ = column.read(record);
  return table;
}

py::list described(const auto &schema) {
  py::list columns;
  for (const auto &column : schema)
    columns.append(py::make_tuple(column.name, column.size, column.isCount));
  return columns;
}

py::array_t<uint16_t> tokens(const UnitFunction &self) {
  return tableOf<uint16_t>(self.scope().tokens, TokenSchema);
}

py::list tokenTexts(const UnitFunction &self) {
  py::list texts;
  for (const Token &token : self.scope().tokens)
    texts.append(py::make_tuple(lenient(tokenText(self.scope(), token)), typeText(token)));
  return texts;
}

py::tuple encoded(const UnitFunction &self) {
  py::list words;
  std::vector<MachineState> states;
  for (const auto &[word, state] : encode(self.scope(), self.unit->reference(self.index))) {
    words.append(py::make_tuple(
        word.position,
        py::bytes(reinterpret_cast<const char *>(word.ops.data()), word.ops.size() * sizeof(Op))));
    states.push_back(state);
  }
  return py::make_tuple(words, tableOf<uint16_t>(states, StateSchema));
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

  // Tries each step on a copy of its row's machine. The copies are numbered consecutively across
  // calls, for `keep`. A step that is `closing` must bring its function nearer to an end.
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

  // Makes the numbered copies from `attempt` the new rows, and returns their states.
  py::array_t<int64_t> keep(const Indices &attempts) {
    std::vector<MachineState> states;
    rows_.clear();
    for (py::ssize_t index = 0; index < attempts.size(); index++) {
      rows_.push_back(std::exchange(attempts_.at(attempts.at(index)), std::nullopt).value());
      states.push_back(rows_.back().state());
    }
    attempts_.clear();
    return tableOf<int64_t>(states, StateSchema);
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
  module.attr("TOKEN_COLUMNS") = described(TokenSchema);
  module.attr("STATE_COLUMNS") = described(StateSchema);
  module.attr("TOKEN_KINDS") =
      std::map<std::string, unsigned>(std::begin(NamedTokenKinds), std::end(NamedTokenKinds));
  function.def("tokens", tokens).def("token_texts", tokenTexts).def("encode", encoded);
  py::class_<Machines>(module, "Machines")
      .def(py::init<std::vector<UnitFunction>, Machines::Pieces>())
      .def("attempt", &Machines::attempt)
      .def("keep", &Machines::keep);
}

}  // namespace codegen_ll
