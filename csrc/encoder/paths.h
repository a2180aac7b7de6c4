// Optimised IR addresses a member by its offset in bytes. A path is the run of fields and constant
// subscripts in the source that add up to such an offset.
#pragma once

#include "ir/reference.h"
#include "machine/scope.h"

namespace codegen_ll {

// The position of each field, or of each subscript's number. Empty where there is no such path.
using Path = std::vector<int>;

// `target` is what the address points at before the token `start`.
Path pathFrom(const Scope &scope, int start, const Declared *target, int64_t offset);
// The longest path that ends at `position`, or else one nearby. After `p = &a->b`, the path of
// `p->c` may begin at `b`.
Path pathNear(const Scope &scope, int position, const Declared *target, int64_t offset);

}  // namespace codegen_ll
