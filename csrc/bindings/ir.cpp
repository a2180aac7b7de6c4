// Binds the lexers, and LLVM's verifier and code generator on text.
#include "ir/ir.h"

#include <llvm/Config/llvm-config.h>

#include "bindings/bindings.h"
#include "ir/lexers.h"

namespace codegen_ll {
namespace {

template <auto lex>
py::list lexemes(const std::string &text) {
  py::list found;
  for (const Lexeme &lexeme : lex(text))
    found.append(py::make_tuple(lexeme.kind, py::bytes(&text[lexeme.offset], lexeme.length)));
  return found;
}

}  // namespace

void bindIR(py::module_ &module) {
  module.attr("LLVM_VERSION") = LLVM_VERSION_STRING;
  module.def("lex_ir", lexemes<lexIR>);
  module.def("lex_c", lexemes<lexC>);
  module.def("count_ir_tokens", [](const std::string &text) { return lexIR(text).size(); });
  module.def("verify_ir", [](const std::string &text) { return lenient(verifyText(text)); });
  module.def("compile_ir", [](const std::string &text) { return lenient(compileText(text)); });
}

}  // namespace codegen_ll
