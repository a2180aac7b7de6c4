// Binds what tells functions apart, and what makes one stand alone.
#include "bindings/pairs.h"

#include "frontend/slice.h"
#include "frontend/syntax.h"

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

// Leaves out of the unit's module what a model should not have to write: the names of values, as
// Clang does by default, and the notes on how the module was made.
void stripForPair(const UnitFunction &self) {
  llvm::Function &body = *self.unit->reference(self.index).body;
  for (llvm::Argument &argument : body.args()) argument.setName("");
  for (llvm::BasicBlock &block : body) {
    if (!block.hasAddressTaken()) block.setName("");
    for (llvm::Instruction &instruction : block) instruction.setName("");
  }
  llvm::Module &module = *self.unit->module;
  for (llvm::NamedMDNode &note : llvm::make_early_inc_range(module.named_metadata()))
    note.eraseFromParent();
  if (auto *used = module.getNamedGlobal("llvm.compiler.used")) used->eraseFromParent();
}

py::list syntax(const Input &input) {
  py::list nodes;
  for (const SyntaxNode &node : syntaxOf(input))
    nodes.append(py::make_tuple(node.kind, node.parent, node.begin, node.end, lenient(node.name),
                                lenient(node.type), node.category, node.role, node.isAssignable));
  return nodes;
}

}  // namespace

void bindPairs(py::module_ &module, FunctionClass &function) {
  function.def("declared_values", declaredValues).def("strip_for_pair", stripForPair);
  module.def("syntax_of", syntax);
  py::enum_<Detail>(module, "Detail")
      .value("DECLARATIONS", Detail::Declarations)
      .value("CONSTANTS", Detail::Constants)
      .value("PRAGMAS", Detail::Pragmas)
      .value("EVERYTHING", Detail::Everything);
  py::class_<Outline>(module, "Outline")
      .def(py::init(&outlineOf))
      .def("slice", [](const Outline &self, const std::string &name, Detail detail) {
        return py::bytes(slice(self, name, detail));
      });
}

}  // namespace codegen_ll
