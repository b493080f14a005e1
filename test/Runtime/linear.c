// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %python -c "from linear_sources import *; \
// RUN:     layer = Layer(70, 512, 'i4', up=True); \
// RUN:     head = Layer(70, 512, 'i4'); \
// RUN:     print(layer.linear(), head.accept(name='greedy'), \
// RUN:           head.accept([], name='sampled'))" > linear.mlir
// RUN: spec-compile linear.mlir --target=cpu,sm_90 --rows=2,7 \
// RUN:     --depths=1,3 --split-vocabulary=1 --split-batch=4 --ptxas=none \
// RUN:     -o linear.so
// RUN: runtime-linear | FileCheck %s --implicit-check-not=little

#include "support.h"

#include <stdlib.h>

enum { kInputs = 512, kOutputs = 70, kPanels = 2, kWords = 16 * 288 };
enum { kMaxBatch = 9, kMaxDrafts = 3, kMaxRows = kMaxBatch * (kMaxDrafts + 1) };
enum { kX, kWeight, kUp, kY };

/// Each has room to be shifted.
static _Alignas(16) float x[kMaxRows * kInputs + 4], y[kMaxRows * kOutputs];
static _Alignas(16) int32_t weights[2][kPanels * kWords + 4];
static int64_t zeros[kMaxRows];
static int32_t results[4][kMaxRows];

static int64_t weight_shape[] = {kPanels, kWords};

/// Its tensors point into it.
typedef struct call {
  const char *entry;
  DLTensor arguments[9];
  size_t count;
  int64_t x_shape[3], y_shape[2], draft_shape[2];
} call;

static void add(call *c, DLTensor tensor) { c->arguments[c->count++] = tensor; }

static void describe_linear(call *c, int64_t rows) {
  *c =
      (call){"linear", .x_shape = {rows, kInputs}, .y_shape = {rows, kOutputs}};
  add(c, view(x, kDLFloat, 32, 2, c->x_shape));
  add(c, view(weights[0], kDLInt, 32, 2, weight_shape));
  add(c, view(weights[1], kDLInt, 32, 2, weight_shape));
  add(c, view(y, kDLFloat, 32, 2, c->y_shape));
}

static void describe_head(call *c, const char *entry, int64_t batch,
                          int64_t drafts) {
  *c = (call){entry, .x_shape = {batch, drafts + 1, kInputs},
              .draft_shape = {batch, drafts}};
  add(c, view(x, kDLFloat, 32, 3, c->x_shape));
  add(c, view(weights[0], kDLInt, 32, 2, weight_shape));
  add(c, view(zeros, kDLInt, 32, 2, c->draft_shape));
  add(c, view(zeros, kDLInt, 64, 1, c->x_shape));
  add(c, view(zeros, kDLInt, 64, 1, c->x_shape));
  add(c, view(results[0], kDLInt, 32, 2, c->x_shape));
  add(c, view(results[1], kDLInt, 32, 1, c->x_shape));
  add(c, view(results[2], kDLInt, 32, 2, c->draft_shape));
  add(c, view(results[3], kDLInt, 32, 1, c->x_shape));
}

static spec_call_plan plan(const spec_library *library, const call *c) {
  spec_call_plan planned;
  require(spec_plan_call(library, c->entry, c->arguments, c->count, &planned));
  return planned;
}

static size_t promise(const spec_library *library, const char *entry,
                      int64_t batch, int64_t drafts) {
  size_t bytes = 0;
  require(spec_workspace_size(library, entry, batch, drafts, &bytes));
  return bytes;
}

/// The simulator refuses any access past the `bytes` that a call plans for.
static void run(const spec_library *library, const call *c, size_t bytes) {
  spec_call_options options = {.workspace = malloc(bytes + 1),
                               .workspace_bytes = bytes};
  report(spec_call(library, c->entry, c->arguments, c->count, &options));
  free(options.workspace);
}

/// A promise covers its own call, and is no less than that for a smaller one.
static void check_promise(const spec_library *library, const call *c,
                          int64_t batch, int64_t drafts) {
  size_t bytes = promise(library, c->entry, batch, drafts);
  if (bytes < plan(library, c).workspace_bytes ||
      bytes < promise(library, c->entry, batch ? batch - 1 : 0, drafts) ||
      bytes < promise(library, c->entry, batch, drafts ? drafts - 1 : 0))
    printf("too little for %s at %d, %d\n", c->entry, (int)batch, (int)drafts);
}

static void test_workspace(const spec_library *library) {
  call c;
  for (int rows = 0; rows <= kMaxRows; ++rows) {
    describe_linear(&c, rows);
    check_promise(library, &c, rows, 0);
  }
  run(library, &c, promise(library, c.entry, kMaxRows, 0));

  const char *const heads[] = {"greedy", "sampled"};
  for (int i = 0; i < 2; ++i) {
    for (int batch = 0; batch <= kMaxBatch; ++batch) {
      for (int drafts = 0; drafts <= kMaxDrafts; ++drafts) {
        describe_head(&c, heads[i], batch, drafts);
        check_promise(library, &c, batch, drafts);
      }
    }
    run(library, &c, promise(library, c.entry, kMaxBatch, kMaxDrafts));
  }
  run(library, &c, plan(library, &c).workspace_bytes - 1);
}

static void test_no_rows(const spec_library *library) {
  call c;
  describe_linear(&c, 0);
  c.arguments[kX].data = c.arguments[kY].data = NULL;
  printf("%d launches\n", (int)plan(library, &c).launches);
  run(library, &c, 0);
  describe_head(&c, "sampled", 0, 2);
  run(library, &c, 0);
}

static void test_layouts(const spec_library *library) {
  size_t bytes = promise(library, "linear", 2, 0);
  call c;
  for (int shifted = kX; shifted <= kUp; ++shifted) {
    describe_linear(&c, 2);
    c.arguments[shifted].byte_offset = 4;
    run(library, &c, bytes);
  }
  describe_linear(&c, 2);
  c.arguments[kWeight].shape = (int64_t[]){kPanels, kWords / 2};
  run(library, &c, bytes);
}

// CHECK-COUNT-3: 0: ok
// CHECK-NEXT: 6: the call needs a workspace
// CHECK-NEXT: 0 launches
// CHECK-NEXT: 0: ok
// CHECK-NEXT: 0: ok
// A CPU takes rows and panels at any word.
// CHECK-NEXT: 0: ok
// CHECK-NEXT: 0: ok
// CHECK-NEXT: 0: ok
// CHECK-NEXT: 2: 'weight' must be [2, 4608], but it is [2, 2304]

// CHECK-NEXT: 0: ok
// CHECK-NEXT: 0: ok
// CHECK-NEXT: 0: ok
// CHECK-NEXT: 6: the call needs a workspace
// CHECK-NEXT: 0 launches
// CHECK-NEXT: 0: ok
// CHECK-NEXT: 0: ok
// CHECK-NEXT: 1: on a GPU, each {{.*}} of 'x' must start at a multiple of 16
// CHECK-NEXT: 1: on a GPU, each {{.*}} of 'weight' must start at a multiple
// CHECK-NEXT: 1: on a GPU, each {{.*}} of 'up' must start at a multiple of 16
// CHECK-NEXT: 2: 'weight' must be [2, 4608], but it is [2, 2304]
int main(void) {
  const spec_device_kind kinds[] = {SPEC_DEVICE_CPU, SPEC_DEVICE_SIM};
  for (int i = 0; i < 2; ++i) {
    spec_library *library = NULL;
    require(
        spec_library_open("linear.so", (spec_device){kinds[i], 0}, &library));
    test_workspace(library);
    test_no_rows(library);
    test_layouts(library);
    spec_library_close(library);
  }
  return 0;
}
