#pragma once

#include "reference.h"

namespace codegen_ll {

// Runs Clang's -O1 pipeline on one function, with all the others as declarations.
void optimizeAlone(Reference &reference);

}  // namespace codegen_ll
