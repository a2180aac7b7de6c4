// What the files of the Python bindings share. codegen_ll/_native.pyi has the types that they bind.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "frontend/unit.h"
#include "machine/ops.h"

namespace codegen_ll {
namespace py = pybind11;
using namespace pybind11::literals;

// C files, and so diagnostics, names and paths, need not be UTF-8.
inline py::str lenient(llvm::StringRef bytes) {
  return py::reinterpret_steal<py::str>(
      PyUnicode_DecodeUTF8(bytes.data(), bytes.size(), "backslashreplace"));
}

// Operations cross as 16-bit codes in a `bytes`, which Python can hash.
using PackedProgram = std::vector<std::pair<int, std::string>>;

inline Word unpack(int position, std::string_view codes) {
  Word word{position, std::vector<Op>(codes.size() / sizeof(Op))};
  std::copy_n(codes.data(), word.ops.size() * sizeof(Op),
              reinterpret_cast<char *>(word.ops.data()));
  return word;
}

// Python's `Function`. It keeps its unit alive.
struct UnitFunction {
  std::shared_ptr<Unit> unit;
  size_t index;

  const Scope &scope() const { return unit->scopes.at(index); }
};

using FunctionClass = py::class_<UnitFunction>;
using UnitClass = py::class_<Unit, std::shared_ptr<Unit>>;

void bindIR(py::module_ &module);
void bindFrontend(py::module_ &module, UnitClass &unit, FunctionClass &function);
void bindMachine(py::module_ &module, FunctionClass &function);
void bindCheck(py::module_ &module, UnitClass &unit, FunctionClass &function);
void bindGraphs(py::module_ &module);

}  // namespace codegen_ll
