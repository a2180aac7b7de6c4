#include "frontend/frontend.h"

#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Frontend/Utils.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <mutex>

#include "frontend/dependencies.h"
#include "frontend/input_limits.h"

namespace codegen_ll {
using namespace clang;
namespace {

std::shared_ptr<CompilerInvocation> parse(const Input &input, DiagnosticsEngine &diagnostics) {
  std::vector<const char *> arguments;
  for (const std::string &flag : input.flags) arguments.push_back(flag.c_str());
  auto invocation = std::make_shared<CompilerInvocation>();
  if (input.isJob()) {
    CompilerInvocation::CreateFromArgs(*invocation, ArrayRef(arguments).drop_front(), diagnostics);
  } else {
    // The program's name only tells the driver where to look for GCC's headers. Warnings are off
    // because Clang 19 makes errors of some that old C relies on, such as implicit declarations.
    arguments.insert(arguments.begin(),
                     {"/usr/bin/clang", "--target=x86_64-pc-linux-gnu", "--no-default-config",
                      "-Wno-everything", "-fno-color-diagnostics"});
    arguments.push_back("-");
    CreateInvocationOptions options;
    options.Diags = &diagnostics;
    invocation = createInvocation(arguments, options);
  }
  return diagnostics.hasErrorOccurred() ? nullptr : invocation;
}

// Whatever the flags say, a run in this process prints nothing and writes no side files. For a job
// of `cc`, the real Clang does both.
void silence(CompilerInvocation &invocation) {
  invocation.getDependencyOutputOpts() = {};
  invocation.getHeaderSearchOpts().Verbose = false;
  DiagnosticOptions &diagnostics = invocation.getDiagnosticOpts();
  diagnostics.DiagnosticLogFile.clear();
  diagnostics.DiagnosticSerializationFile.clear();
  invocation.getFrontendOpts().StatsFile.clear();
}

// Running the driver takes as long as compiling a small file, and most files share their flags.
std::shared_ptr<CompilerInvocation> parseCached(const Input &input,
                                                DiagnosticsEngine &diagnostics) {
  constexpr size_t MostKept = 16;
  static std::mutex lock;
  static std::map<std::vector<std::string>, std::shared_ptr<CompilerInvocation>> kept;
  std::lock_guard locked(lock);
  if (kept.size() > MostKept) kept.clear();
  auto &known = kept[input.flags];
  if (!known) known = parse(input, diagnostics);
  return known ? std::make_shared<CompilerInvocation>(*known) : nullptr;
}

std::shared_ptr<CompilerInvocation> invocationFor(const Input &input,
                                                  DiagnosticsEngine &diagnostics) {
  std::shared_ptr<CompilerInvocation> invocation = parseCached(input, diagnostics);
  if (!invocation) return nullptr;
  silence(*invocation);
  FrontendOptions &frontend = invocation->getFrontendOpts();
  frontend.DisableFree = invocation->getCodeGenOpts().DisableFree = false;
  // Clang reads a job's file itself, which keeps its name and its time stamp.
  if (frontend.Inputs[0].getFile() == "-") {
    frontend.Inputs = {FrontendInputFile(input.path, frontend.Inputs[0].getKind())};
    invocation->getPreprocessorOpts().addRemappedFile(
        input.path, llvm::MemoryBuffer::getMemBufferCopy(input.text, input.path).release());
  }
  if (input.located)
    invocation->getCodeGenOpts().setDebugInfo(llvm::codegenoptions::LocTrackingOnly);
  return invocation;
}

// Clang recurses as deep as the source nests. A new thread would give it a large stack too, but on
// a busy machine each file would then wait twice for a core.
void onLargeStack(llvm::function_ref<void()> work) {
  auto unmap = [](void *memory) { munmap(memory, CompilerStack); };
  thread_local std::unique_ptr<void, decltype(unmap)> stack(
      mmap(nullptr, CompilerStack, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0));
  if (stack.get() == MAP_FAILED) throw std::bad_alloc();
  thread_local llvm::function_ref<void()> pending;
  pending = work;
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = stack.get(), .ss_size = CompilerStack};
  callee.uc_link = &caller;
  makecontext(&callee, [] { pending(); }, 0);
  swapcontext(&caller, &callee);
}

}  // namespace

void runClang(const Input &input, FrontendAction &action, const std::string &output) {
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  llvm::IntrusiveRefCntPtr<DiagnosticOptions> options(new DiagnosticOptions);
  TextDiagnosticPrinter printer(stream, options.get());
  auto invocation =
      invocationFor(input, *CompilerInstance::createDiagnostics(options.get(), &printer, false));
  if (!invocation) throw CompileError(messages);
  invocation->getFrontendOpts().OutputFile = output;
  CompilerInstance clang;
  clang.setInvocation(invocation);
  clang.createDiagnostics(&printer, false);
  attachDependencyRecorder(clang);
  clang.setVerboseOutputStream(llvm::nulls());
  bool succeeded = false;
  onLargeStack([&] { succeeded = clang.ExecuteAction(action); });
  if (!succeeded) throw CompileError(messages);
}

}  // namespace codegen_ll
