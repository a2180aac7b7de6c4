#pragma once

#include <pybind11/pybind11.h>

namespace codegen_ll {

void bindDriver(pybind11::module_ &module);

}  // namespace codegen_ll
