//===- fma_probe.c - The machine's rate of multiply-adds ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Each probe runs on the threads that the kernels use, touches no memory, and
// returns how many floating-point operations it did.

#include "spec/runtime.h"

#include <stddef.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

/// The sums are enough to hide the latency, and fit AVX2's registers.
enum { kSteps = 1 << 19, kSums = 12 };

static int64_t run_on_each_thread(spec_task task, int64_t products_per_step) {
  spec_threads threads = spec_openmp_threads(/*count=*/0);
  threads.parallel_for(threads.pool, threads.num_threads, task, NULL);
  return 2 * products_per_step * kSums * kSteps * threads.num_threads;
}

// What is volatile can neither be folded nor dropped.
#define DEFINE_PROBE(name, Vector, products_per_step, step)                    \
  static void name##_task(void *closure, int64_t begin, int64_t end) {         \
    volatile Vector opaque = {0};                                              \
    Vector a = opaque, b = opaque, sums[kSums];                                \
    for (int s = 0; s < kSums; ++s)                                            \
      sums[s] = opaque;                                                        \
    for (int i = 0; i < kSteps; ++i)                                           \
      for (int s = 0; s < kSums; ++s)                                          \
        sums[s] = step(a, b, sums[s]);                                         \
    for (int s = 0; s < kSums; ++s)                                            \
      opaque = sums[s];                                                        \
  }                                                                            \
  int64_t name(void) {                                                         \
    return run_on_each_thread(name##_task, products_per_step);                 \
  }

typedef float floats __attribute__((vector_size(16)));

static floats multiply_add(floats a, floats b, floats sum) {
  return a * sum + b;
}
DEFINE_PROBE(fma_128, floats, 4, multiply_add)

#ifdef __FMA__
DEFINE_PROBE(fma_256, __m256, 8, _mm256_fmadd_ps)
#endif

#ifdef __AVX512F__
DEFINE_PROBE(fma_512, __m512, 16, _mm512_fmadd_ps)
#endif

#ifdef __AVX512BF16__
static __m512 add_pairs(__m512 a, __m512 b, __m512 sum) {
  return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
}
DEFINE_PROBE(dot_bf16, __m512, 32, add_pairs)
#endif
