// Binds the reading of whole modules for the embedding model.
#include "bindings/bindings.h"
#include "graphs/modules.h"

namespace codegen_ll {
namespace {

py::list listed(const std::vector<Graph> &graphs) {
  py::list all;
  for (const Graph &graph : graphs)
    all.append(py::make_tuple(lenient(graph.name), lenient(graph.file), graph.line,
                              py::bytes(graph.instructions), graph.blockSizes, graph.jumps,
                              graph.digest));
  return all;
}

}  // namespace

void bindGraphs(py::module_ &module) {
  module.def("text_of_source", [](const Input &input) { return lenient(textOfSource(input)); });
  module.def("precompile", precompile, py::call_guard<py::gil_scoped_release>());
  module.def("graphs_of_source",
             [](const Input &input, bool raw) { return listed(graphsOfSource(input, raw)); });
  module.def("graphs_of_ir", [](const std::string &path, const std::string &contents, bool raw) {
    return listed(graphsOfIR(path, contents, raw));
  });
}

}  // namespace codegen_ll
