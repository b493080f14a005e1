//===- Sampler.cpp - Draws drafts, and accepts them -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Sampler.h"

#include "Support/Math.h"

#include <numeric>

using namespace spec::engine;

//===----------------------------------------------------------------------===//
// Parts
//===----------------------------------------------------------------------===//

const Part &Sampler::getAccept(uint32_t extras, bool hasDrafts) {
  const char *name = extras & kEdited   ? "accept_edited"
                     : extras & kInFull ? "accept_in_full"
                                        : "accept";
  // All short chains share a part.
  int32_t size = shape.getNumDrafts();
  if (!shape.isTree())
    size = roundUpToPowerOfTwo(std::max(size, kUsualDepth));
  return parts.get(name, hasDrafts ? size : 0);
}

void Sampler::prepare(uint32_t extras) {
  getAccept(extras, /*hasDrafts=*/false);
  getAccept(extras, shape.getNumDrafts() != 0);
  if (extras & kTopLogprobs)
    parts.get("top_logprobs", SPEC_MAX_TOP_LOGPROBS);
}

void Sampler::prepareDraws() {
  parts.get("gather_tokens");
  if (needsLaws())
    parts.get("gather_laws");
  for (int32_t count : shape.numChildren)
    if (count)
      parts.get("draw", count);
}

//===----------------------------------------------------------------------===//
// Options
//===----------------------------------------------------------------------===//

static bool hasPenalties(const Sequence *sequence) {
  const spec_sampling &own = sequence->request.sampling;
  return own.repetition_penalty != 1 || own.frequency_penalty != 0 ||
         own.presence_penalty != 0;
}

/// Returns a matrix of these rows, padded with -1.
static Tensor putRows(Step &step, int64_t width,
                      const std::vector<const std::vector<int32_t> *> &rows) {
  std::vector<int32_t> cells(rows.size() * width, kNone);
  for (size_t i = 0; i < rows.size(); ++i)
    if (rows[i])
      std::copy(rows[i]->begin(), rows[i]->end(), &cells[i * width]);
  return step.put(cells, {static_cast<int64_t>(rows.size()), width});
}

void Sampler::putHistory() {
  textWidth = 0;
  auto texts = collect(*batch, [&](const Sequence *own) {
    if (hasPenalties(own))
      textWidth = std::max(textWidth, roundUpToPowerOfTwo(own->getLength()));
    return hasPenalties(own) ? &own->tokens : nullptr;
  });
  history = putRows(step, textWidth ? textWidth + shape.getDepth() : 0, texts);
  ancestors.assign(shape.getDepth(), kNone);
}

void Sampler::start(const Batch &given) {
  batch = &given;
  auto each = [&](auto read) { return step.put(collect(given, read)); };
  auto option = [&](auto spec_sampling::*field) {
    return each([&](Sequence *own) { return own->request.sampling.*field; });
  };
  size_t numStops = 1;
  auto stops = collect(given, [&](const Sequence *own) {
    numStops = std::max(numStops, own->request.stopTokens.size());
    return &own->request.stopTokens;
  });
  options = {{"repetition_penalty", option(&spec_sampling::repetition_penalty)},
             {"frequency_penalty", option(&spec_sampling::frequency_penalty)},
             {"presence_penalty", option(&spec_sampling::presence_penalty)},
             {"temperature", option(&spec_sampling::temperature)},
             {"top_k", option(&spec_sampling::top_k)},
             {"top_p", option(&spec_sampling::top_p)},
             {"min_p", option(&spec_sampling::min_p)},
             {"top_a", option(&spec_sampling::top_a)},
             {"seeds",
              each([](Sequence *own) -> int64_t { return own->request.seed; })},
             {"prompt_lens", each([](Sequence *own) -> int32_t {
                return hasPenalties(own) ? own->request.prompt.size() : 0;
              })},
             {"stop_tokens", putRows(step, numStops, stops)}};
  putHistory();
}

/// Returns those of the first `count` sequences, for a row at this depth.
Arguments Sampler::listOptions(int64_t count, int32_t depth) {
  Arguments arguments = collect(options, [&](const auto &option) {
    return std::pair(option.first, option.second.takeFront(count));
  });
  arguments.emplace_back(
      "history",
      history.takeFront(count).slice(1, 0, textWidth ? textWidth + depth : 0));
  // Only coupled drafts take the noise of their own position.
  int32_t ahead = drawing == Drawing::Coupled ? depth : 0;
  auto find = [&](Sequence *own) { return own->getLength() + ahead; };
  arguments.emplace_back("positions",
                         step.put(collect(*batch, find)).takeFront(count));
  return arguments;
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

Verdict Sampler::addVerdict(Arguments &arguments, int64_t count, int64_t drafts,
                            bool isResult) {
  auto add = [&](const char *name, const Sizes &sizes, DLDataType type = kI32) {
    Tensor tensor = isResult ? step.allocateResult(type, sizes)
                             : step.allocate(type, sizes);
    return arguments.emplace_back(name, tensor).second;
  };
  Verdict verdict{add("tokens", {count, drafts + 1}),
                  add("counts", {count}),
                  add("path", {count, drafts}),
                  add("status", {count}),
                  add("finished", {count}),
                  add("proposed", {count}),
                  add("accepted", {count}),
                  add("raw_logprobs", {count, drafts + 1}, kF32)};
  arguments.emplace_back("processed_logprobs", verdict.logprobs);
  return verdict;
}

void Sampler::gather(const Tensor &grid, const std::vector<int32_t> &cells,
                     const Tensor &tokens) {
  step.gather(parts.get("gather_tokens"), cells,
              grid.reshape({grid.shape[0] * grid.shape[1], 1}), tokens);
}

void Sampler::draw(int32_t row, const Tensor &logits, const Tensor &grid) {
  int64_t count = logits.shape[0];
  std::vector<int32_t> path = shape.getPathTo(row), numbers(count + 1);
  std::iota(numbers.begin(), numbers.end(), 0);
  for (size_t i = 0; textWidth && i < path.size(); ++i) {
    if (std::exchange(ancestors[i], path[i]) == path[i])
      continue;
    std::vector<int32_t> cells(count);
    for (int64_t b = 0; b < count; ++b)
      cells[b] = b * grid.shape[1] + path[i];
    gather(grid, cells, history.takeFront(count).slice(1, textWidth + i, 1));
  }

  int32_t first = shape.firstChild[row], children = shape.numChildren[row];
  Arguments arguments = listOptions(count, path.size());
  arguments.emplace_back("tokens",
                         grid.takeFront(count).slice(1, first, children));
  if (drawing == Drawing::Coupled) {
    // This is what the target does with no drafts. A root's token is not read.
    Tensor offsets = step.put(numbers);
    arguments.insert(arguments.end(),
                     {{"target_logits", logits},
                      {"draft_tokens", step.put(std::vector<int32_t>(count))},
                      {"row_offsets", offsets},
                      {"max_drafts", Tensor::scalar(0)},
                      {"max_new", step.put(std::vector<int32_t>(count, 1))}});
    addVerdict(arguments, count, /*drafts=*/0, /*isResult=*/false);
  } else {
    arguments.insert(arguments.end(),
                     {{"logits", logits},
                      {"slot", Tensor::scalar(first - 1)},
                      {"logprobs", step.allocate(kF32, {count, children})},
                      {"status", step.allocate(kI32, {count})}});
  }
  step.call(parts.get("draw", children), arguments);
}

Verdict Sampler::accept(const Rows &rows, uint32_t extras, int32_t most) {
  auto findRoom = [&](Sequence *own) { return std::min(own->getRoom(), most); };
  Arguments arguments = listOptions(batch->size(), /*depth=*/0);
  arguments.insert(arguments.end(),
                   {{"target_logits", rows.logits},
                    {"draft_tokens", rows.tokens},
                    {"draft_logits", rows.laws},
                    {"allowed", rows.masks},
                    {"row_offsets", step.put(rows.offsets)},
                    {"max_drafts", Tensor::scalar(rows.drafts)},
                    {"max_new", step.put(collect(*batch, findRoom))}});
  Verdict verdict =
      addVerdict(arguments, batch->size(), rows.drafts, /*isResult=*/true);
  step.call(getAccept(extras, rows.drafts != 0), arguments);
  return verdict;
}

std::pair<Tensor, Tensor> Sampler::findLikeliest(const Tensor &logits) {
  Sizes sizes{logits.shape[0], SPEC_MAX_TOP_LOGPROBS};
  Tensor tokens = step.allocateResult(kI32, sizes);
  Tensor logprobs = step.allocateResult(kF32, sizes);
  step.call(parts.get("top_logprobs", SPEC_MAX_TOP_LOGPROBS),
            {{"logits", logits},
             {"tokens", tokens},
             {"logprobs", logprobs},
             {"status", step.allocate(kI32, {sizes[0]})}});
  return {tokens, logprobs};
}
