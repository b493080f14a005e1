//===- Model.h - What a model reads and computes --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_MODEL_MODEL_H
#define SPEC_MODEL_MODEL_H

#include "spec/Model/Family.h"
#include "spec/Support/DeltaShape.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <optional>
#include <string>
#include <vector>

namespace mlir::spec::model {

/// A type of weights or of cached keys and values.
struct Format {
  llvm::StringRef name;
  /// For each number, with its share of any scales.
  double bytes;

  static llvm::Expected<Format> get(llvm::StringRef name);

  bool operator==(const Format &other) const {
    return name == other.name && bytes == other.bytes;
  }
};

/// How many weights there are in each format.
struct Weights {
  struct Part {
    Format format;
    double count;
  };

  void add(Format format, double count);
  void add(const Weights &other, double times = 1);
  double getCount() const;
  double getBytes() const;
  /// Returns the format of the most weights. There must be a part.
  Format getMainFormat() const;

  llvm::SmallVector<Part, 2> parts;
};

struct Attention {
  int64_t heads = 0, kvHeads = 0;
  /// The sizes that a head multiplies by, for each position that it sees.
  int64_t keySize = 0, valueSize = 0;
  /// The numbers that a position takes in the cache.
  int64_t cached = 0;
  std::optional<int64_t> window = {};
  /// The earlier layer whose cache it reads, if it has none of its own.
  std::optional<int64_t> cacheOwner = {};
  /// Whether its values come from the projection of its keys.
  bool valuesAreKeys = false;
  /// The pairs of each head that the rotary embedding turns.
  int64_t rotaryPairs = 0;
  /// The factor of its scores, if that is not one over the root of `keySize`.
  std::optional<double> scale = {};
};

/// Each row goes to `active` of the `count` experts.
struct Experts {
  int64_t count = 0, active = 0;
  /// The inner size of each, and of an MLP that all rows share.
  int64_t size = 0, sharedSize = 0;
  Weights each;

  /// Returns how many distinct experts `rows` rows are expected to touch, if
  /// each row chooses uniformly and on its own.
  double getTouched(double rows) const;
};

/// Weights are those of matrices: norms and biases are too few to matter.
struct Layer {
  /// The weights that every row multiplies by.
  Weights weights;
  std::optional<Attention> attention;
  std::optional<DeltaShape> deltaNet;
  /// The inner size of its MLP, or 0 if it has none.
  int64_t mlpSize = 0;
  std::optional<Experts> experts;
  /// The numbers of a sequence's recurrent state.
  double state = 0;
  /// Kernel calls outside a compiled pass, apart from those of experts.
  int64_t calls = 0;
};

/// The numbers and choices of a pass that do not change what it costs.
struct Settings {
  /// As transformers names it.
  std::string activation;
  double epsilon = 0;
  double embeddingScale = 1, residualScale = 1, logitDivisor = 1;
  std::optional<double> scoreCap, logitCap;
  bool hasQkvBias = false, hasOutputBias = false, hasMlpBias = false;
  /// Whether the weights of a row's experts sum to 1.
  bool renormalizes = true;
  /// Those of a clamped gate.
  double gateSlope = 0, gateLimit = 0;
  bool seesLaterTokens = false;
  /// The tokens that stand for images or sounds, and are read as `padding`.
  std::vector<int64_t> placeholders;
  int64_t padding = 0;
};

struct Model {
  std::string type;
  /// The type of the multimodal model that this is the text model of, if any.
  std::optional<std::string> wrapperType;
  Family family;
  /// The format of cached keys and values, if the config states one.
  std::optional<Format> cacheFormat;
  int64_t hiddenSize = 0, vocabulary = 0, learnedPositions = 0;
  bool isTied = false;
  /// Gemma 4 gives each layer an embedding of this size, from its own table.
  int64_t layerInputSize = 0, layerInputVocabulary = 0;
  std::vector<Layer> layers;
  Weights head;
  /// Tables that are looked up, and are not also the head.
  Weights embeddings;
  /// Only for a family that is `Imported`.
  Settings settings;

  /// Whether tests compare models of this type with transformers'.
  bool isChecked() const { return !family.types.empty(); }

  /// Reads a Hugging Face `config.json`, or the one in a folder. A `format`
  /// takes the place of all that it states for weights.
  static llvm::Expected<Model> read(llvm::StringRef path,
                                    std::optional<Format> format = {});

  /// Puts every weight in one format.
  void convertTo(Format format);

  Weights getWeights() const;
  /// Returns the weights that one row multiplies by.
  double getActiveWeights() const;

  /// Returns a multi-token prediction or EAGLE head for this model: one of its
  /// layers between a projection and a head over `draftVocabulary` tokens.
  Model getDraftHead(int64_t draftVocabulary) const;
};

} // namespace mlir::spec::model

#endif // SPEC_MODEL_MODEL_H
