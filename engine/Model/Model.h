//===- Model.h - What a step needs of a model -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_MODEL_MODEL_H
#define SPEC_ENGINE_MODEL_MODEL_H

#include "Device/Step.h"
#include "Sequence.h"
#include "Shape.h"

namespace spec::engine {

/// The rows of one sequence in a pass. They take the slots from `first` on.
struct Piece {
  Sequence *sequence;
  int32_t first, count;
  /// So many of the last rows get logits.
  int32_t outputs;
};

struct Pass {
  enum Layout {
    /// Each row follows the one before it.
    Chains,
    /// A piece is a root and the first drafts of `shape`.
    Trees,
    /// A piece is the rows of one `level` that have children, and `first` is
    /// the slot of its root.
    Levels,
  };

  int32_t countRows() const;
  int32_t countOutputs() const;

  std::vector<Piece> pieces;
  Layout layout = Chains;
  const Shape *shape = nullptr;
  int32_t level = 0;
  /// The rows' tokens, if the device has drawn them.
  Tensor tokens = {};
  /// For a head, the state before each token, if it is not the target's.
  Tensor hidden = {};
};

/// A model that runs its own way keeps its own cache, and has none here.
class Model {
public:
  Model(const ModelRecipe &recipe, Context Sequence::*context,
        int32_t shift = 0)
      : recipe(recipe), shift(shift), context(context) {}
  Model(const Model &) = delete;
  virtual ~Model() = default;

  Context &getContext(Sequence &sequence) const { return sequence.*context; }
  Text getText(const Sequence &sequence) const {
    return {sequence.tokens, shift};
  }
  Cache *getCache() const { return cache.get(); }
  /// Returns the tokens of a pass that the host knows them of.
  std::vector<int32_t> listTokens(const Pass &pass) const;

  // These are those of `Cache`.
  bool open(Sequence &sequence, int32_t slots, int32_t spare);
  void follow(Sequence &sequence);
  bool reserve(Sequence &sequence, int32_t slots);
  void close(Sequence &sequence);
  /// Says that so many slots hold the sequence's text.
  void advance(Sequence &sequence, int32_t length);

  /// Loads all parts that it may need as the target, or as a drafter.
  virtual void prepare(const Shape &shape, bool isTarget) {}
  /// Lowers the depths to what it can verify.
  virtual void limit(const Batch &batch) {}
  /// Fills `logits`, and returns the hidden states of all rows if it has them.
  virtual Tensor run(Step &step, const Pass &pass, const Tensor &logits) = 0;
  /// Keeps the accepted rows of the first pieces of the latest pass.
  virtual void commit(Step &step, const Pass &pass, const Tensor &path,
                      const Tensor &counts) {}
  /// Follows the wait for a step of the target. The arrays are those of
  /// `commit`, for `batch`.
  virtual void finish(const Batch &batch, const Tensor &path,
                      const int32_t *paths, const int32_t *counts) {}
  /// Returns what it needs for each recurrent state, beside the cache.
  virtual size_t countRecordBytes() const { return 0; }

  const ModelRecipe &recipe;
  const int32_t shift;

protected:
  std::shared_ptr<Cache> cache;

private:
  Context Sequence::*context;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_MODEL_MODEL_H
