//===- ScratchFolder.cpp - A folder for a tool's temporary files ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Target/ScratchFolder.h"

#include "spec/Target/Compiler.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <cstdlib>
#include <fcntl.h>
#include <unistd.h>

using namespace mlir::spec;

ScratchFolder::ScratchFolder() {
  // `createUniqueDirectory` would fill in each "%" of TMPDIR too.
  llvm::SmallString<128> parent;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, parent);
  path = (parent + "/spec-compile-XXXXXX").str();
  if (!mkdtemp(path.data()))
    status = llvm::errnoAsErrorCode();
  else if (llvm::is_contained(path, '%'))
    descriptor = open(path.c_str(), O_PATH);
}

ScratchFolder::~ScratchFolder() {
  if (descriptor >= 0)
    close(descriptor);
  if (!status)
    std::ignore = llvm::sys::fs::remove_directories(path);
}

std::string ScratchFolder::getPath(const llvm::Twine &name) const {
  std::string folder =
      descriptor < 0 ? path : "/proc/self/fd/" + std::to_string(descriptor);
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
