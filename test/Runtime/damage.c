// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: sed 's/$V/300/g; s/$FLOAT/f32/g' %S/../Inputs/draft.mlir > draft.mlir
// RUN: spec-compile draft.mlir -o whole.so
// RUN: runtime-damage whole.so damaged.so | FileCheck %s
//
// An ordinary tool must not find a sanitized runtime on the library path.
// DEFINE: %{refuse} = env -u LD_LIBRARY_PATH not spec-run
// RUN: %{refuse} damaged.so 2>&1 | FileCheck %s --check-prefix=TOOL
// TOOL: spec-run: error: 'damaged.so' is damaged: its checksum is wrong
//
// Stripping drops the seal, and does no harm.
// RUN: llvm-strip whole.so -o stripped.so
// RUN: %{refuse} stripped.so 2>&1 | FileCheck %s --check-prefix=STRIPPED
// STRIPPED: the input 'logits' is missing

#include "draft.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static unsigned char whole[1 << 20];
static const char *path;
static int file;

static void put(const void *bytes, size_t count, size_t offset) {
  if (pwrite(file, bytes, count, (off_t)offset) != (ssize_t)count)
    abort();
}

/// The first four bytes say what kind of file it is.
static int is_refused(size_t first_damaged, const char *cause) {
  spec_library *library = NULL;
  spec_result result =
      spec_library_open(path, (spec_device){SPEC_DEVICE_CPU, 0}, &library);
  spec_library_close(library);
  return result == SPEC_ERROR_LIBRARY &&
         strstr(spec_last_error(),
                first_damaged < 4 ? "is no kernel library" : cause);
}

static void cut_everywhere(size_t size, int token) {
  for (size_t length = size; length-- > 0;) {
    if (ftruncate(file, (off_t)length) != 0)
      abort();
    if (is_refused(length, "is truncated"))
      continue;
    spec_library *library = open_library(path, SPEC_DEVICE_CPU);
    printf("without its last %zu bytes it is %s\n", size - length,
           draft(library, 1) == token ? "whole" : "wrong");
    spec_library_close(library);
  }
  put(whole, size, 0);
}

/// Changes each byte near the ends, where the headers lie, and some between.
static int count_missed_flips(size_t size) {
  enum { kNear = 1024, kStep = 13 };
  int missed = 0;
  for (size_t i = 0; i < size; i += i < kNear || size - i < kNear ? 1 : kStep) {
    put(&(unsigned char){whole[i] ^ 1 << i % 8}, 1, i);
    missed += !is_refused(i, "is damaged");
    put(whole + i, 1, i);
  }
  return missed;
}

int main(int argc, char **argv) {
  size_t size = read(open(argv[1], O_RDONLY), whole, sizeof(whole));
  path = argv[2];
  file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  put(whole, size, 0);
  spec_library *library = open_library(path, SPEC_DEVICE_CPU);
  int token = draft(library, 1);
  spec_library_close(library);

  // Only a cut just before the seal leaves a library, as strip would.
  // CHECK-NOT: without
  // CHECK: without its last 16 bytes it is whole
  cut_everywhere(size, token);
  // CHECK-NEXT: 0 flips were missed
  printf("%d flips were missed\n", count_missed_flips(size));

  // A crash of the machine may leave a file's last blocks empty.
  // CHECK-NEXT: zeros are refused: 1
  static const char kZeros[4096];
  put(kZeros, sizeof(kZeros), size - sizeof(kZeros));
  printf("zeros are refused: %d\n", is_refused(size, "is damaged"));
  return 0;
}
