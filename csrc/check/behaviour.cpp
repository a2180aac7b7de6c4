#include "check/behaviour.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>

#include <set>

#include "check/interpreter.h"

namespace codegen_ll {
using namespace llvm;
namespace {

// Each input that runs to the limit of steps costs as much as hundreds that end.
constexpr unsigned InputsPerOverrun = 8;

std::vector<int64_t> constantsOf(const Function &function) {
  SetVector<int64_t, std::vector<int64_t>, std::set<int64_t>> found;
  for (const Instruction &instruction : instructions(function))
    if (isa<CmpInst, SwitchInst, BinaryOperator>(instruction))
      for (const Value *operand : instruction.operands())
        if (auto *number = dyn_cast<ConstantInt>(operand))
          found.insert(number->getValue().sextOrTrunc(64).getSExtValue());
  return found.takeVector();
}

bool agree(ArrayRef<Cell> expected, ArrayRef<Cell> given) {
  return std::equal(
      expected.begin(), expected.end(), given.begin(), given.end(),
      [](Cell wanted, Cell got) { return wanted == got || wanted < 0 || got == Anything; });
}

const char *differenceOf(Interpreter &expected, Interpreter &given) {
  if (!agree(expected.trace, given.trace)) return "its calls or its result differ";
  for (const Interpreter *run : {&expected, &given})
    for (uint64_t address : run->memory.writtenWords())
      if (!agree(expected.memory.finalWord(address), given.memory.finalWord(address)))
        return "it leaves other memory";
  return nullptr;
}

}  // namespace

Behaviour compareBehaviour(const Function &reference, const Function &candidate, unsigned inputs) {
  if (reference.getFunctionType() != candidate.getFunctionType())
    return {1, "its signature differs"};
  std::vector<int64_t> constants = constantsOf(reference);
  Behaviour behaviour;
  for (unsigned seed = 0, overruns = 0; seed < inputs && overruns <= inputs / InputsPerOverrun;
       seed++) {
    World world(seed, constants);
    Interpreter expected(reference, reference.getName(), world, true),
        given(candidate, reference.getName(), world, false);
    try {
      expected.run();
    } catch (Stop stop) {
      overruns += stop.kind == Stop::TooLong;
      continue;
    }
    const char *difference;
    try {
      given.run();
      difference = differenceOf(expected, given);
    } catch (Stop stop) {
      if (stop.kind == Stop::Unsupported) return {};
      difference = stop.kind == Stop::TooLong ? "it does not end" : "it does what is undefined";
    }
    behaviour.compared++;
    if (difference)
      return {behaviour.compared, "on input " + std::to_string(seed) + ", " + difference};
  }
  return behaviour;
}

}  // namespace codegen_ll
