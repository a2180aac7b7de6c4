// Sorts LLVM's attributes into three kinds. A promise (`noreturn`, `nonnull`) may be dropped, but
// makes the program undefined if it is false. A preference (`cold`) cannot change behaviour. Every
// other attribute is binding: the ABI's, or one such as "trap-func-name".
#pragma once

#include <llvm/IR/InstrTypes.h>

#include <string>
#include <vector>

namespace codegen_ll {

bool isPromise(llvm::Attribute attribute);
// Whether the attributes in `known` make `claimed` true.
bool implies(llvm::AttributeSet known, llvm::Attribute claimed);

// The binding attributes of the result and the parameters.
llvm::AttributeList bindingAttributes(const llvm::Function &function);
// The same for a call, and those of the call itself that its callee does not already have.
llvm::AttributeList bindingAttributes(const llvm::CallBase &call);
// The attributes of a function itself that bind its callers, such as `returns_twice`; and,
// `withBody`, those that bind its body, such as `naked`.
llvm::AttributeSet bindingFunctionAttributes(const llvm::Function &function, bool withBody);

// Binding attributes that the compiler's flags give to calls, whatever the source says. The model
// cannot see flags, so they are added to the calls that it writes.
struct CallDefaults {
  std::string trapFunction;              // -ftrap-function
  bool noBuiltins = false;               // -fno-builtin, -ffreestanding
  std::vector<std::string> notBuiltins;  // -fno-builtin-NAME

  void addTo(llvm::Function &caller) const;
};

}  // namespace codegen_ll
