#include "frontend/driver.h"

#include <clang/Basic/Diagnostic.h>
#include <clang/Driver/Compilation.h>
#include <clang/Driver/Driver.h>
#include <clang/Driver/Options.h>
#include <clang/Frontend/CompilerInvocation.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm/Option/ArgList.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/TargetParser/Host.h>

#include "frontend/frontend.h"

namespace codegen_ll {
using namespace clang;
namespace {

llvm::SmallVector<const char *> pointersTo(const Words &words) {
  return llvm::to_vector(
      llvm::map_range(words, [](const std::string &word) { return word.c_str(); }));
}

Words wordsOf(llvm::ArrayRef<const char *> pointers) { return {pointers.begin(), pointers.end()}; }

Flag flagOf(const llvm::opt::Arg &argument, const llvm::opt::ArgList &all) {
  const llvm::opt::Option &option = argument.getOption();
  Words groups;
  for (llvm::opt::Option group = option.getGroup(); group.isValid(); group = group.getGroup())
    groups.emplace_back(group.getName());
  llvm::opt::ArgStringList rendered;
  argument.render(all, rendered);
  return {option.getPrefixedName().str(),
          wordsOf(argument.getValues()),
          groups,
          wordsOf(rendered),
          argument.getAsString(all),
          option.hasFlag(driver::options::LinkerInput) ||
              option.hasFlag(driver::options::LinkOption) ||
              option.matches(driver::options::OPT_Link_Group)};
}

}  // namespace

std::vector<Flag> parseFlags(const Words &arguments, bool forFrontEnd) {
  llvm::SmallVector<const char *> pointers = pointersTo(arguments);
  unsigned missingAt, missing;
  llvm::opt::InputArgList parsed = driver::getDriverOptTable().ParseArgs(
      pointers, missingAt, missing,
      llvm::opt::Visibility(forFrontEnd ? unsigned(driver::options::CC1Option)
                                        : unsigned(driver::options::ClangOption)));
  if (missing) throw CompileError("the flag " + arguments[missingAt] + " lacks its value");
  std::vector<Flag> flags;
  for (const llvm::opt::Arg *argument : parsed) flags.push_back(flagOf(*argument, parsed));
  return flags;
}

Words expandResponseFiles(const Words &arguments, const std::string &directory) {
  llvm::SmallVector<const char *> pointers = pointersTo(arguments);
  llvm::BumpPtrAllocator memory;
  llvm::cl::ExpansionContext expansion(memory, llvm::cl::TokenizeGNUCommandLine);
  if (llvm::Error error = expansion.setCurrentDir(directory).expandResponseFiles(pointers))
    throw CompileError(toString(std::move(error)));
  return wordsOf(pointers);
}

int runDriver(const std::string &clang, const Words &arguments,
              const std::function<void(const Words &, const Words &)> &approve,
              const std::function<int(const Words &)> &execute) {
  llvm::SmallVector<const char *> pointers = pointersTo(arguments);
  pointers.insert(pointers.begin(), clang.c_str());
  IntrusiveRefCntPtr<DiagnosticOptions> options = CreateAndPopulateDiagOpts(pointers);
  TextDiagnosticPrinter printer(llvm::errs(), options.get());
  printer.setPrefix("clang");
  DiagnosticsEngine diagnostics(new DiagnosticIDs, options, &printer, false);
  ProcessWarningOptions(diagnostics, *options, false);

  // LLVM is built without exceptions, so none may pass through the driver's frames.
  std::exception_ptr thrown;
  auto executeSafely = [&](llvm::SmallVectorImpl<const char *> &command) {
    try {
      if (!thrown) return execute(wordsOf(command));
    } catch (...) {
      thrown = std::current_exception();
    }
    return 1;
  };
  driver::Driver driver(clang, llvm::sys::getDefaultTargetTriple(), diagnostics);
  driver.CC1Main = executeSafely;
  std::unique_ptr<driver::Compilation> compilation(driver.BuildCompilation(pointers));
  llvm::outs().flush();  // --version and its like have been answered by now
  if (!compilation || compilation->containsError()) return 1;

  for (driver::Command &command : compilation->getJobs()) {
    // Where there are several jobs, the driver would start `clang -cc1` and bypass CC1Main.
    command.InProcess = command.getExecutable() == clang;
    Words words = wordsOf(command.getArguments());
    words.insert(words.begin(), command.getExecutable());
    approve(words, command.getOutputFilenames());
  }
  llvm::SmallVector<std::pair<int, const driver::Command *>> failed;
  int status = driver.ExecuteCompilation(*compilation, failed);
  if (thrown) std::rethrow_exception(thrown);
  return failed.empty() ? status : std::max(failed.front().first, 1);
}

}  // namespace codegen_ll
