// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %python -c "import cache_sources as s; print(s.commit(caches=2, \
// RUN:     heads=2, size=8, cache='f8E4M3FN'))" > commit.mlir
// RUN: spec-compile commit.mlir --target=cpu,sm_90 --ptxas=none -o good.so
// RUN: %python %S/../Inputs/damage_library.py good.so
// RUN: runtime-caches | FileCheck %s

#include "spec/library_format.h"
#include "support.h"

enum { kSlots = 3, kHeads = 2, kHeadSize = 8, kSlot = kHeads * kHeadSize };
enum { kPath, kKeys, kValues, kLengths, kNewLengths, kStatus, kNumArguments };

/// Each cache has room to be strided or shifted.
static _Alignas(16) unsigned char caches[2][2 * kSlots * kSlot];
static int32_t path = 2, length, new_length, status;
static int64_t cache_shape[] = {1, kSlots, kHeads, kHeadSize}, ones[] = {1, 1};
static DLTensor arguments[kNumArguments];

static void reset(void) {
  arguments[kPath] = view(&path, kDLInt, 32, 2, ones);
  arguments[kLengths] = view(&length, kDLInt, 32, 1, ones);
  arguments[kNewLengths] = view(&new_length, kDLInt, 32, 1, ones);
  arguments[kStatus] = view(&status, kDLInt, 32, 1, ones);
  for (int i = 0; i < 2; ++i) {
    arguments[kKeys + i] =
        view(caches[i], SPEC_TYPE_FLOAT8_E4M3, 8, 4, cache_shape);
    for (size_t byte = 0; byte < sizeof(caches[i]); ++byte)
      caches[i][byte] = byte;
  }
}

static spec_library *open_on(const char *file, spec_device_kind kind) {
  spec_library *library = NULL;
  if (spec_library_open(file, (spec_device){kind, 0}, &library) != SPEC_OK)
    puts(spec_last_error());
  return library;
}

/// Prints where each head of the values' slot 1 came from, or the error.
static void call(const spec_library *library) {
  spec_result result =
      spec_call(library, "commit_kv", arguments, kNumArguments, NULL);
  const DLTensor *values = arguments + kValues;
  int64_t slot = values->strides ? values->strides[1] : kSlot;
  int64_t head = values->strides ? values->strides[2] : kHeadSize;
  const unsigned char *moved = caches[1] + values->byte_offset + slot;
  if (result == SPEC_OK)
    printf("moved bytes %d and %d\n", moved[0], moved[head]);
  else
    report(result);
  reset();
}

static void test_damage(void) {
  // CHECK: 'like-itself.so' has a damaged table
  open_on("like-itself.so", SPEC_DEVICE_CPU);
  // CHECK-NEXT: 'like-another-rank.so' has a damaged table
  open_on("like-another-rank.so", SPEC_DEVICE_CPU);
}

static void test_lists(void) {
  spec_library *library = open_on("good.so", SPEC_DEVICE_CPU);
  // CHECK-NEXT: moved bytes 32 and 40
  call(library);
  // The stride of a dimension of size 1 does not count.
  // CHECK-NEXT: moved bytes 64 and 80
  arguments[kKeys].strides = (int64_t[]){0, 32, 16, 1};
  arguments[kValues].strides = (int64_t[]){96, 32, 16, 1};
  call(library);
  // CHECK-NEXT: 2: 'cache_2' must have the strides of 'cache'
  arguments[kValues].strides = (int64_t[]){96, 32, 16, 1};
  call(library);
  // CHECK-NEXT: 2: 'cache_2' must be {{.*}} 'cache' gives page_size = 3, but
  arguments[kValues].shape = (int64_t[]){1, 2, kHeads, kHeadSize};
  call(library);
  // CHECK-NEXT: 1: 'cache_2' is written, so it cannot also be given as
  arguments[kValues].data = caches[0];
  call(library);
  // CHECK-NEXT: 2: 'cache' must have a stride of 1 along the head
  arguments[kKeys].strides = (int64_t[]){96, 32, 16, 2};
  call(library);
  // CHECK-NEXT: 2: the output 'cache' has a stride of 0
  arguments[kKeys].strides = (int64_t[]){0, 0, 8, 1};
  call(library);
  // CHECK-NEXT: 3: 'cache' must be float8_e4m3fn, but it is uint8
  arguments[kKeys].dtype.code = kDLUInt;
  call(library);

  // A CPU takes heads at any address.
  // CHECK-NEXT: moved bytes 33 and 41
  arguments[kValues].byte_offset = 1;
  call(library);
  spec_library_close(library);
}

static void test_alignment(void) {
  spec_library *library = open_on("good.so", SPEC_DEVICE_SIM);
  // CHECK-NEXT: moved bytes 40 and 48
  arguments[kValues].byte_offset = 8;
  call(library);
  // CHECK-NEXT: 1: on a GPU, each head of 'cache_2' must start at {{.*}} of 8
  arguments[kValues].byte_offset = 4;
  call(library);
  // CHECK-NEXT: 1: on a GPU, each head of 'cache' must start at a multiple of 8
  arguments[kKeys].strides = (int64_t[]){72, 24, 12, 1};
  call(library);
  spec_library_close(library);
}

int main(void) {
  reset();
  test_damage();
  test_lists();
  test_alignment();
  return 0;
}
