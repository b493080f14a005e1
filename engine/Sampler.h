//===- Sampler.h - Draws drafts, and accepts them -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_SAMPLER_H
#define SPEC_ENGINE_SAMPLER_H

#include "Device/Step.h"
#include "Sequence.h"
#include "Shape.h"

namespace spec::engine {

/// What the parts of a step report or take beyond the usual.
enum Extras : uint32_t {
  /// Logprobs and masks.
  kInFull = 1,
  kTopLogprobs = 2,
  /// Logits that the host has changed.
  kEdited = 4,
};

/// The drafts that the device has drawn.
struct Drawn {
  /// [B, 1 + N]: the root and the drafts of each sequence.
  Tensor grid = {};
  /// For rejection sampling, the logits that the drafts were drawn from, and
  /// for each cell of the grid, the row of those that gave its children.
  Tensor laws = {};
  std::vector<int32_t> lawRows = {};
};

/// The rows that a step verifies.
struct Rows {
  std::vector<int32_t> offsets;
  /// The most that any sequence has, or may have in a tree.
  int32_t drafts;
  Tensor tokens, logits, laws = {}, masks = {};
};

/// The results of `spec.accept`.
struct Verdict {
  Tensor tokens, counts, path, status, finished, proposed, accepted, logprobs;
};

/// Gives the drafts and their verdict the options that they must share.
class Sampler {
public:
  Sampler(Step &step, Parts &parts, const Shape &shape, Drawing drawing)
      : step(step), parts(parts), shape(shape), drawing(drawing) {}

  void prepare(uint32_t extras);
  void prepareDraws();
  bool needsLaws() const { return drawing == Drawing::Sampled; }

  /// Starts a step. The deepest sequences come first.
  void start(const Batch &batch);
  /// Draws the children of `row` for the first sequences, from their `logits`.
  void draw(int32_t row, const Tensor &logits, const Tensor &grid);
  /// Copies cells of the grid, which are numbered row by row.
  void gather(const Tensor &grid, const std::vector<int32_t> &cells,
              const Tensor &tokens);
  /// A sequence gets at `most` so many tokens, and then reports its length.
  Verdict accept(const Rows &rows, uint32_t extras, int32_t most = INT32_MAX);
  /// Returns the likeliest tokens of each row, and their logprobs.
  std::pair<Tensor, Tensor> findLikeliest(const Tensor &logits);

private:
  const Part &getAccept(uint32_t extras, bool hasDrafts);
  void putHistory();
  Arguments listOptions(int64_t count, int32_t depth);
  Verdict addVerdict(Arguments &arguments, int64_t count, int64_t drafts,
                     bool isResult);

  Step &step;
  Parts &parts;
  const Shape &shape;
  Drawing drawing;

  const Batch *batch = nullptr;
  /// Each has a row for each sequence.
  Arguments options;
  /// The texts of the sequences that have penalties, and then a column for each
  /// ancestor of the draft that is being drawn.
  Tensor history;
  int64_t textWidth = 0;
  std::vector<int32_t> ancestors;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_SAMPLER_H
