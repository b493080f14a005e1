//===- draft.h - Calls a library of Inputs/draft.mlir ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TEST_RUNTIME_DRAFT_H
#define SPEC_TEST_RUNTIME_DRAFT_H

#include "support.h"

enum { kVocabulary = 300, kBatch = 2 };

/// Draws a token for each request, and returns them as one number.
static inline int draft(const spec_library *library, int64_t seed) {
  float logits[kBatch * kVocabulary], temperatures[kBatch];
  int64_t seeds[kBatch], shape[] = {kBatch, kVocabulary};
  int32_t slot = 0, tokens[kBatch], status[kBatch];
  for (int i = 0; i < kBatch * kVocabulary; ++i)
    logits[i] = (float)((i + seed) % 97) / 32;
  for (int i = 0; i < kBatch; ++i) {
    temperatures[i] = 1;
    seeds[i] = kBatch * seed + i;
  }
  DLTensor arguments[] = {view(logits, kDLFloat, 32, 2, shape),
                          view(temperatures, kDLFloat, 32, 1, shape),
                          view(seeds, kDLInt, 64, 1, shape),
                          view(seeds, kDLInt, 64, 1, shape),
                          view(&slot, kDLInt, 32, 0, NULL),
                          view(tokens, kDLInt, 32, 1, shape),
                          view(status, kDLInt, 32, 1, shape)};
  _Alignas(16) char workspace[4096];
  spec_call_options options = {workspace, sizeof(workspace), NULL, NULL};
  require(spec_call(library, "draft", arguments, 7, &options));
  return tokens[0] * kVocabulary + tokens[1];
}

#endif // SPEC_TEST_RUNTIME_DRAFT_H
