// Binds Clang's front end, and what it says of each function.
#include "bindings/bindings.h"
#include "bindings/driver.h"
#include "frontend/compiler.h"
#include "frontend/dependencies.h"

namespace codegen_ll {
namespace {

std::optional<std::string> structBody(const UnitFunction &self, const std::string &name) {
  llvm::StructType *named = llvm::StructType::getTypeByName(self.unit->context, name);
  if (!named || named->isOpaque()) return std::nullopt;
  std::string text;
  llvm::raw_string_ostream(text) << *llvm::StructType::get(self.unit->context, named->elements(),
                                                           named->isPacked());
  return text;
}

// The global and the size of each string literal, in the order of the source.
std::vector<std::pair<std::string, uint64_t>> strings(const UnitFunction &self) {
  std::vector<std::pair<std::string, uint64_t>> found;
  for (const Token &token : self.scope().tokens)
    if (token.kind == StringLiteral) {
      const Symbol &symbol = self.scope().symbols[token.symbol];
      if (!symbol.address) continue;  // the strings of an `asm` statement are no globals
      found.emplace_back(
          symbol.address->getName(),
          self.unit->module->getDataLayout().getTypeAllocSize(symbol.declared->type));
    }
  return found;
}

}  // namespace

void bindFrontend(py::module_ &module, UnitClass &unitClass, FunctionClass &function) {
  using Unlocked = py::call_guard<py::gil_scoped_release>;
  static py::handle compileError = py::exception<CompileError>(module, "CompileError").release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const CompileError &error) {
      py::set_error(compileError, lenient(error.what()));
    }
  });
  bindDriver(module);
  module.attr("CLANG_PATH") = CLANG_PATH;
  module.attr("CLANG_RESOURCE_DIR") = CLANG_RESOURCE_DIR;
  py::enum_<Level>(module, "Level")
      .value("O0", Level::O0)
      .value("O1", Level::O1)
      .value("SSA", Level::SSA);
  py::class_<Input>(module, "Input")
      .def(py::init<std::string, std::string, std::vector<std::string>, bool>());
  module.def("preprocess", [](const Input &input) { return py::bytes(preprocess(input)); });
  module.def("record_dependencies", recordDependencies);
  module.def("take_dependencies", [] {
    py::list paths;
    for (const std::string &path : takeDependencies()) paths.append(py::bytes(path));
    return paths;
  });
  module.def("compile", compile, Unlocked());

  unitClass.def_property_readonly("functions", [](std::shared_ptr<Unit> unit) {
    std::vector<UnitFunction> functions;
    for (size_t index = 0; index < unit->scopes.size(); index++) functions.push_back({unit, index});
    return functions;
  });

  unitClass.def_property_readonly("generated", [](const Unit &unit) {
    py::list names;
    for (const llvm::Function *function : unit.generated())
      names.append(lenient(function->getName()));
    return names;
  });

  using F = const UnitFunction &;
  function
      .def_property_readonly("name",
                             [](F self) {
                               return lenient(llvm::GlobalValue::dropLLVMManglingEscape(
                                   self.scope().function->getName()));
                             })
      .def_property_readonly("file", [](F self) { return lenient(self.scope().file); })
      .def_property_readonly("line", [](F self) { return self.scope().line; })
      .def_property_readonly("in_main_file", [](F self) { return self.scope().inMainFile; })
      .def("struct_body", structBody)
      .def("strings", strings)
      .def_property_readonly("text", [](F self) { return lenient(self.scope().text); })
      .def_property_readonly("preprocessed",
                             [](F self) { return py::bytes(self.scope().preprocessed); });
}

}  // namespace codegen_ll
