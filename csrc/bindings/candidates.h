// What the bindings that take a candidate body share.
#pragma once

#include "bindings/bindings.h"
#include "check/bodies.h"

namespace codegen_ll {

// Converts Python's `native.Body`.
Body bodyOf(const py::object &given);

void bindBehaviour(py::module_ &module, FunctionClass &function);

}  // namespace codegen_ll
