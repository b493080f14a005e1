//===- Blocks.h - The sizes of a layer's parts ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_PLANNER_BLOCKS_H
#define SPEC_PLANNER_BLOCKS_H

#include "Families.h"
#include "Quantization.h"

namespace mlir::spec::planner {

/// Adds mixers and MLPs to a layer, at the sizes that a config gives them.
class BlockReader {
public:
  BlockReader(const Fields &config, const Family &family,
              const Quantization &quantization, int64_t hiddenSize,
              int64_t layerIndex)
      : config(config), family(family), quantization(quantization),
        hidden(hiddenSize), layerIndex(layerIndex) {}

  static bool hasExperts(const Fields &config);

  void addAttention(Layer &layer) const;
  void addRecurrence(Layer &layer) const;
  void addMlp(Layer &layer) const;
  void addExperts(Layer &layer) const;

private:
  int64_t readKvHeads(int64_t heads) const;
  void addLatentAttention(Layer &layer, int64_t heads) const;
  void addLowRankAttention(Layer &layer, int64_t heads) const;
  void addGatedDelta(Layer &layer) const;
  void addMamba(Layer &layer) const;
  void add(Weights &weights, Role role, double count) const;
  /// Adds an MLP that widens `width` numbers to `size`.
  void addMlpMatrices(Weights &weights, Role in, Role out, double width,
                      double size) const;

  const Fields &config;
  const Family &family;
  const Quantization &quantization;
  double hidden;
  int64_t layerIndex;
};

} // namespace mlir::spec::planner

#endif // SPEC_PLANNER_BLOCKS_H
