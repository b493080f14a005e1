//===- support.h - What the runtime's tests share -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TEST_RUNTIME_SUPPORT_H
#define SPEC_TEST_RUNTIME_SUPPORT_H

#include "spec/runtime.h"

#include <stdio.h>
#include <stdlib.h>

static inline DLTensor view(void *data, int code, int bits, int rank,
                            int64_t *shape) {
  return (DLTensor){data, {kDLCPU, 0}, rank, {code, bits, 1}, shape, NULL, 0};
}

static inline void report(spec_result result) {
  printf("%d: %s\n", result, result == SPEC_OK ? "ok" : spec_last_error());
}

static inline void require(spec_result result) {
  if (result == SPEC_OK)
    return;
  report(result);
  exit(EXIT_FAILURE);
}

static inline spec_library *open_library(const char *path,
                                         spec_device_kind kind) {
  spec_library *library = NULL;
  require(spec_library_open(path, (spec_device){kind, 0}, &library));
  return library;
}

#endif // SPEC_TEST_RUNTIME_SUPPORT_H
