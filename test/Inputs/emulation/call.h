// A call as it passes from the host to the emulated guest and back, in a file
// that both map. The two lay these structures out alike.

#ifndef SPEC_TEST_EMULATION_CALL_H
#define SPEC_TEST_EMULATION_CALL_H

#include "spec/runtime.h"

enum { kMaxRank = 8, kAlignment = 256 };

typedef struct shared_tensor {
  /// Each side points `data` and `shape` into its own mapping.
  DLTensor tensor;
  int64_t shape[kMaxRank];
  size_t offset, bytes;
} shared_tensor;

typedef struct shared_call {
  char entry[256];
  size_t count;
  /// So many of the arguments are outputs that the guest is only to describe.
  size_t num_blanks;
  shared_tensor arguments[];
} shared_call;

#endif // SPEC_TEST_EMULATION_CALL_H
