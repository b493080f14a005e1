//===- backend.c - Runs stages on the CPU ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "cpu/openmp.h"
#include "cpu/team.h"
#include "error.h"
#include "library.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/// About what a thread sweeps in the time that it takes to wake one.
static const int64_t kMinParallelLogits = 16384;

#if defined(__x86_64__)
#include <cpuid.h>

/// Older compilers know neither the levels' names nor all of their features.
static bool has_level_3(void) {
  unsigned unused = 0, basic = 0, extended = 0;
  __get_cpuid(1, &unused, &unused, &basic, &unused);
  __get_cpuid(0x80000001, &unused, &unused, &extended, &unused);
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
         (basic & bit_F16C) && (basic & bit_MOVBE) && (extended & bit_LZCNT);
}

static bool has_level_4(void) {
  return has_level_3() && __builtin_cpu_supports("avx512f") &&
         __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512cd") &&
         __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

static bool has_vnni(void) {
  return has_level_4() && __builtin_cpu_supports("avx512vnni");
}

static bool has_bf16_dot(void) {
  // Leaf 7, subleaf 1.
  unsigned features = 0, unused = 0;
  __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
  return has_vnni() && (features & bit_AVX512BF16);
}
#endif

/// Lists the targets that this CPU runs, the best last.
static int list_targets(spec_capability *targets) {
  int count = 0;
#if defined(__x86_64__)
  targets[count++] = (spec_capability){SPEC_ARCHITECTURE_X86_64, 1, "x86-64"};
  if (has_level_3())
    targets[count++] =
        (spec_capability){SPEC_ARCHITECTURE_X86_64, 3, "x86-64-v3"};
  if (has_level_4())
    targets[count++] =
        (spec_capability){SPEC_ARCHITECTURE_X86_64, 4, "x86-64-v4"};
  if (has_vnni())
    targets[count++] = (spec_capability){SPEC_ARCHITECTURE_X86_64,
                                         SPEC_X86_LEVEL_VNNI, "x86-64-v4-vnni"};
  if (has_bf16_dot())
    targets[count++] = (spec_capability){SPEC_ARCHITECTURE_X86_64,
                                         SPEC_X86_LEVEL_BF16, "x86-64-v4-bf16"};
#elif defined(__aarch64__)
  targets[count++] = (spec_capability){SPEC_ARCHITECTURE_AARCH64, 1, "aarch64"};
#else
#error "spec-kernels runs on x86-64 and AArch64"
#endif
  return count;
}

static spec_result probe(spec_device device, spec_capability *capability) {
  spec_capability targets[5];
  int count = list_targets(targets);
  const char *wanted = getenv("SPEC_CPU_TARGET");
  spec_list known = {0};
  for (int i = count - 1; i >= 0; --i) {
    *capability = targets[i];
    if (!wanted || !*wanted || strcmp(wanted, capability->target) == 0)
      return SPEC_OK;
    spec_list_add(&known, "%s", capability->target);
  }
  return spec_fail(SPEC_ERROR_NO_TARGET,
                   "SPEC_CPU_TARGET is '%s', but this CPU runs only %s", wanted,
                   known.text);
}

static spec_result load(spec_library *library, const spec_capability *cpu) {
  return SPEC_OK;
}

static void unload(spec_library *library) {}

static spec_result find_stage(const spec_library *library,
                              const spec_table_stage *stage, void **function) {
  const char *symbol = spec_text(library->table, stage->symbol);
  *function = dlsym(library->handle, symbol);
  if (!*function)
    return spec_fail(SPEC_ERROR_LIBRARY, "the library lacks its stage '%s'",
                     symbol);
  return SPEC_OK;
}

static void run_requests(const spec_launch *launch, int64_t begin, int64_t end,
                         const spec_threads *threads) {
  for (int64_t request = begin; request < end; ++request)
    for (uint32_t s = 0; s < launch->variant->stages.count; ++s)
      ((spec_cpu_stage)launch->functions[s])(launch->words, request, threads);
}

static void run_requests_serially(void *launch, int64_t begin, int64_t end) {
  run_requests(launch, begin, end, &spec_serial_threads);
}

/// Threads share the work of each request where that is long and requests are
/// few, which balances requests that differ. Otherwise they share the requests.
static bool should_share_requests(const spec_launch *launch, int64_t threads) {
  int64_t count = launch->count, work = (int64_t)launch->kernel->work;
  bool is_short = work < kMinParallelLogits * threads / 2;
  return count > 1 && count * work >= kMinParallelLogits &&
         (is_short || count >= 16 * threads);
}

static spec_result launch_on_threads(void *closure, const spec_launch *launch) {
  const spec_threads *threads = closure;
  if (should_share_requests(launch, threads->num_threads))
    threads->parallel_for(threads->pool, launch->count, run_requests_serially,
                          (void *)launch);
  else
    run_requests(launch, 0, launch->count, threads);
  return SPEC_OK;
}

static void launch_all(void *launches, const spec_threads *team) {
  const spec_launches *all = launches;
  // Their checks have passed, and a CPU's launch cannot fail.
  (void)all->for_each(all->source, launch_on_threads, (void *)team);
}

static spec_result run(const spec_library *library,
                       const spec_launches *launches,
                       const spec_call_options *options) {
  spec_threads threads =
      options->threads ? *options->threads : spec_openmp_threads(/*count=*/0);
  if (!threads.parallel_for)
    return spec_fail(SPEC_ERROR_ARGUMENT, "the threads have no parallel_for");
  // One kernel may be too small to wake a thread for.
  if (launches->count == 1)
    launch_all((void *)launches, &threads);
  else
    spec_run_as_team(&threads, launch_all, (void *)launches);
  return SPEC_OK;
}

const spec_backend spec_cpu_backend = {probe, load, find_stage, run, unload};
