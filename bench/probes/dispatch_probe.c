//===- dispatch_probe.c - What it costs to start and end a stage ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Each probe runs `count` stages that do nothing, on the threads that the
// kernels use.

#include "cpu/team.h"
#include "spec/runtime.h"

typedef struct probe {
  int64_t count;
  void (*barrier)(void);
} probe;

/// Counts the shares that a thread has run.
static _Thread_local int64_t num_shares;

static void count_share(void *closure, int64_t begin, int64_t end) {
  ++num_shares;
}

/// Returns the shares that this thread ran beyond its own.
static int64_t run_stages(int64_t count, const spec_threads *threads) {
  num_shares = 0;
  for (int64_t i = 0; i < count; ++i)
    threads->parallel_for(threads->pool, threads->num_threads, count_share,
                          NULL);
  return num_shares - count;
}

static void lead(void *count, const spec_threads *team) {
  *(int64_t *)count = run_stages(*(int64_t *)count, team);
}

static void pass_barriers(void *closure, int64_t begin, int64_t end) {
  const probe *own = closure;
  for (int64_t i = 0; i < own->count; ++i)
    own->barrier();
}

/// Returns the shares that the leader took over from other threads.
int64_t team_probe(int64_t count) {
  spec_threads threads = spec_openmp_threads(/*count=*/0);
  spec_run_as_team(&threads, lead, &count);
  return count;
}

void region_probe(int64_t count) {
  spec_threads threads = spec_openmp_threads(/*count=*/0);
  run_stages(count, &threads);
}

/// `barrier` is `GOMP_barrier`, which `#pragma omp barrier` calls.
void barrier_probe(int64_t count, void (*barrier)(void)) {
  spec_threads threads = spec_openmp_threads(/*count=*/0);
  threads.parallel_for(threads.pool, threads.num_threads, pass_barriers,
                       &(probe){count, barrier});
}
