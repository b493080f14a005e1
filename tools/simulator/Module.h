//===- Module.h - A loaded PTX module ---------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_MODULE_H
#define SPEC_SIMULATOR_MODULE_H

#include "GlobalMemory.h"
#include "Kernel.h"

#include <deque>

namespace spec::sim {

struct Module {
  /// Parses and decodes all of `ptx`, which must be able to run on `device`.
  static std::unique_ptr<Module> load(std::string_view ptx,
                                      const Device &device);

  /// The architecture that .target names.
  unsigned architecture = 0;
  std::deque<Kernel> kernels;
  /// The variables of the global and constant spaces.
  std::vector<std::unique_ptr<Allocation>> variables;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_MODULE_H
