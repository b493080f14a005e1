//===- Toolchain.cpp - The assembler and the linker -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Toolchain.h"

#include "lld/Common/Driver.h"
#include "spec/Target/Compiler.h"
#include "spec/Target/ScratchFolder.h"
#include "spec/library_format.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Signals.h"

#include <fcntl.h>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

using namespace mlir;
using llvm::Error;
using llvm::Expected;

/// A stream that is left with an error would end the process.
static std::error_code writeAndFlush(llvm::raw_fd_ostream &os,
                                     StringRef bytes) {
  os << bytes;
  os.flush();
  std::error_code code = os.error();
  os.clear_error();
  return code;
}

static std::error_code writeInPlace(StringRef path, StringRef bytes,
                                    llvm::sys::fs::CreationDisposition how) {
  std::error_code code;
  llvm::raw_fd_ostream os(path, code, how);
  return code ? code : writeAndFlush(os, bytes);
}

/// Names the file only once it is whole, so that a kill leaves nothing. Returns
/// nothing if the file system cannot do that.
static std::optional<std::error_code> writeThenName(const std::string &path,
                                                    StringRef bytes) {
  std::string folder = llvm::sys::path::parent_path(path).str();
  int file = open(folder.empty() ? "." : folder.c_str(),
                  O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (file < 0)
    return std::nullopt;
  llvm::raw_fd_ostream os(file, /*shouldClose=*/true);
  std::string unnamed = "/proc/self/fd/" + std::to_string(file);
  std::error_code code = writeAndFlush(os, bytes);
  if (!code && linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, path.c_str(),
                      AT_SYMLINK_FOLLOW) != 0)
    return std::nullopt;
  return code;
}

/// `llvm::writeToOutput` would rename the file even if the disk had filled, and
/// `TempFile` would fill in each "%" of the path.
static std::error_code replaceFile(StringRef path, StringRef bytes) {
  namespace fs = llvm::sys::fs;
  SmallString<128> target, suffix;
  if (fs::real_path(path, target))
    target = path;
  fs::createUniquePath(".%%%%%%%%%%%%.tmp", suffix, /*MakeAbsolute=*/false);
  std::string temporary = (target + suffix).str();
  llvm::sys::RemoveFileOnSignal(temporary);
  std::optional<std::error_code> written = writeThenName(temporary, bytes);
  std::error_code code =
      written ? *written : writeInPlace(temporary, bytes, fs::CD_CreateNew);
  if (!code)
    code = fs::rename(temporary, target);
  if (code)
    std::ignore = fs::remove(temporary);
  llvm::sys::DontRemoveFileOnSignal(temporary);
  return code;
}

bool spec::isStream(StringRef path) {
  bool isOther = false;
  return path != "-" && !llvm::sys::fs::is_other(path, isOther) && isOther;
}

Error spec::writeFile(StringRef path, StringRef bytes) {
  // A rename would put a file in the place of a pipe or a device.
  std::error_code code =
      path == "-" || isStream(path)
          ? writeInPlace(path, bytes, llvm::sys::fs::CD_CreateAlways)
          : replaceFile(path, bytes);
  if (code)
    return llvm::createFileError(path, code);
  return Error::success();
}

std::string spec::findPtxas() {
  if (auto found = llvm::sys::findProgramByName("ptxas"))
    return *found;
  std::string home =
      llvm::sys::Process::GetEnv("CUDA_HOME").value_or("/usr/local/cuda");
  std::string path = home + "/bin/ptxas";
  return llvm::sys::fs::can_execute(path) ? path : "";
}

Expected<std::string> spec::assemblePTX(StringRef ptxas, StringRef ptx,
                                        const Target &target) {
  ScratchFolder folder;
  if (Error error = folder.write("kernels.ptx", ptx))
    return error;
  std::string input = folder.getPath("kernels.ptx");
  std::string output = folder.getPath("kernels.cubin");
  std::string log = folder.getPath("log"), failure;
  auto found = llvm::sys::findProgramByName(ptxas);
  int exitCode = llvm::sys::ExecuteAndWait(
      found ? StringRef(*found) : ptxas,
      {ptxas, "--gpu-name", target.name, input, "-o", output},
      /*Env=*/std::nullopt, {std::nullopt, log, log}, /*SecondsToWait=*/0,
      /*MemoryLimit=*/0, &failure);
  if (exitCode == 0)
    return folder.read("kernels.cubin");
  failure += llvm::expectedToOptional(folder.read("log")).value_or("");
  return llvm::createStringError(
      ptxas + " failed for " + target.name + ": " + StringRef(failure).trim() +
      "\nUse --ptxas to name another, or --ptxas=none to ship PTX alone.");
}

static void appendSeal(std::string &library) {
  spec_seal seal{
      spec_extend_checksum(SPEC_EMPTY_CHECKSUM, library.data(), library.size()),
      SPEC_SEAL_MAGIC};
  library.append(reinterpret_cast<const char *>(&seal), sizeof(seal));
}

Expected<std::string> spec::linkSharedObject(ArrayRef<std::string> objects) {
  ScratchFolder folder;
  SmallVector<std::string> arguments = {"ld.lld",
                                        "--shared",
                                        "--no-undefined",
                                        "--threads=1",
                                        "-z",
                                        "noexecstack",
                                        "--no-mmap-output-file",
                                        "-o",
                                        folder.getPath("library.so")};
  constexpr size_t kRoomForHeaders = 4096;
  size_t room = kRoomForHeaders;
  for (auto [index, object] : llvm::enumerate(objects)) {
    std::string name = std::to_string(index) + ".o";
    if (Error error = folder.write(name, object))
      return error;
    arguments.push_back(folder.getPath(name));
    room += object.size();
  }
  // LLD ends the process if the disk is full, so find that out first.
  if (Error error = folder.write("library.so", std::string(room, 0)))
    return error;

  std::string log;
  llvm::raw_string_ostream os(log);
  auto argv = llvm::map_to_vector(
      arguments, [](const std::string &argument) { return argument.c_str(); });
  if (lld::lldMain(argv, os, os, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    return llvm::createStringError("linking failed: " + log);
  Expected<std::string> library = folder.read("library.so");
  if (library)
    appendSeal(*library);
  return library;
}
