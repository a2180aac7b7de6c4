#pragma once

#include "encoder/speller.h"

namespace codegen_ll {

// The words that make the machine rebuild Clang's body: a training target.
std::vector<Step> encode(const Scope &scope, const Reference &reference);

}  // namespace codegen_ll
