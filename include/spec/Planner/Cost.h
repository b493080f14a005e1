//===- Cost.h - The cost of one pass of a model ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_PLANNER_COST_H
#define SPEC_PLANNER_COST_H

#include "spec/Planner/Device.h"

namespace mlir::spec::planner {

struct Cost {
  double seconds = 0, flops = 0, bytes = 0;

  Cost &operator+=(const Cost &other) {
    seconds += other.seconds;
    flops += other.flops;
    bytes += other.bytes;
    return *this;
  }
  Cost operator*(double factor) const {
    return {seconds * factor, flops * factor, bytes * factor};
  }
};

/// A model as it is served.
///
/// A pass is a sequence of kernels. Each takes the longer of its memory traffic
/// and its arithmetic, or on a measured device what such a kernel took there.
struct Deployment {
  Model model;
  Device device;
  Format kv;
  /// The tokens that each sequence has so far.
  int64_t context;
  /// What a pass takes beyond its kernels.
  double overheadSeconds;
  /// Whether a recurrent state is saved after every row, or only once a pass.
  bool hasSnapshots;

  /// Returns the cost of a pass over `rows` rows of each of `batch` sequences.
  Cost getPass(int64_t batch, int64_t rows) const;

  /// Returns the least rows in all at which the weights' arithmetic takes as
  /// long as reading them.
  int64_t getRidge() const;

  double getWeightBytes() const { return model.getWeights().getBytes(); }
  /// Returns the format of the most weights.
  Format getMainFormat() const { return model.getWeights().getMainFormat(); }
  /// Returns the size of a sequence's cache and recurrent state.
  double getSequenceBytes(int64_t rows) const;
};

} // namespace mlir::spec::planner

#endif // SPEC_PLANNER_COST_H
