// The names of the numbers that the model reads. Data sets and models store them, and are matched
// to this extension by name. So a column may be added, but the values of an existing one must keep
// their meaning.
#pragma once

#include <clang/Basic/TokenKinds.h>

#include "machine/machine.h"

namespace codegen_ll {

template <class Record>
struct Column {
  const char *name;
  unsigned size;  // the number of distinct values
  uint16_t (*read)(const Record &);
  bool isCount = false;  // a count may reach `size` and beyond, and then reads as `size - 1`
};

#define FIELD(field) [](const auto &record) -> uint16_t { return record.field; }

// A model has one embedding for each value of `detail` that it has met. These three repeat its
// parts, so that a field or a builtin with a new combination of them is still understood.
// `Declarations::fieldFeatures` lays out a field's.
inline uint16_t fieldDetail(const Token &token) {
  return token.kind >= ArrowField && token.kind <= ZeroField ? token.detail : 0;
}
inline uint16_t bitFieldFacts(const Token &token) { return fieldDetail(token) >> 3 & 63; }
inline uint16_t otherFieldFacts(const Token &token) {
  return (fieldDetail(token) & 7) | fieldDetail(token) >> 9 << 3;
}
// Bits for `noreturn`, a builtin, `const` and `pure`.
inline uint16_t calleeFacts(const Token &token) {
  using namespace CalleeDetail;
  uint16_t detail = token.kind == FunctionUse ? token.detail : 0;
  return (detail & NoReturn) | (detail % Const >= FirstBuiltin) << 1 | detail / Const << 2;
}

// A function's fingerprint covers the first six, so new columns go after them.
inline constexpr Column<Token> TokenSchema[] = {
    {"kind", 640, FIELD(kind)},
    {"type", 256, FIELD(type[0])},
    {"inner_type", 256, FIELD(type[1])},
    {"innermost_type", 256, FIELD(type[2])},
    {"detail", 1 << 16, FIELD(detail)},
    {"identity", 33, FIELD(identity)},
    {"first_register", 16, FIELD(passing.firstRegister)},
    {"second_register", 16, FIELD(passing.secondRegister)},
    {"passing_shape", 32, FIELD(passing.shape)},
    {"folds", 2, FIELD(folds)},
    {"named_before", 2, FIELD(namedBefore)},
    {"named_again", 2, FIELD(namedAgain)},
    {"address_taken", 2, FIELD(addressTaken)},
    {"always_returned", 2, FIELD(alwaysReturned)},
    {"referent", 33, FIELD(referent)},
    {"record", 9, FIELD(record)},
    {"repeats", 4, FIELD(repeats)},
    {"order", 6, FIELD(order)},
    {"magnitude", 88, FIELD(magnitude)},
    {"sizes", 16, FIELD(sizes)},
    {"promises", 32, FIELD(promises)},
    {"atomic_operation", 32, FIELD(atomicOperation)},
    {"alignment", 8, FIELD(alignment)},
    {"inner_alignment", 8, FIELD(innerAlignment)},
    {"list_facts", 8, FIELD(listFacts)},
    {"bit_field", 64, bitFieldFacts},
    {"field_facts", 64, otherFieldFacts},
    {"callee_facts", 16, calleeFacts},
};
static_assert(FirstClangKind + unsigned(clang::tok::NUM_TOKENS) <= TokenSchema[0].size);

inline constexpr Column<MachineState> StateSchema[] = {
    {"top", 64, FIELD(top)},
    {"top_pointee", 24, FIELD(topPointee)},
    {"second", 64, FIELD(second)},
    {"awaited_argument", 40, FIELD(awaitedArgument)},
    {"newest_label", 48, FIELD(newestLabel)},
    {"second_label", 48, FIELD(secondLabel)},
    {"block_ended", 2, FIELD(blockEnded)},
    {"stack_depth", 12, FIELD(stackDepth), true},
    {"open_labels", 8, FIELD(openLabels), true},
    {"open_exits", 32, FIELD(openExits)},
    {"phi_edges", 16, FIELD(phiEdges)},
    {"value_facts", 32, FIELD(valueFacts)},
    {"top_origin", Origin::Count, FIELD(topOrigin)},
    {"second_origin", Origin::Count, FIELD(secondOrigin)},
    {"top_access", 16, FIELD(topAccess)},
    {"label_braces", 6, FIELD(labelBraces)},
    {"label_facts", 4, FIELD(labelFacts)},
    {"rewrite_facts", 12, FIELD(rewriteFacts)},
    {"cleanup_facts", 5, FIELD(cleanupFacts)},
};
static_assert(std::size(LabelKinds) < StateSchema[4].size);

#undef FIELD

// The kinds of token that the model's inputs and its search single out.
inline constexpr std::pair<const char *, unsigned> NamedTokenKinds[] = {
    {"(", LParen},  {"[", LSquare},
    {"{", LBrace},  {")", RParen},
    {"]", RSquare}, {"}", RBrace},
    {";", Semi},    {"continue", FirstClangKind + unsigned(clang::tok::kw_continue)},
};

}  // namespace codegen_ll
