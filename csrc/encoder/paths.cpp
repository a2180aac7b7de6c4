#include "encoder/paths.h"

#include "machine/machine.h"

namespace codegen_ll {
using namespace llvm;

constexpr int LongestPath = 24, Nearby = 64, Earlier = 512;  // in tokens

// Adds up fields and subscripts from `start` until `arrived` accepts the sum and the last token.
static Path walk(const Scope &scope, int start, const Declared *target,
                 function_ref<bool(uint64_t, int)> arrived) {
  const DataLayout &layout = scope.function->getDataLayout();
  Path path;
  uint64_t sum = 0;
  int end = std::min<int>(start + LongestPath, scope.tokens.size() - 2);
  for (int at = start; at < end; at++) {
    uint16_t kind = scope.tokens[at].kind;
    if (kind == RParen) continue;
    // A field reached through a pointer is relative to another address, so the path ends here.
    if (!path.empty() && !target->type->isAggregateType()) break;
    const Symbol *symbol = scope.symbolAt(kind == LSquare ? at + 1 : at);
    if (symbol && symbol->kind == Symbol::Field && kind != LSquare) {
      path.push_back(at);
      target = symbol->declared;
      sum += symbol->offset;
    } else {
      target = elementOf(target);
      if (kind != LSquare || scope.tokens[at + 2].kind != RSquare || !symbol ||
          symbol->kind != Symbol::Number || !target || !target->type->isSized())
        break;
      auto *index = dyn_cast_or_null<ConstantInt>(
          symbol->literal.as(Type::getInt64Ty(target->type->getContext())));
      if (!index) break;
      path.push_back(at + 1);
      sum += index->getZExtValue() * layout.getTypeAllocSize(target->type);
      at += 2;
    }
    if (arrived(sum, at)) return path;
  }
  return {};
}

Path pathFrom(const Scope &scope, int start, const Declared *target, int64_t offset) {
  return walk(scope, start, target, [&](uint64_t sum, int) { return sum == uint64_t(offset); });
}

// Finds a path split by a variable: after `p = &a->b;`, the offset of `p->c` is `b`'s plus `c`'s.
static Path throughVariable(const Scope &scope, int position, const Declared *target,
                            int64_t offset) {
  auto isField = [&](int at) {
    return scope.symbolAt(at) && scope.symbolAt(at)->kind == Symbol::Field;
  };
  if (!isField(position)) return {};
  Path last{position};
  while (scope.tokens[last.front()].kind == DotField && isField(last.front() - 1))
    last.insert(last.begin(), last.front() - 1);
  for (int field : last) offset -= scope.symbolAt(field)->offset;
  for (int start = last.front() - 1; offset && start > std::max(position - Earlier, 0); start--) {
    Path path = walk(scope, start, target, [&](uint64_t sum, int at) {
      while (scope.tokens[++at].kind == RParen) {
      }
      return sum == uint64_t(offset) && scope.tokens[at].kind == Semi;
    });
    if (path.empty()) continue;
    append_range(path, last);
    return path;
  }
  return {};
}

Path pathNear(const Scope &scope, int position, const Declared *target, int64_t offset) {
  Path best;
  int bestDistance = Nearby;
  for (int start = std::max(position - Nearby, 0); start < position + Nearby; start++) {
    Path path = pathFrom(scope, start, target, offset);
    if (path.empty() || std::abs(path.back() - position) >= bestDistance) continue;
    bestDistance = std::abs(path.back() - position);
    best = path;
  }
  Path joined = bestDistance > 1 ? throughVariable(scope, position, target, offset) : Path();
  return joined.empty() ? best : joined;
}

}  // namespace codegen_ll
