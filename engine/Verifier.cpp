//===- Verifier.cpp - Verifies the drafts of a batch ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Verifier.h"

#include "Support/Math.h"

using namespace spec::engine;

uint32_t Verifier::findExtras(const Request &request) {
  return (request.wantsLogprobs || request.fillMasks ? kInFull : 0U) |
         (request.topLogprobs ? kTopLogprobs : 0U);
}

int64_t Verifier::countMaskWords() const {
  return divideUp(target.recipe.vocabulary, 32);
}

void Verifier::prepare(uint32_t extras) {
  sampler.prepare(extras);
  if (editor)
    sampler.prepare(kEdited);
}

//===----------------------------------------------------------------------===//
// Before the launch
//===----------------------------------------------------------------------===//

void Verifier::layOut(const Batch &batch, const Drawn &drawn, Pass &pass) {
  rows = {{0}, 0, {}, {}};
  std::vector<int32_t> tokens, cells;
  for (size_t b = 0; b < batch.size(); ++b) {
    Sequence &own = *batch[b];
    int32_t count = 1 + own.drafts.size();
    pass.pieces.push_back(
        {&own, own.target.length, own.getBacklog() + count, count});
    for (int32_t row = 0; row < count; ++row) {
      tokens.push_back(own.getToken(own.getLength() - 1 + row));
      cells.push_back(b * drawn.grid.shape[1] + row);
    }
    rows.offsets.push_back(tokens.size());
    rows.drafts = std::max(rows.drafts, count - 1);
  }
  if (rows.drafts && shape.isTree()) {
    pass.layout = Pass::Trees;
    rows.drafts = shape.getNumDrafts();
  }

  int64_t count = tokens.size();
  rows.logits =
      step.allocate(target.recipe.type, {count, target.recipe.vocabulary});
  rows.tokens = step.put(tokens);
  if (!drawn.grid)
    return;
  sampler.gather(drawn.grid, cells, rows.tokens.reshape({count, 1}));
  pass.tokens = rows.tokens;
  if (sampler.needsLaws()) {
    rows.laws = step.allocate(drawn.laws.type, {count, drawn.laws.shape[1]});
    step.gather(
        parts.get("gather_laws"),
        collect(cells, [&](int32_t cell) { return drawn.lawRows[cell]; }),
        drawn.laws, rows.laws);
  }
}

Tensor Verifier::putMasks(const Batch &batch,
                          const std::vector<int32_t> &tokens) {
  int64_t words = countMaskWords();
  std::vector<int32_t> masks(rows.offsets.back() * words, -1);
  for (size_t b = 0; b < batch.size(); ++b)
    if (const Request::MaskFiller &fill = batch[b]->request.fillMasks)
      fill({tokens.begin() + rows.offsets[b] + 1,
            tokens.begin() + rows.offsets[b + 1]},
           reinterpret_cast<uint32_t *>(&masks[rows.offsets[b] * words]));
  return step.put(masks, {rows.offsets.back(), words});
}

void Verifier::judge(const Batch &batch, uint32_t extras) {
  verdict = {};
  if (editor) {
    Rows edited = rows;
    edited.logits =
        step.allocate(kF32, {rows.logits.shape[0], rows.logits.shape[1]});
    Editing editing{step, batch, rows, edited.logits, [&](int32_t most) {
                      verdict = sampler.accept(edited, kEdited, most);
                      step.wait();
                      return verdict;
                    }};
    editor(editing);
  }
  if (!verdict.tokens)
    verdict = sampler.accept(rows, extras);
  if (extras & kTopLogprobs)
    std::tie(topTokens, topLogprobs) = sampler.findLikeliest(rows.logits);
}

void Verifier::verify(const Batch &batch, const Drawn &drawn,
                      const std::vector<Piece> &prompts) {
  step.phase = Verify;
  Pass pass{{}, Pass::Chains, &shape};
  if (!batch.empty())
    layOut(batch, drawn, pass);
  if (!batch.empty() && rows.drafts == 0)
    pass.pieces.insert(pass.pieces.end(), prompts.begin(), prompts.end());
  else if (!prompts.empty())
    target.run(step, {prompts}, {});
  if (batch.empty())
    return;

  uint32_t extras = 0;
  bool hasGrammar = false;
  for (const Sequence *own : batch) {
    extras |= findExtras(own->request);
    hasGrammar |= own->request.fillMasks != nullptr;
  }
  std::vector<int32_t> tokens;
  if (hasGrammar)
    tokens = step.fetch(rows.tokens);
  target.run(step, pass, rows.logits);
  // A GPU runs the pass while the host follows the grammars.
  if (hasGrammar)
    step.launch();
  if (editor || extras & kInFull)
    rows.masks = putMasks(batch, tokens);

  step.phase = Accept;
  judge(batch, extras);
  target.commit(step, pass, verdict.path, verdict.counts);
}

//===----------------------------------------------------------------------===//
// After the wait
//===----------------------------------------------------------------------===//

void Verifier::addLikeliest(size_t index, int32_t count, Emission &emission) {
  const int32_t *path = step.read(verdict.path) + index * rows.drafts;
  for (size_t i = 0; i < emission.tokens.size(); ++i) {
    size_t row = rows.offsets[index] + (i ? path[i - 1] : 0);
    const auto *tokens = step.read(topTokens) + row * topTokens.shape[1];
    const auto *values =
        step.read<float>(topLogprobs) + row * topTokens.shape[1];
    emission.topTokens.insert(emission.topTokens.end(), tokens, tokens + count);
    emission.topLogprobs.insert(emission.topLogprobs.end(), values,
                                values + count);
  }
}

std::vector<Emission> Verifier::collectEmissions(const Batch &batch) {
  if (batch.empty()) {
    target.finish(batch, {}, nullptr, nullptr);
    return {};
  }
  const int32_t *counts = step.read(verdict.counts);
  target.finish(batch, verdict.path, step.read(verdict.path), counts);
  std::vector<Emission> emissions;
  for (size_t b = 0; b < batch.size(); ++b) {
    const Sequence &own = *batch[b];
    size_t first = b * (rows.drafts + 1);
    const int32_t *tokens = step.read(verdict.tokens) + first;
    Emission &emission =
        emissions.emplace_back(Emission{own.request.id,
                                        {tokens, tokens + counts[b]},
                                        step.read(verdict.accepted)[b]});
    if (own.request.wantsLogprobs) {
      const float *logprobs = step.read<float>(verdict.logprobs) + first;
      emission.logprobs.assign(logprobs, logprobs + counts[b]);
    }
    if (own.request.topLogprobs)
      addLikeliest(b, own.request.topLogprobs, emission);
    emission.cachedTokens = own.cachedTokens;
    emission.status = spec_request_status(step.read(verdict.status)[b]);
    emission.finished = spec_finish(step.read(verdict.finished)[b]);
    // An editor may have asked for fewer tokens than there is room for.
    if (emission.finished == SPEC_FINISH_LENGTH && counts[b] < own.getRoom())
      emission.finished = SPEC_FINISH_NONE;
  }
  return emissions;
}
