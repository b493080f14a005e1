//===- read_probe.c - The machine's read bandwidth ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/runtime.h"

#include <stdatomic.h>

enum { kWordsPerPage = 512, kStreams = 4 };

typedef struct probe {
  const uint64_t *words;
  _Atomic uint64_t checksum;
} probe;

/// Several streams keep more cache misses in flight than one does.
static void read_pages(void *closure, int64_t begin, int64_t end) {
  probe *state = closure;
  const uint64_t *words = state->words + begin * kWordsPerPage;
  int64_t length = (end - begin) * kWordsPerPage / kStreams;
  uint64_t checksum = 0;
  for (int64_t i = 0; i < length; ++i)
    for (int stream = 0; stream < kStreams; ++stream)
      checksum ^= words[stream * length + i];
  atomic_fetch_xor(&state->checksum, checksum);
}

/// Reads whole pages of `data` on the threads that the kernels use, and returns
/// the XOR of their words.
uint64_t read_probe(const void *data, int64_t bytes) {
  probe state = {data, 0};
  spec_threads threads = spec_openmp_threads(/*count=*/0);
  threads.parallel_for(threads.pool, bytes / 8 / kWordsPerPage, read_pages,
                       &state);
  return state.checksum;
}
