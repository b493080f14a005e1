//===- Blocks.h - The sizes of a layer's parts ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_MODEL_BLOCKS_H
#define SPEC_MODEL_BLOCKS_H

#include "Quantization.h"

namespace mlir::spec::model {

/// Adds mixers and MLPs to a layer, at the sizes that a config gives them.
class BlockReader {
public:
  BlockReader(const Fields &config, const Family &family,
              const Quantization &quantization, int64_t hiddenSize,
              int64_t layerIndex)
      : config(config), family(family), quantization(quantization),
        hidden(hiddenSize), layerIndex(layerIndex) {}

  static bool hasExperts(const Fields &config, const Family &family);

  void addAttention(Layer &layer, bool isSliding) const;
  void addRecurrence(Layer &layer) const;
  void addMlp(Layer &layer) const;
  void addExperts(Layer &layer) const;

private:
  int64_t readKvHeads(int64_t heads) const;
  /// Follows what sets Gemma 4's layers apart from each other.
  void adjustToLayer(Attention &attention, bool isSliding) const;
  bool sharesCache() const;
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

} // namespace mlir::spec::model

#endif // SPEC_MODEL_BLOCKS_H
