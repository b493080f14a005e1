// RUN: spec-compile %S/../Inputs/stack.mlir --target=cpu,sm_90 --ptxas=none \
// RUN:     -o %t.so
// RUN: spec-compile %S/../Inputs/workspaces.mlir -o %t.workspaces.so
// RUN: runtime-bound %t.so %t.workspaces.so | FileCheck %s

#include "support.h"

#include <stdlib.h>
#include <string.h>

enum { kBatch = 64, kWidth = 2048, kLayers = 3 };
enum { kX, kGains, kCount = kGains + kLayers, kY, kNumArguments };

static size_t num_allocations;

#if defined(__has_feature) && __has_feature(address_sanitizer)
#include <sanitizer/allocator_interface.h>

static void on_malloc(const volatile void *block, size_t size) {
  ++num_allocations;
}
static void on_free(const volatile void *block) {}
__attribute__((constructor)) static void watch_the_heap(void) {
  __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}
#else
// NOLINTNEXTLINE(bugprone-reserved-identifier)
void *__libc_malloc(size_t size);

__attribute__((visibility("default"))) void *malloc(size_t size) {
  ++num_allocations;
  return __libc_malloc(size);
}
#endif

static float x[kBatch][kWidth], gains[kLayers][kWidth], y[kBatch][kWidth / 2];
static int32_t count;
static int64_t x_shape[] = {kBatch, kWidth}, y_shape[] = {kBatch, kWidth / 2};
static DLTensor arguments[kNumArguments];
static _Alignas(16) char workspace[4 * sizeof(x)];

static void reset(void) {
  for (int i = 0; i < kWidth; ++i) {
    for (int row = 0; row < kBatch; ++row)
      x[row][i] = 1;
    for (int layer = 0; layer < kLayers; ++layer)
      gains[layer][i] = (float)layer + 2;
  }
  count = kLayers;
  arguments[kX] = view(x, kDLFloat, 32, 2, x_shape);
  for (int layer = 0; layer < kLayers; ++layer)
    arguments[kGains + layer] =
        view(gains[layer], kDLFloat, 32, 1, x_shape + 1);
  arguments[kCount] = view(&count, kDLInt, 32, 0, NULL);
  arguments[kY] = view(y, kDLFloat, 32, 2, y_shape);
}

static spec_bound_call *bind_stack(const spec_library *library, size_t bytes) {
  spec_bound_call *call = NULL;
  spec_result result = spec_bind(library, "stack", arguments, kNumArguments,
                                 workspace, bytes, &call);
  if (result != SPEC_OK)
    report(result);
  return call;
}

static void run(const spec_bound_call *call, const spec_threads *threads) {
  spec_call_options options = {.threads = threads};
  if (spec_run(call, &options) != SPEC_OK)
    puts(spec_last_error());
}

static void test_sizes(const spec_library *library) {
  int64_t shape[8];
  DLTensor output = {.shape = shape};
  report(spec_describe_outputs(library, "stack", arguments, kY, &output, 1));
  // CHECK: 0: ok
  // CHECK-NEXT: rank 2, [64, 1024], 32 bits
  printf("rank %d, [%d, %d], %d bits\n", output.ndim, (int)shape[0],
         (int)shape[1], output.dtype.bits);

  size_t bytes = 0;
  spec_call_plan plan = {0};
  spec_workspace_size(library, "stack", kBatch, /*drafts=*/0, &bytes);
  spec_plan_call(library, "stack", arguments, kNumArguments, &plan);
  // CHECK-NEXT: the capacity covers the call: 1
  printf("the capacity covers the call: %d\n", bytes >= plan.workspace_bytes);
  // CHECK-NEXT: the call needs a workspace of {{[0-9]+}} bytes, but got
  bind_stack(library, plan.workspace_bytes - 1);
}

/// Layer i adds i + 2 to each element of a row whose elements are equal.
static void test_runs(const spec_library *library) {
  spec_bound_call *call = bind_stack(library, sizeof(workspace));
  // It has kept the scalar's value, and none of the DLTensors.
  count = 1;
  memset(arguments, 0, sizeof(arguments));
  run(call, NULL);
  float first = y[0][0];
  for (int i = 0; i < kWidth; ++i)
    gains[1][i] = 10;
  run(call, NULL);
  printf("%g, then %g\n", first, y[kBatch - 1][kWidth / 2 - 1]);
  spec_unbind(call);
  reset();
}

static void count_regions(void *regions, int64_t items, spec_task task,
                          void *closure) {
  ++*(int *)regions;
  task(closure, 0, items);
}

static void test_costs(const spec_library *library) {
  size_t before = num_allocations;
  spec_bound_call *call = bind_stack(library, sizeof(workspace));
  size_t bound = num_allocations;
  int regions = 0;
  for (int i = 0; i < 5; ++i)
    run(call, &(spec_threads){count_regions, &regions, /*num_threads=*/2});
  size_t after = num_allocations;
  // CHECK-NEXT: binding allocates 1 times; 5 runs allocate 0, in 5 regions
  printf("binding allocates %zu times; 5 runs allocate %zu, in %d regions\n",
         bound - before, after - bound, regions);
  spec_unbind(call);
}

static void test_errors(const spec_library *library) {
  // CHECK-NEXT: 2: {{.*}}spec.element{{.*}}3
  count = kLayers + 1;
  bind_stack(library, sizeof(workspace));
  reset();
  // CHECK-NEXT: 2: 'gains[2]' must be [2048], but it is [64]
  arguments[kGains + 2].shape = x_shape;
  bind_stack(library, sizeof(workspace));
  reset();
  // CHECK-NEXT: 1: the call is null
  report(spec_run(NULL, NULL));
}

static void test_workspaces(const char *path) {
  spec_library *library = open_library(path, SPEC_DEVICE_CPU);
  size_t bytes = 0;
  // CHECK-NEXT: also depends on a size that may shrink as the batch grows
  report(spec_workspace_size(library, "remainder", 4, 0, &bytes));
  // CHECK-NEXT: 0: ok
  report(spec_workspace_size(library, "stepped", 4, 0, &bytes));
  spec_library_close(library);
}

int main(int argc, char **argv) {
  reset();
  spec_library *cpu = open_library(argv[1], SPEC_DEVICE_CPU);
  spec_library *simulated = open_library(argv[1], SPEC_DEVICE_SIM);
  test_sizes(cpu);
  test_costs(cpu);
  test_errors(cpu);
  test_workspaces(argv[2]);
  // CHECK-COUNT-2: {{^}}10, then 17{{$}}
  test_runs(cpu);
  test_runs(simulated);
  spec_library_close(cpu);
  spec_library_close(simulated);
  return 0;
}
