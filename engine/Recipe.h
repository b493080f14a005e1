//===- Recipe.h - What an engine knows of its models ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_RECIPE_H
#define SPEC_ENGINE_RECIPE_H

#include "Device/Tensor.h"

#include <nlohmann/json_fwd.hpp>

#include <optional>
#include <string>

namespace spec::engine {

/// What a page or a recurrent state has of one layer.
struct ArrayRecipe {
  /// That of the pass's argument.
  std::string name;
  DLDataType type;
  Sizes shape;
};

/// What a pass reads and computes.
struct PassCost {
  /// Returns what a pass over so many rows reads, if each chooses its experts
  /// at random.
  double getWeightBytes(double rows = 1) const;

  double denseBytes = 0, expertBytes = 0, chosenShare = 1;
  double flopsPerRow = 0, kvBytesPerToken = 0, attentionFlopsPerToken = 0;
};

struct ModelRecipe {
  /// A model that is not compiled is the host's, and has no arrays.
  bool isCompiled() const { return !pageArrays.empty(); }

  /// How many logits a row has.
  int32_t vocabulary;
  /// The most tokens that it can see.
  int32_t positions;
  int64_t hiddenSize;
  /// That of its logits and hidden states.
  DLDataType type;
  PassCost cost;
  /// A record's shape leaves out the rows.
  std::vector<ArrayRecipe> pageArrays, stateArrays, recordArrays;
};

enum class DrafterKind {
  None,
  Ngram,
  Model,
  /// A quantised copy of the target.
  Copy,
  /// A multi-token-prediction head.
  Head,
  /// The host's code.
  Host,
};

/// How a draft model picks its tokens.
enum class Drawing {
  /// With the noise that the target will use, so that the two often agree.
  Coupled,
  Likeliest,
  /// From its own law, for rejection sampling.
  Sampled,
};

struct Recipe {
  /// Throws SPEC_ERROR_LIBRARY, or a JSON error, for a wrong one.
  static Recipe read(const nlohmann::json &fields);
  static Recipe parse(const std::string &text);

  ModelRecipe target;
  std::optional<ModelRecipe> draft;
  DrafterKind drafter;
  Drawing drawing;
};

/// Reads a type's name in a safetensors file.
DLDataType readType(const std::string &name);
/// Reads the sizes of a tensor, which must fit in any machine's addresses.
Sizes readSizes(const nlohmann::json &list, size_t mostRank);

} // namespace spec::engine

#endif // SPEC_ENGINE_RECIPE_H
