// RUN: sed 's/$V/300/g; s/$FLOAT/f32/g' %S/../Inputs/draft.mlir > %t.mlir
// RUN: spec-compile %t.mlir --target=cpu,sm_90 --ptxas=none -o %t.so
//
// Without its caches, glibc counts the bytes in use exactly.
// RUN: env GLIBC_TUNABLES=glibc.malloc.tcache_count=0 runtime-leaks %t.so \
// RUN:     | FileCheck %s

#include "draft.h"

#include <dirent.h>
#include <malloc.h>

/// A sanitizer has a heap of its own.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

static int64_t count_heap_bytes(void) {
  if (__sanitizer_get_current_allocated_bytes)
    return (int64_t)__sanitizer_get_current_allocated_bytes();
  struct mallinfo2 heap = mallinfo2();
  return (int64_t)(heap.uordblks + heap.hblkhd);
}

static int count_open_files(void) {
  DIR *folder = opendir("/proc/self/fd");
  if (!folder)
    abort();
  int count = 0;
  while (readdir(folder))
    ++count;
  closedir(folder);
  return count;
}

static const char *path;
static spec_device_kind device;
static spec_library *library;

static void call(int step) { draft(library, step); }

static void fail_to_call(int step) {
  if (spec_call(library, "absent", &(DLTensor){0}, 1, NULL) == SPEC_OK)
    abort();
}

static void reopen(int step) {
  spec_library_close(library);
  library = open_library(path, device);
}

static void call_and_leak(int step) {
  static void **list;
  void **node = (void **)malloc(sizeof(void *));
  *node = (void *)list;
  list = node;
  call(step);
}

static void watch(const char *name, void (*do_step)(int), int steps) {
  enum { kWarmUp = 5 };
  for (int step = 0; step < kWarmUp; ++step)
    do_step(step);
  int files = count_open_files();
  int64_t bytes = count_heap_bytes();
  for (int step = 0; step < steps; ++step)
    do_step(step);
  // The size of a block depends a little on which free one it was cut from.
  bytes = (count_heap_bytes() - bytes) / steps;
  printf("%s: %d bytes a step, and %d files\n", name,
         (int)(bytes > 0 ? bytes : 0), count_open_files() - files);
}

int main(int argc, char **argv) {
  path = argv[1];
  library = open_library(path, device = SPEC_DEVICE_CPU);
  // CHECK: calls: 0 bytes a step, and 0 files
  watch("calls", call, 100000);
  // CHECK-NEXT: failures: 0 bytes a step, and 0 files
  watch("failures", fail_to_call, 100000);
  // CHECK-NEXT: opening: 0 bytes a step, and 0 files
  watch("opening", reopen, 500);
  // CHECK-NEXT: planted: {{[1-9][0-9]*}} bytes a step
  watch("planted", call_and_leak, 1000);
  spec_library_close(library);

  library = open_library(path, device = SPEC_DEVICE_SIM);
  // CHECK-NEXT: simulated calls: 0 bytes a step, and 0 files
  watch("simulated calls", call, 200);
  // CHECK-NEXT: simulated opening: 0 bytes a step, and 0 files
  watch("simulated opening", reopen, 100);
  spec_library_close(library);
  return 0;
}
