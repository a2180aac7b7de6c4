#include "check/behaviour.h"

#include <llvm/Support/FormatVariadic.h>

#include "check/account.h"
#include "check/interpreter.h"

namespace codegen_ll {
using namespace llvm;
using namespace execution;
namespace {

// In units of fuel. The candidate gets more, so that it is not failed for being slower.
constexpr uint64_t MostFuel = 50000, LeastFuel = 1000, CandidateAllowance = 8, FuelPerInput = 5000;
// Most inputs end at an early call, so that long loops cost little.
constexpr unsigned FewCalls = 40, ManyCalls = 2000, OneWithManyIn = 8;
constexpr unsigned FewestPerBranch = 10;

// The callers were compiled for the reference's signature.
const char *differenceInSignature(const Function &reference, const Function &candidate) {
  if (reference.getFunctionType() != candidate.getFunctionType()) return "its type differs";
  // An optimiser may choose the convention of a static function.
  if (reference.getCallingConv() != candidate.getCallingConv() && !reference.hasLocalLinkage())
    return "its calling convention differs";
  for (Attribute::AttrKind kind : {Attribute::SExt, Attribute::ZExt}) {
    if (reference.hasRetAttribute(kind) && !candidate.hasRetAttribute(kind))
      return "its result lacks its signext or zeroext";
    for (unsigned index = 0; index < reference.arg_size(); index++)
      if (candidate.hasParamAttribute(index, kind) && !reference.hasParamAttribute(index, kind))
        return "a parameter has a signext or zeroext that callers do not keep";
  }
  for (auto [wanted, got] : zip(reference.args(), candidate.args()))
    if (wanted.hasByValAttr() != got.hasByValAttr() ||
        wanted.hasStructRetAttr() != got.hasStructRetAttr())
      return "a parameter differs in byval or sret";
  return nullptr;
}

std::string untakenBranch(const Trial &trial) {
  for (const Edge &edge : trial.candidate.edges) {
    if (trial.coverage.hits(edge.goal) >= FewestPerBranch ||
        isa<UnreachableInst>(edge.to->getFirstNonPHI()))
      continue;
    std::string text;
    raw_string_ostream stream(text);
    edge.from->printAsOperand(stream << "too few inputs take the candidate's branch from ", false);
    edge.to->printAsOperand(stream << " to ", false);
    return text;
  }
  return "";
}

Behaviour compare(Trial &trial, unsigned inputs) {
  Interpreter reference(trial, nullptr), candidate(trial, &reference.trace);
  Behaviour behaviour;
  // A run that uses all its fuel costs as much as hundreds that end. So once some have ended, most
  // runs get only a few times what the longest of those took.
  uint64_t spent = 0, candidateSpent = 0, longest = 0;
  const char *lastReason = "is not run";
  for (unsigned number = 0, overruns = 0;
       number < inputs && spent < FuelPerInput * inputs + MostFuel; number++) {
    trial.world.reset(trial.coverage.next());
    bool isLong = trial.world.input().seed / 3 % OneWithManyIn == 0;
    uint64_t fuel = !behaviour.compared || (isLong && overruns < inputs / 50)
                        ? MostFuel
                        : std::min(LeastFuel + 2 * longest, MostFuel);
    unsigned lastCall = isLong ? ManyCalls : FewCalls;
    std::optional<Stop> stop = reference.run(fuel, lastCall);
    spent += fuel - reference.fuelLeft();
    if (stop) {
      lastReason = stop->reason;
      overruns += stop->kind == Stop::TooLong && fuel == MostFuel;
      trial.coverage.undefined(stop->culprit);
      continue;
    }
    longest = std::max(longest - longest / 16, fuel - reference.fuelLeft());
    stop = candidate.run(CandidateAllowance * MostFuel, lastCall);
    if (stop && stop->kind == Stop::Unsupported)
      return {0, std::string("the candidate ") + stop->reason};
    candidateSpent += CandidateAllowance * MostFuel - candidate.fuelLeft();
    if (!stop && candidateSpent > CandidateAllowance * (spent + MostFuel) + FuelPerInput * inputs)
      return {0, "the candidate takes far longer than the reference"};
    behaviour.compared++;
    trial.coverage.compared();
    if (!stop) continue;
    behaviour.difference = formatv(
        "on input ({0}), {1}",
        Account(trial.symbols, trial.world, reference.trace).input(trial.reference.function),
        stop->kind == Stop::Differs ? candidate.difference
                                    : std::string("the candidate ") + stop->reason);
    break;
  }
  if (!behaviour.compared)
    behaviour.difference = std::string("no input could be compared: the reference ") + lastReason;
  return behaviour;
}

}  // namespace

Behaviour compareBehaviour(const Function &reference, const Function &candidate, unsigned inputs,
                           bool thorough) {
  if (const char *difference = differenceInSignature(reference, candidate)) return {1, difference};
  // A table of labels is global data, and does not point at the candidate's blocks.
  if (any_of(reference, [](const BasicBlock &block) { return block.hasAddressTaken(); }))
    return {0, "the reference takes the address of a label"};
  try {
    Trial trial(reference, candidate, inputs);
    Behaviour behaviour = compare(trial, inputs);
    if (thorough && behaviour.compared && behaviour.difference.empty())
      behaviour.difference = untakenBranch(trial);
    return behaviour;
  } catch (Stop) {
    return {0, "the interpreter cannot represent the signature"};
  }
}

}  // namespace codegen_ll
