//===- ModelDrafter.cpp - Drafts chains and trees with a model ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Drafter/Drafter.h"

using namespace spec::engine;

/// A backlog of up to so many tokens is read in the pass that draws.
constexpr int32_t kFewRows = 8;
/// This bounds the memory of a pass that catches up.
constexpr int32_t kMostRows = 512;

namespace {
/// The model's cache catches up with a sequence only when that is to be
/// drafted. A head reads a draft with its own state at the draft's parent, as
/// the target has none yet, so it reads each accepted draft again.
class ModelDrafter : public Drafter {
public:
  ModelDrafter(Model &model, bool sharesCache, Step &step, Parts &parts,
               Sampler &sampler, const Shape &shape, Statistics &statistics)
      : model(model), sharesCache(sharesCache), step(step), parts(parts),
        sampler(sampler), shape(shape), statistics(statistics) {}

  void prepare() override {
    model.prepare(shape, /*isTarget=*/false);
    sampler.prepareDraws();
  }

  void limit(const Batch &batch) override {
    for (Sequence *own : batch) {
      int32_t room = model.recipe.positions - own->getLength() + 1;
      own->depth = std::clamp(room, 0, own->depth);
      if (own->depth && (getRoot(*own) < 0 || !model.open(*own, 0, 0)))
        own->depth = 0;
      if (own->depth && getBacklog(*own) > kFewRows)
        model.follow(*own);
    }
  }

  int32_t getBacklog(Sequence &sequence) const override {
    return getRoot(sequence) - model.getContext(sequence).length;
  }

  int32_t catchUp(const Batch &batch, int32_t most) override {
    int32_t rows = most;
    Pass pass;
    for (Sequence *own : batch) {
      int32_t slots = getRoot(*own) + 1 + shape.draftsTo[own->depth];
      if (own->depth == 0 || !model.reserve(*own, slots)) {
        own->depth = 0;
        continue;
      }
      while (rows > 0 && getBacklog(*own) > kFewRows) {
        int32_t &length = model.getContext(*own).length;
        int32_t count =
            std::min({getBacklog(*own), rows, kMostRows - pass.countRows()});
        pass.pieces.push_back({own, length, count, /*outputs=*/0});
        length += count;
        rows -= count;
        if (pass.countRows() == kMostRows)
          read(std::exchange(pass, {}));
      }
      if (getBacklog(*own) > kFewRows)
        own->depth = 0;
    }
    if (!pass.pieces.empty())
      read(pass);
    return most - rows;
  }

  Drawn draft(const Batch &batch) override {
    int64_t width = 1 + shape.getNumDrafts(), size = batch.size();
    std::vector<int32_t> cells(size * width, kNone);
    int64_t numLaws = 0;
    for (int64_t b = 0; b < size; ++b) {
      cells[b * width] = batch[b]->tokens.back();
      batch[b]->drafts.assign(shape.draftsTo[batch[b]->depth], kNone);
      for (int32_t level = 0; level < batch[b]->depth; ++level)
        numLaws += shape.levels[level].size();
    }
    int64_t vocabulary = model.recipe.vocabulary;
    Drawn drawn{step.put(cells, {size, width}),
                step.allocate(model.recipe.type, {numLaws, vocabulary}),
                std::vector<int32_t>(cells.size())};

    Pass pass;
    Tensor hidden;
    for (int32_t level = 0, firstLaw = 0; level < batch[0]->depth; ++level) {
      pass = level ? planLevel(batch, level, drawn.grid, pass, hidden)
                   : planRoots(batch);
      const std::vector<int32_t> &rows = shape.levels[level];
      int64_t count = pass.pieces.size(), each = rows.size();
      Tensor logits = drawn.laws.slice(0, firstLaw, count * each);
      hidden = run(pass, logits);
      for (int64_t i = 0; i < each; ++i) {
        sampler.draw(rows[i],
                     logits.reshape({count, each, vocabulary}).select(1, i),
                     drawn.grid);
        for (int64_t b = 0; b < count; ++b)
          drawn.lawRows[b * width + rows[i]] = firstLaw + b * each + i;
      }
      firstLaw += count * each;
    }
    return drawn;
  }

  void advance(Sequence &sequence, int32_t count) override {
    if (sharesCache || sequence.depth == 0)
      return;
    // A chain's last draft never passed through the model.
    bool keepsDrafts = !shape.isTree() && !model.shift;
    int32_t kept = keepsDrafts ? std::clamp(count, 1, sequence.depth) : 1;
    model.advance(sequence, getRoot(sequence) - count + kept);
  }

  void close(Sequence &sequence) override {
    if (!sharesCache)
      model.close(sequence);
  }

private:
  /// Returns the slot of the sequence's last token.
  int32_t getRoot(const Sequence &sequence) const {
    return model.getText(sequence).size() - 1;
  }

  Tensor run(const Pass &pass, const Tensor &logits) {
    const PassCost &cost = model.recipe.cost;
    statistics.bytesRead += cost.getWeightBytes(pass.countRows());
    for (const Piece &piece : pass.pieces)
      statistics.countRows(cost, piece.first, piece.count);
    return model.run(step, pass, logits);
  }

  void read(const Pass &pass) {
    run(pass, {});
    step.wait();
    step.restart();
  }

  Pass planRoots(const Batch &batch) const {
    Pass pass;
    for (Sequence *own : batch)
      if (own->depth)
        pass.pieces.push_back({own, model.getContext(*own).length,
                               getBacklog(*own) + 1, /*outputs=*/1});
    return pass;
  }

  /// `hidden` is what the pass `before` gave.
  Pass planLevel(const Batch &batch, int32_t level, const Tensor &grid,
                 const Pass &before, const Tensor &hidden) {
    const std::vector<int32_t> &rows = shape.levels[level];
    const std::vector<int32_t> &above = shape.levels[level - 1];
    int32_t each = rows.size(), end = 0;
    Pass pass{{}, shape.isTree() ? Pass::Levels : Pass::Chains, &shape, level};
    std::vector<int32_t> cells, parents;
    for (size_t b = 0; b < batch.size() && batch[b]->depth > level; ++b) {
      int32_t first = getRoot(*batch[b]) + (shape.isTree() ? 0 : level);
      pass.pieces.push_back({batch[b], first, each, each});
      end += before.pieces[b].count;
      for (int32_t row : rows) {
        auto parent =
            std::find(above.begin(), above.end(), shape.parents[row - 1]);
        cells.push_back(b * grid.shape[1] + row);
        parents.push_back(end - (above.end() - parent));
      }
    }

    int64_t count = cells.size();
    Tensor tokens = grid.takeFront(count).slice(1, rows[0], 1);
    if (each > 1)
      sampler.gather(grid, cells, tokens = step.allocate(kI32, {count, 1}));
    pass.tokens = tokens.select(1, 0);
    if (model.shift) {
      pass.hidden = step.allocate(hidden.type, {count, hidden.shape[1]});
      step.gather(parts.get("draft.gather_hidden"), parents, hidden,
                  pass.hidden);
    }
    return pass;
  }

  Model &model;
  bool sharesCache;
  Step &step;
  Parts &parts;
  Sampler &sampler;
  const Shape &shape;
  Statistics &statistics;
};
} // namespace

std::unique_ptr<Drafter>
spec::engine::makeModelDrafter(Model &model, bool sharesCache, Step &step,
                               Parts &parts, Sampler &sampler,
                               const Shape &shape, Statistics &statistics) {
  return std::make_unique<ModelDrafter>(model, sharesCache, step, parts,
                                        sampler, shape, statistics);
}
