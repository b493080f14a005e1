// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: sed 's/$V/17000/g; s/$FLOAT/f32/g' %S/../Inputs/match.mlir > match.mlir
// RUN: spec-compile match.mlir --target=cpu,sm_90 --depths=1,2 -o good.so
// RUN: spec-compile match.mlir --target=sm_120 --ptxas=none -o new.so
// RUN: spec-compile match.mlir --depths=3 -o deeper.so
// RUN: %python %S/../Inputs/damage_library.py good.so
// RUN: mkfifo pipe
// RUN: env SPEC_CUDA_DRIVER=%t/absent runtime-errors | FileCheck %s

#include "support.h"

#include <string.h>

enum { kVocabulary = 17000 };
enum { kTarget, kDrafts, kTemperature, kSeeds, kPositions };
enum { kTokens = kPositions + 1, kCounts, kPath, kStatus, kNumArguments };

static float logits[4 * kVocabulary], temperature;
static int64_t ids[3];
static int32_t tokens[4], count, path[3], status;
static int64_t rows[3], drafts[2], one[] = {1};
static DLTensor arguments[kNumArguments];

static void reset(int64_t depth) {
  memcpy(rows, (int64_t[]){1, depth + 1, kVocabulary}, sizeof(rows));
  memcpy(drafts, (int64_t[]){1, depth}, sizeof(drafts));
  arguments[kTarget] = view(logits, kDLFloat, 32, 3, rows);
  arguments[kDrafts] = view(ids, kDLInt, 64, 2, drafts);
  arguments[kTemperature] = view(&temperature, kDLFloat, 32, 1, one);
  arguments[kSeeds] = view(ids, kDLInt, 64, 1, one);
  arguments[kPositions] = view(ids, kDLInt, 32, 1, one);
  arguments[kTokens] = view(tokens, kDLInt, 32, 2, rows);
  arguments[kCounts] = view(&count, kDLInt, 32, 1, one);
  arguments[kPath] = view(path, kDLInt, 32, 2, drafts);
  arguments[kStatus] = view(&status, kDLInt, 32, 1, one);
}

static spec_library *open_on(const char *file, spec_device_kind kind) {
  spec_library *library = NULL;
  report(spec_library_open(file, (spec_device){kind, 0}, &library));
  return library;
}

static void call(const spec_library *library) {
  report(spec_call(library, "accept", arguments, kNumArguments, NULL));
  reset(2);
}

static void test_opening(void) {
  // CHECK: 7: cannot open 'absent.so': No such file or directory
  open_on("absent.so", SPEC_DEVICE_CPU);
  // CHECK-NEXT: 7: 'match.mlir' is no kernel library
  open_on("match.mlir", SPEC_DEVICE_CPU);
  // CHECK-NEXT: 7: 'truncated.so' is truncated
  open_on("truncated.so", SPEC_DEVICE_CPU);
  // CHECK-NEXT: 7: 'damaged.so' has a damaged table
  open_on("damaged.so", SPEC_DEVICE_CPU);
  // CHECK-NEXT: 7: 'inputs.so' has a damaged table
  open_on("inputs.so", SPEC_DEVICE_CPU);
  // CHECK-NEXT: 7: 'version-0.so' has a damaged table
  open_on("version-0.so", SPEC_DEVICE_CPU);
  // CHECK-NEXT: 7: 'long-list.so' has a damaged table
  open_on("long-list.so", SPEC_DEVICE_CPU);
  // CHECK-NEXT: 7: 'huge-size.so' has a damaged table
  open_on("huge-size.so", SPEC_DEVICE_CPU);
  // CHECK-NEXT: 7: 'pipe' is no kernel library
  open_on("pipe", SPEC_DEVICE_CPU);
  // CHECK-NEXT: 8: 'future.so' has format version 4, but this runtime reads
  open_on("future.so", SPEC_DEVICE_CPU);
  // CHECK-NEXT: 10: 'new.so' has code for sm_120, but {{.*}} --target=sm_90
  open_on("new.so", SPEC_DEVICE_SIM);
  // CHECK-NEXT: 11: no GPU is available: cannot load the CUDA driver
  open_on("good.so", SPEC_DEVICE_CUDA);
  // CHECK-NEXT: 11: there is no GPU 3: this process sees 1
  spec_library *library = NULL;
  report(spec_library_open("good.so", (spec_device){SPEC_DEVICE_SIM, 3},
                           &library));
}

static void test_arguments(void) {
  // CHECK-NEXT: 0: ok
  spec_library *library = open_on("good.so", SPEC_DEVICE_CPU);
  // CHECK-NEXT: 0: ok
  call(library);
  // CHECK-NEXT: 9: the library has no entry point 'draft'; it has: accept
  report(spec_call(library, "draft", arguments, kNumArguments, NULL));
  // CHECK-NEXT: 1: 'accept' takes 9 arguments (target_logits, {{.*}}), not 2
  report(spec_call(library, "accept", arguments, 2, NULL));

  // CHECK-NEXT: 2: 'target_logits' must be [B, N+1, 17000], but it is [1, 3, 5]
  rows[2] = 5;
  call(library);
  // CHECK-NEXT: 2: 'draft_tokens' must be [B, N], where {{.*}} gives N = 2, but
  drafts[1] = 1;
  call(library);
  // CHECK-NEXT: 2: 'target_logits' is too large
  rows[1] = INT64_MAX;
  call(library);
  // CHECK-NEXT: 2: 'target_logits' must have a stride of 1 along the vocabulary
  arguments[kTarget].strides = (int64_t[]){0, 0, 2};
  call(library);
  // CHECK-NEXT: 2: the output 'tokens' has a stride of 0
  arguments[kTokens].strides = (int64_t[]){3, 0};
  call(library);
  // CHECK-NEXT: 3: 'target_logits' must be float32, but it is bfloat16
  arguments[kTarget].dtype = (DLDataType){kDLBfloat, 16, 1};
  call(library);
  // CHECK-NEXT: 4: 'seeds' must be on the host, but it is on cuda:1
  arguments[kSeeds].device = (DLDevice){kDLCUDA, 1};
  call(library);
  // CHECK-NEXT: 1: 'seeds' is not aligned
  arguments[kSeeds].byte_offset = 4;
  call(library);
  // CHECK-NEXT: 1: 'counts' has no data
  arguments[kCounts].data = NULL;
  call(library);
  // CHECK-NEXT: 5: the call has 3 drafts, but the library's greatest depth is 2
  reset(3);
  call(library);
  spec_library_close(library);
}

static void test_variants(void) {
  // CHECK-NEXT: 0: ok
  spec_library *library = open_on("good.so", SPEC_DEVICE_SIM);
  // CHECK-NEXT: 6: the call needs a workspace of 1440 bytes, but got 0
  call(library);

  // CHECK-NEXT: N = 0 takes depth 1 and 2 launches
  // CHECK-NEXT: N = 1 takes depth 1 and 2 launches
  // CHECK-NEXT: N = 2 takes depth 2 and 2 launches
  for (int depth = 0; depth <= 2; ++depth) {
    spec_call_plan plan = {0};
    reset(depth);
    spec_plan_call(library, "accept", arguments, kNumArguments, &plan);
    printf("N = %d takes depth %d and %d launches\n", depth, (int)plan.depth,
           (int)plan.launches);
  }

  // A batch of 100 needs none itself, but one of 63 may follow.
  // CHECK-NEXT: 90720 bytes
  size_t bytes = 0;
  spec_workspace_size(library, "accept", 100, 2, &bytes);
  printf("%zu bytes\n", bytes);
  spec_library_close(library);

  // A limit past the greatest batch is none.
  // CHECK-NEXT: 0: ok
  library = open_on("huge-batch.so", SPEC_DEVICE_SIM);
  spec_workspace_size(library, "accept", 100, 2, &bytes);
  // CHECK-NEXT: 96000 bytes
  printf("%zu bytes\n", bytes);
  spec_library_close(library);
}

static void test_replacing(void) {
  // CHECK-NEXT: 0: ok
  spec_library *first = open_on("good.so", SPEC_DEVICE_CPU);
  if (rename("deeper.so", "good.so") != 0)
    return;
  // CHECK-NEXT: 0: ok
  spec_library *second = open_on("good.so", SPEC_DEVICE_CPU);
  // CHECK-NEXT: 0: ok
  reset(3);
  call(second);
  // CHECK-NEXT: 5: the call has 3 drafts, but the library's greatest depth is 2
  reset(3);
  call(first);
  spec_library_close(first);
  spec_library_close(second);
}

int main(void) {
  reset(2);
  test_opening();
  test_arguments();
  test_variants();
  test_replacing();
  return 0;
}
