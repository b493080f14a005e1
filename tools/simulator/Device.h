//===- Device.h - The modelled GPU and the settings of a run ----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_DEVICE_H
#define SPEC_SIMULATOR_DEVICE_H

#include "DriverApi.h"

#include <cstdint>
#include <string_view>

namespace spec::sim {

struct Dim3 {
  uint64_t volume() const { return uint64_t(x) * y * z; }

  /// The position of the `index`th point of this extent; x varies fastest.
  Dim3 pointAt(uint64_t index) const {
    return {uint32_t(index % x), uint32_t(index / x % y),
            uint32_t(index / x / y)};
  }

  bool fitsIn(Dim3 limit) const {
    return x <= limit.x && y <= limit.y && z <= limit.z;
  }

  uint32_t x = 1, y = 1, z = 1;
};

struct Device {
  static constexpr unsigned maxThreadsPerBlock = 1024;
  static constexpr Dim3 maxBlock = {1024, 1024, 64};
  static constexpr Dim3 maxGrid = {0x7fffffff, 65535, 65535};
  static constexpr unsigned maxSharedWithoutOptIn = 48 * 1024;
  static constexpr unsigned reservedSharedPerBlock = 1024;

  /// Finds a device by a name such as "sm_90".
  static const Device &get(std::string_view name);

  unsigned getAttribute(DeviceAttribute attribute) const;

  unsigned maxSharedWithOptIn() const {
    return sharedPerMultiprocessor - reservedSharedPerBlock;
  }

  /// Ten times the major compute capability, plus the minor one.
  unsigned architecture;
  unsigned multiprocessors;
  unsigned threadsPerMultiprocessor;
  unsigned blocksPerMultiprocessor;
  unsigned sharedPerMultiprocessor;
  /// The number of products that a tensor core adds in one step.
  unsigned mmaGroupSize;
  /// The bits below those of an f32 that it keeps while adding them.
  unsigned mmaExtraBits;
};

struct Settings {
  /// Applies the SPEC_SIM_* variables to the defaults.
  static Settings fromEnvironment();

  const Device *device = &Device::get("sm_90");
  uint64_t orderSeed = 0;
  uint64_t perturbationSeed = 0;
  uint64_t maxStepsPerBlock = 100'000'000;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_DEVICE_H
