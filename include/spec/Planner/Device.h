//===- Device.h - How fast a device is ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_PLANNER_DEVICE_H
#define SPEC_PLANNER_DEVICE_H

#include "spec/Model/Model.h"

namespace mlir::spec::planner {

using model::Attention;
using model::Experts;
using model::Format;
using model::Layer;
using model::Model;
using model::Weights;

/// Measured seconds for each number that a kernel streams, by the rows that
/// share it.
struct Curve {
  std::vector<double> rows, seconds;

  /// Interpolates. Past the last point, time is in proportion to the rows.
  double at(double count) const;
};

/// Timings of our kernels, as `spec-kernels measure` writes them.
struct Profile {
  double callSeconds = 0;
  /// For each weight, by the name of its format.
  std::vector<std::pair<std::string, Curve>> linear;
  /// For each number of a key or a value, by the size of a head.
  std::vector<std::pair<int64_t, Curve>> attention;

  const Curve *findLinear(Format format) const;
  const Curve &getNearestAttention(int64_t headSize) const;
};

struct Device {
  std::string name;
  /// Where the figures come from.
  std::string source;
  /// Bytes a second.
  double bandwidth = 0;
  /// Dense operations a second, on floats of 32, 16 and 8 bits.
  double flops32 = 0, flops16 = 0, flops8 = 0;
  std::optional<double> memoryBytes;
  /// Where there is one, it gives the time of weights and of attention.
  std::optional<Profile> profile;

  /// Returns a preset, or reads the profile in a file.
  static llvm::Expected<Device> get(llvm::StringRef nameOrPath);

  /// Returns the best rate of arithmetic on weights in `format`.
  double getFlops(Format format) const;
};

inline constexpr double kGiB = 1 << 30;

} // namespace mlir::spec::planner

#endif // SPEC_PLANNER_DEVICE_H
