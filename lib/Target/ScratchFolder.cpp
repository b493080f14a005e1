//===- ScratchFolder.cpp - A folder for a tool's temporary files ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Target/ScratchFolder.h"

#include "spec/Target/Compiler.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <cstdlib>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

using namespace mlir::spec;
namespace fs = llvm::sys::fs;

/// The Python package names and locks its folders alike.
static constexpr llvm::StringLiteral kPrefix = ".spec-kernels-scratch-";

static int openFolder(const std::string &path) {
  return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

static void removeIfAbandoned(const std::string &path) {
  int folder = openFolder(path);
  if (folder < 0)
    return;
  // A younger folder's owner may be about to lock it, or be on another host.
  constexpr std::chrono::seconds kLeastAge(60);
  fs::file_status status;
  if (!fs::status(folder, status) && status.getUser() == geteuid() &&
      std::chrono::system_clock::now() - status.getLastModificationTime() >
          kLeastAge &&
      flock(folder, LOCK_EX | LOCK_NB) == 0)
    std::ignore = fs::remove_directories(path);
  close(folder);
}

ScratchFolder::ScratchFolder() {
  llvm::SmallString<128> parent;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, parent);
  std::error_code code;
  for (fs::directory_iterator entry(parent, code), end; !code && entry != end;
       entry.increment(code))
    if (llvm::sys::path::filename(entry->path()).starts_with(kPrefix))
      removeIfAbandoned(entry->path());

  // `createUniqueDirectory` would fill in each "%" of TMPDIR too.
  path = (parent + "/" + kPrefix + "XXXXXX").str();
  if (mkdtemp(path.data()))
    descriptor = openFolder(path);
  if (descriptor < 0)
    status = llvm::errnoAsErrorCode();
  else
    flock(descriptor, LOCK_EX);
}

ScratchFolder::~ScratchFolder() {
  if (status)
    return;
  std::ignore = fs::remove_directories(path);
  close(descriptor);
}

std::string ScratchFolder::getPath(const llvm::Twine &name) const {
  std::string folder = llvm::is_contained(path, '%')
                           ? "/proc/self/fd/" + std::to_string(descriptor)
                           : path;
  return (folder + "/" + name).str();
}

llvm::Error ScratchFolder::write(const llvm::Twine &name,
                                 llvm::StringRef bytes) const {
  if (status)
    return llvm::createStringError(
        "cannot create a temporary folder; check TMPDIR: " + status.message());
  return writeFile(getPath(name), bytes);
}

llvm::Expected<std::string> ScratchFolder::read(const llvm::Twine &name) const {
  auto buffer = llvm::MemoryBuffer::getFile(getPath(name));
  if (!buffer)
    return llvm::createFileError(getPath(name), buffer.getError());
  return (*buffer)->getBuffer().str();
}
