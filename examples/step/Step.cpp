//===- Step.cpp - The arguments of a step ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Step.h"

#include <random>

Step::Step(Device &device, const spec_library *library,
           const spec_library *packer)
    : device(device), library(library) {
  loadWeights(packer);
  for (int place = 0; place < kBatch; ++place)
    device.write(parents.row(place), std::vector<int32_t>{0, 1, 2, 0, 1, 2});
}

void Step::loadWeights(const spec_library *packer) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): every run has one model.
  std::mt19937 random(0);
  // Each `kWidth` columns have their own scale.
  auto draw = [&](int64_t outputs, const std::vector<float> &scales) {
    auto inputs = static_cast<int64_t>(scales.size()) * kWidth;
    std::vector<float> numbers(outputs * inputs);
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = scales[i % inputs / kWidth] * (random() * 0x1p-31F - 1);
    Tensor tensor = floats({outputs, inputs});
    device.write(tensor, numbers);
    return tensor;
  };
  // To the head, the last token matters most. So the drafter is often right.
  std::vector<Tensor> arguments = {
      draw(kVocabulary, {1}), draw(kVocabulary, {1}),
      draw(3 * kWidth, {0.5, 0.5}), draw(kVocabulary, {2, 0.05, 0.12})};
  weights = device.allocateOutputs(packer, "pack", arguments, 5);
  arguments.insert(arguments.end(), weights.begin(), weights.end());
  device.bind(packer, "pack", arguments)();
}

Device::Work Step::bind(int32_t rows, int32_t levels) {
  std::vector<Tensor> arguments = {scalar(rows), scalar(levels), budget, cost};
  auto add = [&](const std::vector<Tensor> &more) {
    arguments.insert(arguments.end(), more.begin(), more.end());
  };
  add(weights);
  add({keys, values});
  add({pages, history, lengths, limits, maxNew, temperatures, seeds, parents});
  add({record, lastDepths, lastCounts});
  add({tokens, counts, depths, best, status});
  return device.bind(library, "step", arguments);
}
