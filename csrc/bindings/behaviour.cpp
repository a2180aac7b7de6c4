// Binds the comparison of a candidate's behaviour with that of Clang's body.
#include "bindings/candidates.h"

namespace codegen_ll {

void bindBehaviour(py::module_ &, FunctionClass &function) {
  function.def(
      "try_out",
      [](const UnitFunction &self, const py::object &body, unsigned inputs, bool thorough) {
        Behaviour behaviour = tryOut(*self.unit, self.index, bodyOf(body), inputs, thorough);
        return py::make_tuple(behaviour.compared, lenient(behaviour.difference));
      },
      "body"_a, "inputs"_a, "thorough"_a = false);
}

}  // namespace codegen_ll
