// Runs one body in a generated world, and traces what it does. No machine code runs, not even
// inline assembly, so a function has no way to reach files, the network or other processes.
#pragma once

#include "check/code.h"
#include "check/trace.h"

namespace codegen_ll::execution {

// What the two runs of a comparison share.
struct Trial {
  Trial(const llvm::Function &reference, const llvm::Function &candidate, unsigned inputs);

  Symbols symbols;
  World world;
  Coverage coverage;
  Code reference, candidate;
  // The module's functions that are run instead of stubbed, as the candidate may have inlined them.
  llvm::DenseMap<const Global *, std::unique_ptr<Code>> inlined;
};

class Interpreter {
 public:
  // The candidate's interpreter is given the reference's trace, and stops where it departs from it.
  Interpreter(Trial &trial, const Trace *expected);

  // Returns why the run stopped early; nothing if it ended in a return or a `noreturn` call. The
  // call numbered `lastCall` is treated as `noreturn`.
  std::optional<Stop> run(uint64_t fuel, unsigned lastCall);
  uint64_t fuelLeft() const { return fuel_.left; }

  Trace trace;
  std::string difference;  // after Stop::Differs

 private:
  // A call with its arguments, which are copies: a broken attribute makes one poison.
  struct Call {
    const Step &step;
    const llvm::CallInst &site;
    Scalar *result;
    llvm::SmallVector<Scalar, 8> lanes = {};
    llvm::SmallVector<uint32_t, 8> starts = {};
    uint64_t target = 0;

    size_t size() const { return starts.size(); }
    const Scalar &operator[](size_t argument) const { return lanes[starts[argument]]; }
    bool isPointer(size_t argument) const {
      return site.getArgOperand(argument)->getType()->isPointerTy();
    }
  };
  // What the candidate's own attributes say of a parameter, beyond what the reference's do.
  struct ParameterClaims {
    Origin origin = 0;
    bool noRead = false, noWrite = false, noCapture = false, noAlias = false;
  };

  bool isReference() const { return !expected_; }

  // interpreter.cpp
  void runToReturn();
  void enter(llvm::SmallVectorImpl<Scalar> &arguments, llvm::SmallVectorImpl<uint64_t> &exclusive);
  void invoke(const Code &code, llvm::MutableArrayRef<Scalar> arguments, Scalar *result);
  const Edge &branch(const Code &code, const Step &step, const Scalar *frame);
  void execute(const Step &step, Scalar *frame);
  void rearrange(const Step &step, Scalar *frame);
  void explore(const Step &step, const Scalar &left, const Scalar &right);
  Scalar element(const Step &step, const Scalar *frame);
  void requireNoPoison(const Scalar &value) const;
  uint64_t number(const Scalar &value) const;

  // interpreter_accesses.cpp
  void access(const Step &step, Scalar *frame);
  void tracedAccess(const Step &step, Scalar *frame);
  void transfer(const Call &call, bool mayOverlap);
  void fill(const Call &call);
  void volatileBlock(const Call &call);
  void noteAccess(const Scalar &pointer, uint64_t size, AccessType type, bool writes);
  void observe(const Scalar &value, const Lane &lane,
               llvm::Attribute::AttrKind extension = llvm::Attribute::None);
  size_t emit(Event event);

  // interpreter_calls.cpp
  void call(const Step &step, Scalar *frame);
  void dispatch(Call &call);
  bool intrinsic(const Call &call);
  bool laneWise(const Call &call, llvm::Intrinsic::ID id, llvm::StringRef name);
  void observeArguments(const Call &call, const Callee &callee, bool pure,
                        llvm::SmallVectorImpl<uint64_t> &pointers);
  void pureCall(const Call &call, const Callee &callee);
  void tracedCall(const Call &call, const Callee &callee);
  void giveResult(const Call &call, const Callee &callee, Source source);
  Scalar exclusivePointer(Source source, const Lane &lane, bool nonNull, uint64_t object);

  // interpreter_library.cpp
  bool library(const Call &call, llvm::LibFunc function, llvm::StringRef name);
  std::optional<Scalar> stringFunction(const Call &call, llvm::LibFunc function);
  Scalar compareText(const Call &call, uint64_t most, bool stopsAtZero);
  std::optional<std::string> formatted(const Call &call, size_t format);
  bool print(const Call &call, llvm::LibFunc function);
  Scalar allocate(const Call &call, uint64_t size);
  Scalar byteAt(const Scalar &pointer, uint64_t index);
  std::string textAt(const Scalar &pointer, uint64_t most = UINT64_MAX);
  void writeText(const Scalar &pointer, uint64_t offset, llvm::StringRef text);

  // interpreter_hints.cpp
  void readClaims();
  void keep(const Promise &promise, Scalar *lanes, const Shape &shape);
  const ParameterClaims *claimsOn(const Scalar &pointer) const;
  void checkAccessClaims(const Scalar &pointer, uint64_t size, bool writes);
  void checkNotCaptured(const Scalar &pointer) const;
  void checkCallClaims(const Call &call, const Callee &callee, const llvm::CallBase *reference);
  void checkTail(const Call &call, bool reachesEscaped);
  void checkReturnClaims(const Scalar *result, const Scalar *arguments) const;

  Trial &trial_;
  Symbols &symbols_;
  World &world_;
  const Trace *expected_;
  const Code &code_;
  Fuel fuel_;
  Memory memory_;
  // By function and call depth. Frames are kept between runs, as their constants do not change.
  llvm::DenseMap<std::pair<const Code *, unsigned>, std::vector<Scalar>> frames_;
  size_t slots_ = 0;  // in all the frames
  std::vector<Scalar> moved_;
  unsigned depth_ = 0, callsLeft_ = 0;
  uint32_t firstLocal_ = 0;  // of the running frame
  bool hasClaims_ = false;
  llvm::MemoryEffects claimedEffects_ = llvm::MemoryEffects::unknown();
  std::vector<ParameterClaims> parameterClaims_;
};

}  // namespace codegen_ll::execution
