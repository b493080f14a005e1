//===- Model.h - What a model reads and computes --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_PLANNER_MODEL_H
#define SPEC_PLANNER_MODEL_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <optional>
#include <string>
#include <vector>

namespace mlir::spec::planner {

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
  std::optional<int64_t> window;
};

/// Each row goes to `active` of the `count` experts.
struct Experts {
  int64_t count = 0, active = 0;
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
  std::optional<Experts> experts;
  /// The numbers of a sequence's recurrent state.
  double state = 0;
  /// Kernel calls, apart from those of experts.
  int64_t calls = 0;
};

struct Model {
  std::string type;
  /// Whether tests compare models of this type with transformers'.
  bool isChecked = false;
  /// The format of cached keys and values, if the config states one.
  std::optional<Format> cacheFormat;
  int64_t hiddenSize = 0, vocabulary = 0;
  std::vector<Layer> layers;
  Weights head;
  /// Tables that are looked up, and are not also the head.
  Weights embeddings;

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

} // namespace mlir::spec::planner

#endif // SPEC_PLANNER_MODEL_H
