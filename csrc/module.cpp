// The Python bindings. codegen_ll/_native.pyi has their types.
#include <clang/Basic/TokenKinds.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Verifier.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bodies.h"
#include "encoder.h"
#include "ir.h"
#include "lexers.h"
#include "modules.h"

namespace py = pybind11;
using namespace codegen_ll;
using namespace pybind11::literals;

namespace {

// C files, and so diagnostics, names and paths, need not be UTF-8.
py::str lenient(llvm::StringRef bytes) {
  return py::reinterpret_steal<py::str>(
      PyUnicode_DecodeUTF8(bytes.data(), bytes.size(), "backslashreplace"));
}

// Operations cross as 16-bit codes in a `bytes`, which Python can hash.
using PackedProgram = std::vector<std::pair<int, std::string>>;

Word unpack(int position, std::string_view codes) {
  Word word{position, std::vector<Op>(codes.size() / sizeof(Op))};
  std::copy_n(codes.data(), word.ops.size() * sizeof(Op),
              reinterpret_cast<char *>(word.ops.data()));
  return word;
}

Body bodyOf(const py::object &given) {
  if (py::isinstance<py::str>(given)) return given.cast<std::string>();
  if (py::isinstance<ForeignModule>(given)) return given.cast<std::shared_ptr<ForeignModule>>();
  Program program;
  for (const auto &[position, codes] : given.cast<PackedProgram>())
    program.push_back(unpack(position, codes));
  return program;
}

template <auto lex>
py::list lexemes(const std::string &text) {
  py::list found;
  for (const Lexeme &lexeme : lex(text))
    found.append(py::make_tuple(lexeme.kind, py::bytes(&text[lexeme.offset], lexeme.length)));
  return found;
}

py::list listed(const std::vector<Graph> &graphs) {
  py::list all;
  for (const Graph &graph : graphs)
    all.append(py::make_tuple(lenient(graph.name), lenient(graph.file), graph.line,
                              py::bytes(graph.instructions), graph.blockSizes, graph.jumps));
  return all;
}

struct UnitFunction {
  std::shared_ptr<Unit> unit;
  size_t index;

  const Scope &scope() const { return unit->scopes.at(index); }

  py::array_t<uint16_t> tokens() const {
    py::array_t<uint16_t> array({scope().tokens.size(), size_t(TokenColumns)});
    uint16_t *cell = array.mutable_data();
    for (const Token &token : scope().tokens)
      for (uint16_t value :
           {token.kind, token.type[0], token.type[1], token.type[2], token.detail, token.identity})
        *cell++ = value;
    return array;
  }

  std::optional<std::string> structBody(const std::string &name) const {
    llvm::StructType *named = llvm::StructType::getTypeByName(unit->context, name);
    if (!named || named->isOpaque()) return std::nullopt;
    std::string text;
    llvm::raw_string_ostream(text)
        << *llvm::StructType::get(unit->context, named->elements(), named->isPacked());
    return text;
  }

  // The global and the size of each string literal, in the order of the source.
  std::vector<std::pair<std::string, uint64_t>> strings() const {
    std::vector<std::pair<std::string, uint64_t>> found;
    for (const Token &token : scope().tokens)
      if (token.kind == StringLiteral) {
        const Symbol &symbol = scope().symbols[token.symbol];
        if (!symbol.address) continue;  // the strings of an `asm` statement are no globals
        found.emplace_back(symbol.address->getName(),
                           unit->module->getDataLayout().getTypeAllocSize(symbol.declared->type));
      }
    return found;
  }

  py::tuple encoded() const {
    std::vector<Step> steps = encode(scope(), unit->reference(index));
    py::list words;
    py::array_t<uint16_t> states({steps.size(), MachineState().size()});
    uint16_t *cell = states.mutable_data();
    for (const auto &[word, state] : steps) {
      words.append(
          py::make_tuple(word.position, py::bytes(reinterpret_cast<const char *>(word.ops.data()),
                                                  word.ops.size() * sizeof(Op))));
      cell = std::copy(state.begin(), state.end(), cell);
    }
    return py::make_tuple(words, states);
  }
};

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

PYBIND11_MODULE(_native, module) {
  using Unlocked = py::call_guard<py::gil_scoped_release>;
  static py::handle compileError = py::exception<CompileError>(module, "CompileError").release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const CompileError &error) {
      py::set_error(compileError, lenient(error.what()));
    }
  });
  py::register_local_exception<InvalidProgram>(module, "InvalidProgram");
  py::register_local_exception<Unsupported>(module, "Unsupported");

  module.attr("LLVM_VERSION") = LLVM_VERSION_STRING;
  module.attr("CLANG_PATH") = CLANG_PATH;
  module.attr("CLANG_RESOURCE_DIR") = CLANG_RESOURCE_DIR;
  module.attr("OPERATIONS") = opNames();
  module.def("lex_ir", lexemes<lexIR>);
  module.def("lex_c", lexemes<lexC>);
  module.def("count_ir_tokens", [](const std::string &text) { return lexIR(text).size(); });
  module.def("verify_ir", [](const std::string &text) { return lenient(verifyText(text)); });
  module.def("compile_ir", [](const std::string &text) { return lenient(compileText(text)); });

  py::enum_<Rendering>(module, "Rendering")
      .value("AS_CLANG", Rendering::AsClang)
      .value("CANONICAL", Rendering::Canonical)
      .value("COMMON", Rendering::Common);
  module.attr("DRAFT_NAME") = DraftName;

  py::class_<Input>(module, "Input")
      .def(py::init<std::string, std::string, std::vector<std::string>, bool>());
  module.def("preprocess", [](const Input &input) { return py::bytes(preprocess(input)); });
  module.def("compile", compile, Unlocked());
  module.def("text_of_source", [](const Input &input) { return lenient(textOfSource(input)); });
  module.def("precompile", precompile, Unlocked());
  module.def("graphs_of_source",
             [](const Input &input, bool raw) { return listed(graphsOfSource(input, raw)); });
  module.def("graphs_of_ir", [](const std::string &path, const std::string &contents, bool raw) {
    return listed(graphsOfIR(path, contents, raw));
  });

  py::class_<Unit, std::shared_ptr<Unit>>(module, "Unit")
      .def_property_readonly("functions",
                             [](std::shared_ptr<Unit> unit) {
                               std::vector<UnitFunction> functions;
                               for (size_t index = 0; index < unit->scopes.size(); index++)
                                 functions.push_back({unit, index});
                               return functions;
                             })
      .def("finish", [](Unit &unit) {
        std::string text = finish(unit), problems;
        llvm::raw_string_ostream stream(problems);
        llvm::verifyModule(*unit.module, &stream);
        return py::make_tuple(lenient(text), lenient(problems));
      });

  py::class_<ForeignModule, std::shared_ptr<ForeignModule>>(module, "ForeignModule")
      .def(py::init<std::shared_ptr<Unit>, std::string>())
      .def_property_readonly("problem",
                             [](const ForeignModule &self) { return lenient(self.problem); });

  using F = const UnitFunction &;
  py::class_<UnitFunction>(module, "Function")
      .def_property_readonly("name",
                             [](F self) {
                               return lenient(llvm::GlobalValue::dropLLVMManglingEscape(
                                   self.scope().function->getName()));
                             })
      .def_property_readonly("file", [](F self) { return lenient(self.scope().file); })
      .def_property_readonly("line", [](F self) { return self.scope().line; })
      .def_property_readonly("in_main_file", [](F self) { return self.scope().inMainFile; })
      .def("tokens", &UnitFunction::tokens)
      .def("encode", &UnitFunction::encoded)
      .def(
          "reference",
          [](F self, Rendering rendering) {
            return lenient(referenceText(*self.unit, self.index, rendering));
          },
          "rendering"_a = Rendering::Canonical)
      .def(
          "judge",
          [](F self, const py::object &body, Rendering rendering) {
            Verdict verdict = judge(*self.unit, self.index, bodyOf(body), rendering);
            return py::make_tuple(lenient(verdict.text), lenient(verdict.problem));
          },
          "body"_a, "rendering"_a = Rendering::Canonical)
      .def("try_out",
           [](F self, const py::object &body, unsigned inputs) {
             Behaviour behaviour = tryOut(*self.unit, self.index, bodyOf(body), inputs);
             return py::make_tuple(behaviour.compared, behaviour.difference);
           })
      .def("install",
           [](F self, const py::object &body) { install(*self.unit, self.index, bodyOf(body)); })
      .def("struct_body", &UnitFunction::structBody)
      .def("strings", &UnitFunction::strings)
      .def_property_readonly("text", [](F self) { return lenient(self.scope().text); })
      .def_property_readonly("preprocessed",
                             [](F self) { return py::bytes(self.scope().preprocessed); })
      .def("leave_declared", [](F self) { leaveDeclared(*self.unit, self.index); })
      .def("mark_as_clangs", [](F self) { markAsClangs(*self.unit, self.index); });

  py::class_<Machines>(module, "Machines")
      .def(py::init<std::vector<UnitFunction>, Machines::Pieces>())
      .def("attempt", &Machines::attempt)
      .def("keep", &Machines::keep);
}
