// Binds Clang's driver. Arguments cross as `bytes`, since they need not be UTF-8.
#include "bindings/driver.h"

#include <pybind11/stl.h>

#include "frontend/driver.h"

namespace codegen_ll {
namespace py = pybind11;
namespace {

py::list asBytes(const Words &words) {
  py::list list;
  for (const std::string &word : words) list.append(py::bytes(word));
  return list;
}

}  // namespace

void bindDriver(py::module_ &module) {
  module.def("parse_flags", [](const Words &arguments, bool forFrontEnd) {
    py::list flags;
    for (const Flag &flag : parseFlags(arguments, forFrontEnd))
      flags.append(py::make_tuple(flag.name, asBytes(flag.values), flag.groups, asBytes(flag.words),
                                  py::bytes(flag.written), flag.isForLinker));
    return flags;
  });
  module.def("expand_response_files", [](const Words &arguments, const std::string &directory) {
    return asBytes(expandResponseFiles(arguments, directory));
  });
  module.def("run_driver", [](const std::string &clang, const Words &arguments,
                              const py::function &approve, const py::function &execute) {
    return runDriver(
        clang, arguments,
        [&](const Words &command, const Words &outputs) {
          approve(asBytes(command), asBytes(outputs));
        },
        [&](const Words &command) { return execute(asBytes(command)).cast<int>(); });
  });
}

}  // namespace codegen_ll
