//===- Driver.h - The exported driver functions -----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_DRIVER_DRIVER_H
#define SPEC_SIMULATOR_DRIVER_DRIVER_H

#include "DriverApi.h"

namespace spec::sim {

#define SPEC_SIM_DECLARE(name, ...)                                            \
  extern "C" [[gnu::visibility("default")]] Status name(__VA_ARGS__);
SPEC_SIM_DRIVER_FUNCTIONS(SPEC_SIM_DECLARE)
#undef SPEC_SIM_DECLARE

} // namespace spec::sim

#endif // SPEC_SIMULATOR_DRIVER_DRIVER_H
