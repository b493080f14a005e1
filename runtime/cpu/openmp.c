//===- openmp.c - The default parallel-for --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// OpenMP is found at run time, not linked. A host such as PyTorch brings its
// own, and a second pool of spinning threads would fight it for cores. GNU's
// and LLVM's runtimes both export the GOMP entry point.

#include "cpu/openmp.h"

#include "spec/runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

static struct {
  void (*parallel)(void (*body)(void *), void *data, unsigned threads,
                   unsigned flags);
  int (*get_max_threads)(void);
  int (*get_num_threads)(void);
  int (*get_thread_num)(void);
} openmp;

/// GNU's pool does not survive a fork: a child that used it would hang.
static void forget_openmp(void) { openmp.parallel = NULL; }

static void *find_runtime(void) {
  // A wheel may give its copy another name, so look for the function first.
  Dl_info host;
  void *function = dlsym(RTLD_DEFAULT, "GOMP_parallel");
  if (function && dladdr(function, &host)) {
    void *handle = dlopen(host.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    if (handle)
      return handle;
  }

  static const char *const kNames[] = {"libgomp.so.1", "libomp.so.5",
                                       "libomp.so", "libiomp5.so"};
  static const int kModes[] = {RTLD_NOW | RTLD_NOLOAD, RTLD_NOW};
  for (size_t m = 0; m < sizeof(kModes) / sizeof(*kModes); ++m) {
    for (size_t n = 0; n < sizeof(kNames) / sizeof(*kNames); ++n) {
      void *handle = dlopen(kNames[n], kModes[m]);
      if (handle)
        return handle;
    }
  }
  return NULL;
}

static void load_openmp(void) {
  void *handle = find_runtime();
  if (!handle)
    return;
  *(void **)&openmp.get_max_threads = dlsym(handle, "omp_get_max_threads");
  *(void **)&openmp.get_num_threads = dlsym(handle, "omp_get_num_threads");
  *(void **)&openmp.get_thread_num = dlsym(handle, "omp_get_thread_num");
  if (openmp.get_max_threads && openmp.get_num_threads && openmp.get_thread_num)
    *(void **)&openmp.parallel = dlsym(handle, "GOMP_parallel");
}

static pthread_once_t loaded = PTHREAD_ONCE_INIT;

/// The host may have started the pool before our first call, so a child gives
/// OpenMP up whether or not its parent called us.
static void leave_child_serial(void) {
  pthread_once(&loaded, forget_openmp);
  forget_openmp();
}

__attribute__((constructor)) static void watch_for_forks(void) {
  pthread_atfork(NULL, NULL, leave_child_serial);
}

typedef struct work {
  int64_t count;
  spec_task task;
  void *closure;
} work;

/// Fixed shares let a second sweep of a row find it in the same core's cache.
static void do_share(void *data) {
  const work *all = data;
  int64_t threads = openmp.get_num_threads(), thread = openmp.get_thread_num();
  int64_t begin = all->count * thread / threads;
  int64_t end = all->count * (thread + 1) / threads;
  if (begin < end)
    all->task(all->closure, begin, end);
}

/// `pool` is the number of threads.
static void run_on_openmp(void *pool, int64_t count, spec_task task,
                          void *closure) {
  work all = {count, task, closure};
  if (count == 1)
    task(closure, 0, 1);
  else
    openmp.parallel(do_share, &all, (uintptr_t)pool, /*flags=*/0);
}

static void run_serially(void *pool, int64_t count, spec_task task,
                         void *closure) {
  task(closure, 0, count);
}

const spec_threads spec_serial_threads = {run_serially, NULL, 1};

spec_threads spec_openmp_threads(int32_t count) {
  pthread_once(&loaded, load_openmp);
  if (!openmp.parallel)
    return spec_serial_threads;
  if (count <= 0) {
    // OpenMP counts the machine's CPUs, of which a container may get a few.
    int32_t offered = openmp.get_max_threads(),
            allowed = spec_allowed_threads();
    count = offered < allowed ? offered : allowed;
  }
  return count > 1
             ? (spec_threads){run_on_openmp, (void *)(uintptr_t)count, count}
             : spec_serial_threads;
}
