//===- Verifier.h - Verifies the drafts of a batch ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_VERIFIER_H
#define SPEC_ENGINE_VERIFIER_H

#include "Model/Model.h"
#include "Sampler.h"

namespace spec::engine {

/// What the host gets if it changes logits before they are sampled.
struct Editing {
  Step &step;
  const Batch &batch;
  const Rows &rows;
  /// It has the logits' shape, in f32.
  Tensor edited;
  /// Gives the verdict on `edited`, with at most so many tokens a sequence. The
  /// last one stands. If there is none, the logits count as they are.
  std::function<Verdict(int32_t most)> judge;
};

/// Adds the target's pass, the verdict and the commit to a step, and then reads
/// their results.
class Verifier {
public:
  using Editor = std::function<void(Editing &)>;

  Verifier(Model &target, Step &step, Parts &parts, Sampler &sampler,
           const Shape &shape, Editor editor)
      : target(target), step(step), parts(parts), sampler(sampler),
        shape(shape), editor(std::move(editor)) {}

  /// Returns the `Extras` that a request needs.
  static uint32_t findExtras(const Request &request);
  void prepare(uint32_t extras);
  /// Returns the width of a row's mask.
  int64_t countMaskWords() const;

  /// `prompts` join the same pass if the batch has no drafts. A sequence of the
  /// batch then reads all its backlog, and need not have a piece there.
  void verify(const Batch &batch, const Drawn &drawn,
              const std::vector<Piece> &prompts);

  /// Follows the wait for the step, and gives an emission for each sequence.
  std::vector<Emission> collectEmissions(const Batch &batch);
  /// Returns how many of a sequence's drafts were connected to its root.
  int32_t countProposed(size_t index) {
    return step.read(verdict.proposed)[index];
  }

private:
  void layOut(const Batch &batch, const Drawn &drawn, Pass &pass);
  Tensor putMasks(const Batch &batch, const std::vector<int32_t> &tokens);
  void judge(const Batch &batch, uint32_t extras);
  void addLikeliest(size_t index, int32_t count, Emission &emission);

  Model &target;
  Step &step;
  Parts &parts;
  Sampler &sampler;
  const Shape &shape;
  Editor editor;

  Rows rows = {};
  Verdict verdict;
  Tensor topTokens, topLogprobs;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_VERIFIER_H
