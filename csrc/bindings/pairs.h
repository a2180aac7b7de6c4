#pragma once

#include "bindings/bindings.h"

namespace codegen_ll {

void bindPairs(py::module_ &module, FunctionClass &function);

}  // namespace codegen_ll
