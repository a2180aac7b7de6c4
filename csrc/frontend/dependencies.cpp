#include "frontend/dependencies.h"

#include <clang/Frontend/CompilerInstance.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <atomic>
#include <mutex>

namespace codegen_ll {
using namespace llvm;
namespace {

std::atomic<bool> recording;
std::mutex lock;
StringSet<> seen;
std::vector<std::string> unreported;

struct RecordingFileSystem : vfs::ProxyFileSystem {
  RecordingFileSystem() : ProxyFileSystem(vfs::getRealFileSystem()) {}

  ErrorOr<vfs::Status> status(const Twine &path) override {
    record(path);
    return ProxyFileSystem::status(path);
  }

  ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const Twine &path) override {
    record(path);
    return ProxyFileSystem::openFileForRead(path);
  }

  void record(const Twine &path) {
    SmallString<256> absolute;
    path.toVector(absolute);
    makeAbsolute(absolute);
    std::lock_guard locked(lock);
    if (seen.insert(absolute).second) unreported.emplace_back(absolute);
  }
};

}  // namespace

void recordDependencies() { recording = true; }

std::vector<std::string> takeDependencies() {
  std::lock_guard locked(lock);
  return std::exchange(unreported, {});
}

void attachDependencyRecorder(clang::CompilerInstance &clang) {
  if (recording)
    clang.createFileManager(clang::createVFSFromCompilerInvocation(
        clang.getInvocation(), clang.getDiagnostics(), makeIntrusiveRefCnt<RecordingFileSystem>()));
}

}  // namespace codegen_ll
