//===- ScratchFolder.h - A folder for a tool's temporary files ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TARGET_SCRATCHFOLDER_H
#define SPEC_TARGET_SCRATCHFOLDER_H

#include "llvm/Support/Error.h"

namespace mlir::spec {

/// A folder in TMPDIR, which is removed with this object. Making one removes
/// those that killed processes have left.
class ScratchFolder {
public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder &) = delete;
  ~ScratchFolder();

  /// The result holds no "%", which LLD would fill in.
  std::string getPath(const llvm::Twine &name) const;

  /// Also reports a folder that could not be made.
  llvm::Error write(const llvm::Twine &name, llvm::StringRef bytes) const;
  llvm::Expected<std::string> read(const llvm::Twine &name) const;

private:
  std::string path;
  /// Holds a lock on the folder, which dies with its owner.
  int descriptor = -1;
  std::error_code status;
};

} // namespace mlir::spec

#endif // SPEC_TARGET_SCRATCHFOLDER_H
