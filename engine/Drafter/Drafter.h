//===- Drafter.h - What a step needs of a drafter -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_DRAFTER_DRAFTER_H
#define SPEC_ENGINE_DRAFTER_DRAFTER_H

#include "Model/Model.h"
#include "Sampler.h"
#include "Statistics.h"

namespace spec::engine {

/// Each step calls `limit`, `catchUp`, `draft` and `advance` in turn, though it
/// leaves out the middle two if no sequence has any depth.
class Drafter {
public:
  virtual ~Drafter() = default;

  virtual void prepare() {}
  /// Lowers the depths to what it could fill. No model runs.
  virtual void limit(const Batch &batch) {}
  /// Reads what it must before it drafts, but at most `rows` beyond the usual
  /// few. A sequence that it is not ready for gets depth 0. Returns how many
  /// it reads.
  virtual int32_t catchUp(const Batch &batch, int32_t rows) { return 0; }
  /// Sets each sequence's `drafts`. The deepest sequences come first.
  virtual Drawn draft(const Batch &batch) = 0;
  /// Hears that a step has added `count` tokens to a sequence.
  virtual void advance(Sequence &sequence, int32_t count) {}
  virtual void close(Sequence &sequence) {}

  /// Returns how many tokens it has yet to read of a sequence.
  virtual int32_t getBacklog(Sequence &sequence) const { return 0; }
};

/// Looks drafts up on the host, so that a sequence with no match costs the
/// target no rows.
std::unique_ptr<Drafter> makeNgramDrafter(Parts &parts, const Shape &shape);

/// With `sharesCache`, the model reads and writes the target's cache.
std::unique_ptr<Drafter> makeModelDrafter(Model &model, bool sharesCache,
                                          Step &step, Parts &parts,
                                          Sampler &sampler, const Shape &shape,
                                          Statistics &statistics);

} // namespace spec::engine

#endif // SPEC_ENGINE_DRAFTER_DRAFTER_H
