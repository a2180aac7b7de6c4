// Binds the building, checking and installing of candidates.
#include <llvm/IR/Verifier.h>

#include "bindings/candidates.h"
#include "check/draft.h"
#include "check/objects.h"

namespace codegen_ll {

Body bodyOf(const py::object &given) {
  if (py::isinstance<py::str>(given)) return given.cast<std::string>();
  if (py::isinstance<ForeignModule>(given)) return given.cast<std::shared_ptr<ForeignModule>>();
  Program program;
  for (const auto &[position, codes] : given.cast<PackedProgram>())
    program.push_back(unpack(position, codes));
  return program;
}

void bindCheck(py::module_ &module, UnitClass &unitClass, FunctionClass &function) {
  py::enum_<Rendering>(module, "Rendering")
      .value("AS_CLANG", Rendering::AsClang)
      .value("CANONICAL", Rendering::Canonical)
      .value("COMMON", Rendering::Common);
  module.attr("DRAFT_NAME") = DraftName;

  unitClass.def("finish", [](Unit &unit) {
    std::string text = finish(unit), problems;
    llvm::raw_string_ostream stream(problems);
    llvm::verifyModule(*unit.module, &stream);
    return py::make_tuple(lenient(text), lenient(problems));
  });

  py::class_<ForeignModule, std::shared_ptr<ForeignModule>>(module, "ForeignModule")
      .def(py::init<std::shared_ptr<Unit>, std::string>())
      .def("defines",
           [](const ForeignModule &self, const UnitFunction &function) {
             llvm::Function *given = self.module.getFunction(function.scope().function->getName());
             return given && !given->isDeclaration();
           })
      .def_property_readonly("problem",
                             [](const ForeignModule &self) { return lenient(self.problem); });

  using C = const Comparison &;
  py::class_<Comparison>(module, "Comparison")
      .def_readonly("exact", &Comparison::exact)
      .def_property_readonly("text", [](C self) { return lenient(self.text); })
      .def_property_readonly("problem", [](C self) { return lenient(self.problem); })
      .def_property_readonly("objection", [](C self) { return lenient(self.objection); });
  bindBehaviour(module, function);

  using F = const UnitFunction &;
  function
      .def(
          "reference",
          [](F self, Rendering rendering) {
            return lenient(referenceText(*self.unit, self.index, rendering));
          },
          "rendering"_a = Rendering::Canonical)
      .def(
          "build_and_verify",
          [](F self, const py::object &body, Rendering rendering) {
            Verdict verdict = buildAndVerify(*self.unit, self.index, bodyOf(body), rendering);
            return py::make_tuple(lenient(verdict.text), lenient(verdict.problem));
          },
          "body"_a, "rendering"_a = Rendering::Canonical)
      .def("compare",
           [](F self, const py::object &body) {
             return compare(*self.unit, self.index, bodyOf(body));
           })
      .def("compile_alone",
           [](F self, const py::object &body) {
             Draft draft(self.scope(), bodyOf(body));
             return lenient(compileAlone(*draft.function, *self.scope().function));
           })
      .def(
          "object_size",
          [](F self, const py::object &body) {
            const llvm::Function &declared = *self.scope().function;
            return body.is_none()
                       ? objectSize(*self.unit->reference(self.index).body, declared)
                       : objectSize(*Draft(self.scope(), bodyOf(body)).function, declared);
          },
          "body"_a = py::none())
      .def(
          "install",
          [](F self, const py::object &body, bool exact) {
            install(*self.unit, self.index, bodyOf(body), exact);
          },
          "body"_a, "exact"_a = true)
      .def("install_from",
           [](F self, F other, const py::object &body, bool exact) {
             installFrom(*self.unit, self.index, *other.unit, other.index, bodyOf(body), exact);
           })
      .def("mark_level",
           [](F self, const std::string &level) { markLevel(*self.unit, self.index, level); })
      .def("leave_declared", [](F self) { leaveDeclared(*self.unit, self.index); })
      .def(
          "mark_as_clangs",
          [](F self, bool optimised) { markAsClangs(*self.unit, self.index, optimised); },
          "optimised"_a = true);
}

}  // namespace codegen_ll
