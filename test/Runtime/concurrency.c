// RUN: sed 's/$V/300/g; s/$FLOAT/f32/g' %S/../Inputs/draft.mlir > %t.mlir
// RUN: spec-compile %t.mlir --target=cpu,sm_90 --split-vocabulary=1 \
// RUN:     --ptxas=none -o %t.so
// RUN: runtime-concurrency %t.so | FileCheck %s
//
// Many threads at once get what one thread gets.

#include "draft.h"

#include <pthread.h>
#include <stdbool.h>
#include <string.h>

enum { kThreads = 8, kMaxCalls = 2000 };

typedef struct trial {
  const char *path;
  spec_device_kind device;
  int calls;
  /// If null, each call opens and closes a library of its own.
  const spec_library *shared;
  pthread_barrier_t start;
  int tokens[kThreads][kMaxCalls];
} trial;

typedef struct worker {
  trial *trial;
  int index;
  bool keeps_its_errors;
} worker;

static void *work(void *argument) {
  worker *self = argument;
  trial *all = self->trial;
  char absent[32];
  (void)snprintf(absent, sizeof(absent), "absent-%d", self->index);
  pthread_barrier_wait(&all->start);
  for (int i = 0; i < all->calls; ++i) {
    spec_library *own =
        all->shared ? NULL : open_library(all->path, all->device);
    const spec_library *library = own ? own : all->shared;
    size_t bytes = 0;
    spec_workspace_size(library, absent, 1, 0, &bytes);
    all->tokens[self->index][i] = draft(library, self->index * kMaxCalls + i);
    spec_library_close(own);
    self->keeps_its_errors &= strstr(spec_last_error(), absent) != NULL;
  }
  return NULL;
}

static void run_trial(const char *path, spec_device_kind device, int calls,
                      bool shares) {
  static trial all;
  spec_library *library = shares ? open_library(path, device) : NULL;
  all = (trial){
      .path = path, .device = device, .calls = calls, .shared = library};
  pthread_barrier_init(&all.start, NULL, kThreads);
  pthread_t threads[kThreads];
  worker workers[kThreads];
  for (int t = 0; t < kThreads; ++t) {
    workers[t] = (worker){&all, t, true};
    if (pthread_create(threads + t, NULL, work, workers + t) != 0)
      abort();
  }
  for (int t = 0; t < kThreads; ++t)
    pthread_join(threads[t], NULL);
  pthread_barrier_destroy(&all.start);

  library = library ? library : open_library(path, device);
  int agree = 0, repeats = 0, own_errors = 0;
  for (int t = 0; t < kThreads; ++t) {
    own_errors += workers[t].keeps_its_errors;
    for (int i = 0; i < calls; ++i) {
      agree += all.tokens[t][i] == draft(library, t * kMaxCalls + i);
      repeats += i > 0 && all.tokens[t][i] == all.tokens[t][i - 1];
    }
  }
  spec_library_close(library);
  printf("%d agree, %d repeat, %d see their own errors\n", agree, repeats,
         own_errors);
}

int main(int argc, char **argv) {
  // These come first, so that the threads race to load OpenMP and the
  // simulator.
  // CHECK: 800 agree, 0 repeat, 8 see their own errors
  run_trial(argv[1], SPEC_DEVICE_CPU, 100, /*shares=*/false);
  // CHECK-NEXT: 40 agree, 0 repeat, 8 see their own errors
  run_trial(argv[1], SPEC_DEVICE_SIM, 5, /*shares=*/false);

  // CHECK-NEXT: 16000 agree, {{[0-9]}} repeat, 8 see their own errors
  run_trial(argv[1], SPEC_DEVICE_CPU, kMaxCalls, /*shares=*/true);
  // CHECK-NEXT: 80 agree, 0 repeat, 8 see their own errors
  run_trial(argv[1], SPEC_DEVICE_SIM, 10, /*shares=*/true);
  return 0;
}
