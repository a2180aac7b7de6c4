// Compiles a C file to a unit, or only preprocesses it.
#pragma once

#include "frontend/frontend.h"
#include "frontend/unit.h"

namespace codegen_ll {

// Where the input is `located`, each instruction's line names the token that it came from.
// `withUnused` emits the static functions that nothing calls, too.
std::shared_ptr<Unit> compile(const Input &input, Level level, bool withUnused);
std::string preprocess(const Input &input);

}  // namespace codegen_ll
