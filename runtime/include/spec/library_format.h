//===- library_format.h - The table in a kernel library -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A kernel library is a shared object that exports one table, under the name
// SPEC_TABLE_SYMBOL, and its CPU stages. The compiler writes the table and the
// runtime executes it. It is little-endian and holds offsets, not pointers.
//
// A stage's arguments are 64-bit words. The first is the workspace, of which
// request b owns `workspace_bytes` from `b * workspace_bytes`. Then come the
// inputs, the outputs and the temporaries, in order. A scalar is one word, with
// its bits in the low end. A tensor is its address, its sizes, and its strides
// in elements, or its address alone if it is `like` another.
//
// A GPU stage takes the words as kernel parameters, on a grid of (batch, teams)
// blocks. A CPU stage is a `spec_cpu_stage`.
//
// A call runs up to two variants. First comes one on blocks of rows, if the
// entry has any: its "requests" are the blocks. Then comes one on requests.
//
// Version 2 added extents and an x86-64 level, and gave a meaning to fields
// that are 0 in version 1.
//
// The file of any version may end in a `spec_seal`.

#ifndef SPEC_LIBRARY_FORMAT_H
#define SPEC_LIBRARY_FORMAT_H

#include "spec/threads.h"

#include <stddef.h>
#include <stdint.h>

#define SPEC_TABLE_SYMBOL "spec_library_table"
#define SPEC_TABLE_MAGIC 0x43455053u // "SPEC"

/// A runtime reads every version up to its own. `magic` and `version` stay
/// where they are in all of them.
#define SPEC_FORMAT_VERSION 2u

#define SPEC_MAX_RANK 5
/// The most that fit in the 4 KiB of a GPU kernel's parameters.
#define SPEC_MAX_WORDS 512

/// `count` records, `offset` bytes from the table's start. Text is followed by
/// a zero byte that `count` leaves out.
typedef struct spec_range {
  uint32_t offset;
  uint32_t count;
} spec_range;

/// A size that several arguments share.
enum spec_extent {
  SPEC_EXTENT_NONE = -1,
  SPEC_EXTENT_BATCH = 0,
  SPEC_EXTENT_DRAFTS = 1,
  SPEC_EXTENT_ROWS = 2,
  SPEC_EXTENT_VOCABULARY = 3,
  SPEC_EXTENT_HISTORY = 4,
  SPEC_EXTENT_STOPS = 5,
  /// Any other size that the kernels were compiled for.
  SPEC_EXTENT_FIXED = 6,
  SPEC_EXTENT_PAGES = 7,
  SPEC_EXTENT_PAGE_SIZE = 8,
  SPEC_EXTENT_TABLE_WIDTH = 9,
  SPEC_EXTENT_PAGE_INDICES = 10,
  SPEC_EXTENT_LINKS = 11,
  /// Has unit stride. On a GPU, each such row is aligned to
  /// `spec_row_alignment`.
  SPEC_EXTENT_HEAD_SIZE = 12,
  /// Has unit stride.
  SPEC_EXTENT_WIDTH = 13,
  /// As a head's size is. The dimensions before it count the call's rows.
  SPEC_EXTENT_INPUTS = 14,
  /// As a head's size is. A record's words have it too.
  SPEC_EXTENT_PANEL_WORDS = 15,
  /// The batch of an entry that runs as one request.
  SPEC_EXTENT_SEQUENCES = 16,
  SPEC_EXTENT_BUDGETS = 17,
  /// Sequences times drafts. Only temporaries have it.
  SPEC_EXTENT_SLOTS = 18,
  SPEC_EXTENT_STATES = 19,
  SPEC_EXTENT_RECORDS = 20,
  /// Its stride is the size of the last dimension.
  SPEC_EXTENT_KEY_SIZE = 21,
  SPEC_NUM_EXTENTS = 22
};

/// The greatest power of two, up to 16, that divides a row's size in bytes.
static inline int64_t spec_row_alignment(int64_t bytes) {
  return (bytes | 16) & -(bytes | 16);
}

/// DLPack's code for FP8 e4m3, which its older headers lack.
#define SPEC_TYPE_FLOAT8_E4M3 10

/// A dimension whose size is an extent plus `offset`.
typedef struct spec_table_dim {
  int32_t extent;
  int32_t offset;
  /// The size that the kernels were compiled for, or -1 for any.
  int64_t size;
} spec_table_dim;

typedef struct spec_table_argument {
  spec_range name;
  /// `spec_table_dim`s; none for a scalar. A vocabulary has unit stride.
  spec_range dims;
  /// As in DLDataType.
  uint16_t type_code;
  uint16_t type_bits;
  /// The extent whose size a scalar gives, or SPEC_EXTENT_NONE.
  int32_t gives;
  /// The earlier argument whose sizes and strides it must have, or -1.
  int32_t like;
  /// Nonzero for an input that is updated in place.
  uint32_t is_updated;
} spec_table_argument;

static inline uint32_t spec_count_words(uint32_t rank, int32_t like) {
  return like < 0 ? 1 + 2 * rank : 1;
}

typedef struct spec_table_entry {
  spec_range name;
  /// `spec_table_argument`s: the inputs, the outputs, then the temporaries.
  spec_range arguments;
  uint32_t num_inputs;
  /// Tensors that the runtime places in the workspace.
  uint32_t num_temporaries;
} spec_table_entry;

typedef struct spec_table_stage {
  spec_range symbol;
  uint32_t teams;
  /// Threads in a block; 1 on a CPU.
  uint32_t threads;
  /// The dynamic shared memory of a block.
  uint64_t shared_bytes;
} spec_table_stage;

/// One way to run an entry point.
typedef struct spec_table_variant {
  uint32_t entry;
  /// The largest N that it serves.
  uint32_t depth;
  /// The largest batch that it serves, or 0 for any.
  uint64_t max_batch;
  uint32_t workspace_bytes;
  /// If not 0, it runs on blocks of so many rows.
  uint32_t block_rows;
  /// `spec_table_stage`s, in launch order.
  spec_range stages;
} spec_table_variant;

enum spec_architecture {
  SPEC_ARCHITECTURE_X86_64 = 1,
  SPEC_ARCHITECTURE_AARCH64 = 2,
  SPEC_ARCHITECTURE_NVIDIA = 3
};

/// x86-64 has levels 1 to 4. Each of these adds an extension to the one before.
enum spec_x86_level {
  SPEC_X86_LEVEL_VNNI = 5,
  SPEC_X86_LEVEL_BF16 = 6,
  /// Version 1 has no level for VNNI, and numbers that of BF16 so.
  SPEC_X86_LEVEL_BF16_IN_VERSION_1 = 5
};

typedef struct spec_table_target {
  spec_range name;
  uint32_t architecture;
  /// The x86-64 level, or the compute capability times 10, that it needs.
  uint32_t level;
  spec_range ptx;
  /// Empty if the library was built without ptxas.
  spec_range cubin;
  /// `spec_table_variant`s.
  spec_range variants;
} spec_table_target;

typedef struct spec_table {
  uint32_t magic;
  uint32_t version;
  uint64_t size;
  /// The text that the library was compiled from.
  spec_range source;
  /// `spec_table_entry`s.
  spec_range entries;
  /// `spec_table_target`s.
  spec_range targets;
} spec_table;

/// Follows the section headers. `strip` drops it, and the first releases wrote
/// none, so a library need not have one.
typedef struct spec_seal {
  /// Of all the bytes before the seal.
  uint64_t checksum;
  uint64_t magic;
} spec_seal;

#define SPEC_SEAL_MAGIC UINT64_C(0x314d555343455053) // "SPECSUM1"
#define SPEC_EMPTY_CHECKSUM UINT64_C(0xcbf29ce484222325)

/// FNV-1a, under which no change to one byte goes unseen.
static inline uint64_t spec_extend_checksum(uint64_t checksum,
                                            const void *bytes, size_t size) {
  for (size_t i = 0; i < size; ++i)
    checksum = (checksum ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3u;
  return checksum;
}

/// Runs one request. Its long sweeps go to `threads`.
typedef void (*spec_cpu_stage)(const uint64_t *words, int64_t request,
                               const spec_threads *threads);

#endif // SPEC_LIBRARY_FORMAT_H
