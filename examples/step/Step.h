//===- Step.h - The arguments of a step -------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_EXAMPLES_STEP_STEP_H
#define SPEC_EXAMPLES_STEP_STEP_H

#include "Device.h"

// These four are also in step.mlir.
constexpr int64_t kVocabulary = 256, kWidth = 64, kDrafts = 6, kLevels = 3;
constexpr int64_t kBatch = 8, kMaxRows = 32, kMaxLength = 64;
constexpr int64_t kPageSize = 16, kPagesEach = kMaxLength / kPageSize;

/// All that a step reads and writes stays at one address, so a graph serves any
/// requests. Each of the batch's `kBatch` places holds a request, or none.
class Step {
public:
  /// `library` is of step.mlir, and `packer` is of weights.mlir.
  Step(Device &device, const spec_library *library, const spec_library *packer);

  /// Returns a step on `rows` packed rows, whose drafter runs `levels` times.
  /// With no levels, the budget must be 0.
  Device::Work bind(int32_t rows, int32_t levels);

private:
  Tensor ids(const std::vector<int64_t> &shape = {kBatch}) {
    return device.allocate(kI32, shape);
  }
  Tensor floats(const std::vector<int64_t> &shape) {
    return device.allocate(kF32, shape);
  }
  void loadWeights(const spec_library *packer);

  Device &device;
  const spec_library *library;
  std::vector<Tensor> weights;
  Tensor keys =
      device.allocate(kBF16, {kBatch * kPagesEach, kPageSize, 2, kWidth / 2});
  Tensor values = device.allocate(kBF16, keys.shape);
  Tensor parents = ids({kBatch, kDrafts});

public:
  // Set when a request joins.
  Tensor history = ids({kBatch, kMaxLength}), pages = ids({kBatch, kPagesEach});
  Tensor seeds = ids(), temperatures = floats({kBatch});
  Tensor record = floats({kBatch, 2});
  // Set before each step.
  Tensor limits = ids(), lengths = ids(), maxNew = ids();
  Tensor lastDepths = ids(), lastCounts = ids();
  Tensor cost = floats({kBatch * kDrafts + 1}), budget = ids({1});
  // The results.
  Tensor tokens = ids({kBatch, kDrafts + 1}), counts = ids(), depths = ids();
  Tensor best = ids({1}), status = ids();
};

#endif // SPEC_EXAMPLES_STEP_STEP_H
