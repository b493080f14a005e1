//===- Sequence.h - A request, and how far it has come --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_SEQUENCE_H
#define SPEC_ENGINE_SEQUENCE_H

#include "Cache/Cache.h"
#include "spec/engine.h"

namespace spec::engine {

/// `spec/engine.h` describes most fields.
struct Request {
  /// The rows follow the engine's shape.
  using MaskFiller =
      std::function<void(const std::vector<int32_t> &drafts, uint32_t *masks)>;

  int64_t id = 0;
  std::vector<int32_t> prompt;
  int32_t maxNewTokens = 0;
  spec_sampling sampling = {1, 0, 0, 0, 0, 1, 0, 0};
  uint64_t seed = 0;
  std::vector<int32_t> stopTokens;
  bool wantsLogprobs = false;
  int32_t topLogprobs = 0;
  MaskFiller fillMasks;
  /// What an encoder has read. A summary or a translation repeats it.
  std::vector<int32_t> source;
};

struct Emission {
  /// Ends the sequence with the first `count` of these tokens.
  void stopAfter(size_t count) {
    if (count < tokens.size()) {
      size_t numTop = topTokens.size() / tokens.size() * count;
      topTokens.resize(numTop);
      topLogprobs.resize(numTop);
      logprobs.resize(std::min(count, logprobs.size()));
      tokens.resize(count);
    }
    accepted = std::min<int32_t>(accepted, count);
    finished = SPEC_FINISH_STOP;
  }

  int64_t id = 0;
  std::vector<int32_t> tokens = {};
  int32_t accepted = 0;
  std::vector<float> logprobs = {};
  std::vector<int32_t> topTokens = {};
  std::vector<float> topLogprobs = {};
  int32_t cachedTokens = 0;
  bool isLast = false;
  spec_finish finished = SPEC_FINISH_NONE;
  spec_request_status status = SPEC_REQUEST_OK;
};

/// Its last token is the *root*, from which a step goes on.
struct Sequence {
  explicit Sequence(Request given)
      : request(std::move(given)), tokens(request.prompt) {}

  int32_t getLength() const { return tokens.size(); }
  /// Returns how many tokens it may still get.
  int32_t getRoom() const {
    return request.maxNewTokens - (tokens.size() - request.prompt.size());
  }
  /// Returns how many tokens before the root the target has yet to read.
  int32_t getBacklog() const { return getLength() - 1 - target.length; }
  /// The drafts follow the text.
  int32_t getToken(int32_t index) const {
    return index < getLength() ? tokens[index] : drafts[index - getLength()];
  }

  Request request;
  std::vector<int32_t> tokens;
  Context target, draft;
  int32_t cachedTokens = 0;
  bool wasPreempted = false;

  // This step's.
  int32_t depth = 0;
  /// They are all -1 if the device draws them.
  std::vector<int32_t> drafts;

  // How its drafts have fared.
  /// Those accepted and those tried, as `spec.record_confidence` counts them.
  std::optional<std::array<float, 2>> record;
  /// The source and then the text, if there is a source.
  std::vector<int32_t> lookupText;
  /// The latest lookup, and how many tokens in a row lookups have foreseen.
  std::vector<int32_t> found;
  int32_t streak = 0;
};

/// The sequences that get a token in a step.
using Batch = std::vector<Sequence *>;

/// Returns what `read` gives for each element.
template <typename Range, typename Read>
auto collect(const Range &range, Read read) {
  std::vector<decltype(read(*range.begin()))> values;
  values.reserve(range.size());
  for (const auto &element : range)
    values.push_back(read(element));
  return values;
}

} // namespace spec::engine

#endif // SPEC_ENGINE_SEQUENCE_H
