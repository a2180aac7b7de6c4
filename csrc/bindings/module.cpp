#include "bindings/bindings.h"
#include "bindings/pairs.h"

PYBIND11_MODULE(_native, module) {
  using namespace codegen_ll;
  UnitClass unit(module, "Unit");
  FunctionClass function(module, "Function");
  bindIR(module);
  bindFrontend(module, unit, function);
  bindMachine(module, function);
  bindCheck(module, unit, function);
  bindGraphs(module);
  bindPairs(module, function);
}
