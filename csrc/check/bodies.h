// Builds candidate bodies, compares them with Clang's, and puts the chosen ones into the module.
#pragma once

#include <variant>

#include "check/behaviour.h"
#include "check/foreign.h"
#include "frontend/unit.h"
#include "ir/render.h"
#include "machine/ops.h"

namespace codegen_ll {

using Program = std::vector<Word>;

// Text holds the definition of a function called `DraftName`, and any constants that are its own.
constexpr const char *DraftName = "#draft";
using Body = std::variant<Program, std::string, std::shared_ptr<ForeignModule>>;

struct Verdict {
  std::string text;     // empty if the body makes no function
  std::string problem;  // empty if the function passes LLVM's verifier
};

// A candidate beside Clang's body. This is the project's one definition of "exact".
struct Comparison : Verdict {  // `text` is in the common rendering
  bool exact = false;
  // Why the candidate is not exact although its text is the reference's; else empty.
  std::string objection;
};

std::string referenceText(Unit &unit, size_t function, Rendering rendering);
Verdict buildAndVerify(const Unit &unit, size_t function, const Body &body, Rendering rendering);
Comparison compare(Unit &unit, size_t function, const Body &body);
// Runs the body, which must pass the verifier, beside Clang's unoptimised one.
Behaviour tryOut(Unit &unit, size_t function, const Body &body, unsigned inputs, bool thorough);

// These three delete Clang's body of the function. In a job of `cc`, an `exact` body gets its
// annotations, and any other only the line of the function's header.
void install(Unit &unit, size_t function, const Body &body, bool exact);
// Installs a body that was written for the same function in `other`, a unit of another level. An
// `exact` one gets the lines of the reference there. Throws InvalidProgram unless the body makes
// the same IR in both units.
void installFrom(Unit &unit, size_t function, Unit &other, size_t counterpart, const Body &body,
                 bool exact);
void leaveDeclared(Unit &unit, size_t function);
// Keeps Clang's body, and says so in the IR. Unless `optimised`, it is the front end's, and the
// reference must not have been made.
void markAsClangs(Unit &unit, size_t function, bool optimised);
// Says in the IR which level the function's body is at, as in "-Ossa".
void markLevel(Unit &unit, size_t function, llvm::StringRef level);

// Marks the bodies that Clang generated without C, drops the declarations and private data that
// nothing uses, and prints the module.
std::string finish(Unit &unit);

}  // namespace codegen_ll
