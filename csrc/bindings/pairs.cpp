// Binds what tells functions apart, and what makes one stand alone.
#include "bindings/pairs.h"

namespace codegen_ll {
namespace {

// What the function's declarations say and its tokens do not: the values of constants such as
// `sizeof` and enumerators, the offsets of fields, and the sizes of variables.
py::bytes declaredValues(const UnitFunction &self) {
  const llvm::DataLayout &layout = self.unit->module->getDataLayout();
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (const Symbol &symbol : self.scope().symbols) {
    if (symbol.kind == Symbol::Number)
      symbol.literal.number->printAsOperand(stream << ' ', false);
    else if (symbol.kind == Symbol::Field)
      stream << " ." << symbol.offset << ':' << symbol.bits.offset << ':' << symbol.bits.width;
    else if (symbol.isVariable() && symbol.declared->type->isSized())
      stream << " #" << layout.getTypeAllocSize(symbol.declared->type);
  }
  return text;
}

}  // namespace

void bindPairs(py::module_ &, FunctionClass &function) {
  function.def("declared_values", declaredValues);
}

}  // namespace codegen_ll
