//===- Engine.cpp - The loop of generation --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Engine.h"

#include "Support/Error.h"

#include <numeric>

using namespace spec::engine;

/// The rows of a pass that reads prompts. It has fewer while others wait for
/// their next token.
constexpr int32_t kRowsAlone = 512, kRowsBesideOthers = 128;

//===----------------------------------------------------------------------===//
// Requests
//===----------------------------------------------------------------------===//

int32_t Engine::getMaxLength() const {
  int64_t slots = recipe.target.positions;
  if (target->getCache() && !options.isOneBatch)
    slots = std::min(slots, int64_t(budget.pages) * kPageSize);
  // The last token is never read.
  return std::min<int64_t>(slots + 1, INT32_MAX);
}

void Engine::submit(Request request) {
  int64_t length = request.prompt.size(), most = getMaxLength();
  if (length == 0)
    fail(SPEC_ERROR_ARGUMENT, "the prompt is empty");
  if (request.maxNewTokens < 0)
    fail(SPEC_ERROR_ARGUMENT, "max_new_tokens must be 0 or more, not ",
         request.maxNewTokens);
  if (length + request.maxNewTokens > most)
    fail(SPEC_ERROR_ARGUMENT, "the prompt has ", length, " tokens, so ",
         request.maxNewTokens, " more would pass ",
         most > recipe.target.positions ? "the model's limit"
                                        : "the cache's room",
         " of ", most - 1, " positions");
  if (request.topLogprobs < 0 || request.topLogprobs > SPEC_MAX_TOP_LOGPROBS)
    fail(SPEC_ERROR_ARGUMENT, "top_logprobs must be from 0 to ",
         SPEC_MAX_TOP_LOGPROBS, ", not ", request.topLogprobs);
  // The host's model may read more tokens than it has logits for.
  for (const auto *tokens : {&request.prompt, &request.stopTokens})
    for (int32_t token : *tokens)
      if (token < 0 ||
          (token >= recipe.target.vocabulary && target->getCache()))
        fail(SPEC_ERROR_ARGUMENT, "token ", token,
             " is outside the model's vocabulary of ",
             recipe.target.vocabulary);
  queue.submit(std::move(request));
}

void Engine::loadHidden(int64_t id, int32_t first, const Tensor &rows) {
  target->getCache()->loadHidden(queue.find(id).target, first, rows);
  device->wait();
}

//===----------------------------------------------------------------------===//
// Planning a step
//===----------------------------------------------------------------------===//

Engine::Work Engine::plan() {
  queue.makeRoom();
  queue.admit();
  int32_t numReady =
      std::count_if(queue.running.begin(), queue.running.end(),
                    [](Sequence &own) { return !own.getBacklog(); });
  // The host's model reads a prompt in its own way.
  int32_t rows =
      !target->getCache() ? INT32_MAX
      : options.isOneBatch || numReady == 0
          ? kRowsAlone
          : std::max(kRowsBesideOthers - numReady, kRowsBesideOthers / 2);

  // A prompt's pass gives the first token too, unless drafts must precede that.
  bool joinsRoots = !drafter || (scheduler && scheduler->learns());
  std::vector<Piece> pieces = queue.choosePrompts(rows);
  Work work;
  for (Sequence &own : queue.running)
    if (!own.getBacklog())
      work.batch.push_back(&own);
  for (const Piece &piece : pieces) {
    work.promptRows += piece.count;
    if (joinsRoots && piece.count == piece.sequence->getBacklog())
      work.batch.push_back(piece.sequence);
    else
      work.prompts.push_back(piece);
  }
  if (options.isOneBatch && work.batch.size() < queue.running.size())
    return {{}, pieces, work.promptRows};
  return work;
}

void Engine::chooseDepths(Work &work) {
  const Batch &batch = work.batch;
  int64_t deepest = options.shape.getDepth(), listed = deepest;
  if (!options.depths.empty())
    check(spec_depth_for_batch(options.depths.data(), options.depths.size(),
                               batch.size(), &listed));
  // A pass that reads prompts has no idle arithmetic for drafts to use.
  if (work.promptRows && scheduler && scheduler->learns())
    listed = 0;
  for (Sequence *own : batch) {
    // The target's own token fills a sequence's last place.
    own->depth = std::min<int64_t>({deepest, listed, own->getRoom() - 1});
    own->drafts.clear();
  }
  if (!drafter || batch.empty())
    return;

  target->limit(batch);
  drafter->limit(batch);
  if (scheduler)
    scheduler->choose(batch);
  int32_t least = INT32_MAX;
  for (Sequence *own : batch) {
    if (!target->reserve(*own,
                         own->getLength() + options.shape.draftsTo[own->depth]))
      own->depth = 0;
    least = std::min(least, own->depth);
  }
  if (options.isInStep)
    for (Sequence *own : batch)
      own->depth = least;
}

/// The deepest sequences come first, so that those of a level are a prefix.
Drawn Engine::draft(Work &work) {
  Batch &batch = work.batch;
  step.phase = Draft;
  if (std::any_of(batch.begin(), batch.end(),
                  [](auto *own) { return own->depth; }))
    work.backlogRows =
        drafter->catchUp(batch, options.isOneBatch ? INT32_MAX : kRowsAlone);
  std::sort(batch.begin(), batch.end(), [](auto *a, auto *b) {
    return std::pair(-a->depth, a->request.id) <
           std::pair(-b->depth, b->request.id);
  });
  sampler.start(batch);
  return batch[0]->depth ? drafter->draft(batch) : Drawn();
}

//===----------------------------------------------------------------------===//
// Ending a step
//===----------------------------------------------------------------------===//

void Engine::account(const Work &work, const std::vector<Emission> &emissions) {
  const PassCost &cost = recipe.target.cost;
  int32_t rows = 0;
  for (size_t b = 0; b < work.batch.size(); ++b) {
    const Sequence &own = *work.batch[b];
    int32_t context = own.getLength() - 1, count = emissions[b].tokens.size();
    int32_t proposed = verifier.countProposed(b);
    statistics.countStep(options.shape.depths[proposed], proposed,
                         emissions[b].accepted, count);
    statistics.plainFlops += Statistics::countFlops(cost, context, count);
    statistics.countRows(cost, context, 1 + own.drafts.size());
    statistics.promptPassTokens += work.promptRows ? count : 0;
    rows += 1 + own.drafts.size();
  }
  statistics.passes += rows != 0;
  statistics.bytesRead += cost.getWeightBytes(rows);
}

void Engine::advance(const Work &work, std::vector<Emission> &emissions) {
  for (const Piece &piece : work.prompts)
    target->advance(*piece.sequence, piece.first + piece.count);
  for (size_t b = 0; b < work.batch.size(); ++b) {
    Sequence &own = *work.batch[b];
    Emission &emission = emissions[b];
    emission.isLast = emission.finished || emission.status;
    own.tokens.insert(own.tokens.end(), emission.tokens.begin(),
                      emission.tokens.end());
    target->advance(own, own.getLength() - 1);
    if (drafter)
      drafter->advance(own, emission.tokens.size());
  }
  if (scheduler && !work.batch.empty())
    scheduler->observe(work.batch, collect(emissions, [](auto &own) -> int32_t {
                         return own.tokens.size();
                       }));
}

void Engine::publishStatistics() {
  statistics.running = queue.running.size();
  statistics.waiting = queue.waiting.size();
  if (const Cache *cache = target->getCache(); cache && !options.isOneBatch)
    statistics.cacheUsage =
        1 - double(cache->countAvailablePages()) / budget.pages;
  std::lock_guard lock(mutex);
  published = statistics;
}

Statistics Engine::getStatistics() const {
  std::lock_guard lock(mutex);
  return published;
}

std::vector<Emission> Engine::run() {
  stopwatch.restart();
  step.restart();
  std::vector<Emission> ended = queue.receive();
  Work work = plan();
  if (work.batch.empty() && work.prompts.empty()) {
    publishStatistics();
    return ended;
  }
  double bytesBefore = statistics.bytesRead;
  chooseDepths(work);
  stopwatch.lap(Schedule);

  Drawn drawn = work.batch.empty() ? Drawn() : draft(work);
  verifier.verify(work.batch, drawn, work.prompts);
  step.launch();
  // While a GPU runs the step, new requests get their prefixes and pages.
  queue.admit();
  step.wait();

  std::vector<Emission> emissions = verifier.collectEmissions(work.batch);
  if (callbacks.review && !emissions.empty())
    callbacks.review(emissions);
  account(work, emissions);
  advance(work, emissions);
  stopwatch.lap(Host);

  Seconds seconds = stopwatch.getSeconds();
  if (work.promptRows) {
    // All of such a step counts as the prompt's, apart from the host's streams.
    double whole = std::accumulate(seconds.begin(), &seconds[Stream], 0.0);
    std::fill(seconds.begin(), &seconds[Stream], 0);
    seconds[Prompt] = whole;
    statistics.bytesRead = bytesBefore;
    if (scheduler)
      scheduler->timePrompts(work.promptRows + work.batch.size(), whole);
  } else if (scheduler && statistics.passes > 1 && !work.backlogRows) {
    // The host's model may have done the first step's work with the prompts,
    // and catching up says nothing of what later drafts cost.
    scheduler->time(work.batch, seconds);
  }
  for (int phase = 0; phase < kNumPhases; ++phase)
    statistics.seconds[phase] += seconds[phase];

  queue.end(emissions);
  publishStatistics();
  emissions.insert(emissions.end(), ended.begin(), ended.end());
  return emissions;
}
