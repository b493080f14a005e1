//===- NgramDrafter.cpp - Drafts what followed the last tokens before -----===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Drafter/Drafter.h"

using namespace spec::engine;

namespace {
class NgramDrafter : public Drafter {
public:
  NgramDrafter(Parts &parts, int32_t depth) : parts(parts), depth(depth) {}

  void prepare() override { parts.get("host.draft_ngram"); }

  void limit(const Batch &batch) override {
    for (Sequence *sequence : batch) {
      lookUp(*sequence);
      sequence->depth =
          std::min<int32_t>(sequence->depth, sequence->found.size());
    }
  }

  Drawn draft(const Batch &batch) override {
    for (Sequence *own : batch)
      own->drafts.assign(own->found.begin(), own->found.begin() + own->depth);
    return {};
  }

private:
  static std::vector<int32_t> &getText(Sequence &sequence) {
    const std::vector<int32_t> &source = sequence.request.source;
    std::vector<int32_t> &text = sequence.lookupText;
    if (source.empty())
      return sequence.tokens;
    if (text.empty())
      text = source;
    text.insert(text.end(),
                sequence.tokens.begin() + (text.size() - source.size()),
                sequence.tokens.end());
    return text;
  }

  void lookUp(Sequence &sequence) {
    constexpr int32_t kLongestNgram = 6;
    std::vector<int32_t> &text = getText(sequence), &found = sequence.found;
    int32_t length = text.size(), status = 0;
    found.resize(depth);
    parts.get("host.draft_ngram")
        .runOnHost({{"history", Tensor::view(text.data(), {1, length})},
                    {"lengths", Tensor::view(&length, {1})},
                    {"depth", Tensor::scalar(depth)},
                    {"min_n", Tensor::scalar(1)},
                    {"max_n", Tensor::scalar(kLongestNgram)},
                    {"tokens", Tensor::view(found.data(), {1, depth})},
                    {"status", Tensor::view(&status, {1})}});
    found.erase(std::find(found.begin(), found.end(), kNone), found.end());
  }

  Parts &parts;
  int32_t depth;
};
} // namespace

std::unique_ptr<Drafter> spec::engine::makeNgramDrafter(Parts &parts,
                                                        const Shape &shape) {
  return std::make_unique<NgramDrafter>(parts, shape.getDepth());
}
