//===- Export.h - A folder from `spec-kernels export` ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_EXPORT_EXPORT_H
#define SPEC_ENGINE_EXPORT_EXPORT_H

#include "Setup.h"

#include <filesystem>

namespace spec::engine {

struct Export {
  /// Throws an `Error` that names the folder and its fault.
  static Export open(const std::filesystem::path &folder, spec_device device);

  /// Its loader keeps the weights mapped and the libraries open.
  Resources resources;
  std::vector<int32_t> stopTokens;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_EXPORT_EXPORT_H
