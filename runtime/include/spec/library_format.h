//===- library_format.h - The table in a kernel library -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A kernel library is a shared object that exports one table, under the name
// SPEC_TABLE_SYMBOL, and its CPU stages. The compiler writes the table and the
// runtime executes it. It is little-endian and holds offsets, not pointers.
//
// An entry point is a list of commands on 64-bit registers. Register 0 is zero,
// and the next ones are the entry point's symbols: the sizes that its arguments
// share. Commands compute further sizes, check them, loop, and dispatch kernels
// on views of the arguments and of the arena. The workspace holds the arena,
// the counters, and then the scratch memory that the kernels use in turn. The
// counters are uint32_ts, which are numbered backwards from the scratch memory.
// The runtime clears them once for a call, and each stage leaves them at 0.
//
// A kernel has variants, and a variant has stages. A stage's arguments are
// 64-bit words. The first is the scratch memory, of which request b owns
// `scratch_bytes` from `b * scratch_bytes`. Then come the kernel's parameters.
// A scalar is one word, with its bits in the low end. A tensor is its address,
// its sizes, and its strides in elements, or its address alone if it is `like`
// another.
//
// A GPU stage takes the words as kernel parameters, on a grid of (requests,
// teams) blocks. A CPU stage is a `spec_cpu_stage`.
//
// The file may end in a `spec_seal`.

#ifndef SPEC_LIBRARY_FORMAT_H
#define SPEC_LIBRARY_FORMAT_H

#include "spec/threads.h"

#include <stddef.h>
#include <stdint.h>

#define SPEC_TABLE_SYMBOL "spec_library_table"
#define SPEC_TABLE_MAGIC 0x43455053u // "SPEC"

/// A runtime reads this version alone. `magic`, `version`, `size` and `source`
/// stay where they are in all versions.
#define SPEC_FORMAT_VERSION 3u

#define SPEC_MAX_RANK 5
/// The most that fit in the 4 KiB of a GPU kernel's parameters.
#define SPEC_MAX_WORDS 512
/// The runtime keeps an entry point's registers and symbols on its stack.
#define SPEC_MAX_REGISTERS 16384
#define SPEC_MAX_SYMBOLS 1024
#define SPEC_MAX_NESTING 16
/// The iterations of all the loops of one call.
#define SPEC_MAX_ITERATIONS (1 << 20)

/// `count` records, `offset` bytes from the table's start. Text is followed by
/// a zero byte that `count` leaves out.
typedef struct spec_range {
  uint32_t offset;
  uint32_t count;
} spec_range;

/// The greatest power of two, up to 16, that divides a row's size in bytes.
static inline int64_t spec_row_alignment(int64_t bytes) {
  return (bytes | 16) & -(bytes | 16);
}

/// DLPack's code for FP8 e4m3, which its older headers lack.
#define SPEC_TYPE_FLOAT8_E4M3 10

//===----------------------------------------------------------------------===//
// Entry points
//===----------------------------------------------------------------------===//

/// A register plus a constant.
typedef struct spec_table_value {
  int64_t offset;
  uint64_t reg;
} spec_table_value;

/// What spec_workspace_size takes a symbol for.
enum spec_role {
  SPEC_ROLE_NONE = 0,
  SPEC_ROLE_BATCH = 1,
  SPEC_ROLE_DRAFTS = 2,
  /// The batch times one more than the drafts.
  SPEC_ROLE_ROWS = 3
};

typedef struct spec_table_symbol {
  spec_range name;
  int64_t limit;
  uint64_t role;
} spec_table_symbol;

/// Each element of a list is an argument of its own.
typedef struct spec_table_argument {
  spec_range name;
  /// A `spec_table_value` for each dimension. A scalar has none, or the one
  /// that it must equal. An input's values are constants or symbols.
  spec_range sizes;
  /// As in DLDataType.
  uint8_t type_code;
  uint8_t type_bits;
  uint8_t rank;
  /// Nonzero for an input that is updated in place.
  uint8_t is_updated;
  /// The length of the list that it starts, or 0.
  uint16_t list_length;
  /// The type of each of its packed weights, or no bits if it holds none.
  uint8_t packed_code;
  uint8_t packed_bits;
} spec_table_argument;

/// The operands of a command are a, b and c below.
enum spec_opcode {
  // These set the result register, and fail on an overflow.
  SPEC_COMMAND_ADD = 0,
  SPEC_COMMAND_SUBTRACT = 1,
  SPEC_COMMAND_MULTIPLY = 2,
  /// Rounds towards zero.
  SPEC_COMMAND_DIVIDE = 3,
  SPEC_COMMAND_REMAINDER = 4,
  SPEC_COMMAND_MIN = 5,
  SPEC_COMMAND_MAX = 6,
  /// 1 if a is less than b, else 0.
  SPEC_COMMAND_LESS = 7,
  /// b if a is nonzero, else c.
  SPEC_COMMAND_SELECT = 8,
  SPEC_COMMAND_COPY = 9,
  /// a, which must fit in 32 bits.
  SPEC_COMMAND_NARROW = 10,
  /// The bits of scalar argument a.
  SPEC_COMMAND_SCALAR = 11,
  /// The `index` strides of argument a, in registers from the result on.
  SPEC_COMMAND_STRIDES = 12,
  /// Fails with `message` unless a equals b. Its "{0}" and "{1}" are a and b.
  SPEC_COMMAND_REQUIRE_EQUAL = 13,
  /// The same unless a is at most b.
  SPEC_COMMAND_REQUIRE_AT_MOST = 14,
  /// Repeats the next `index` commands, with the result register going from a
  /// up to b in steps of c.
  SPEC_COMMAND_LOOP = 15,
  /// Says that the arena has a bytes.
  SPEC_COMMAND_ARENA = 16,
  /// Runs kernel `index` on a requests or rows, with b drafts. The operands of
  /// each parameter follow. A scalar has one. A tensor has the argument that it
  /// views or SPEC_ARENA, an offset in bytes, its sizes and its strides.
  SPEC_COMMAND_DISPATCH = 17,
  SPEC_NUM_OPCODES = 18
};

#define SPEC_ARENA (-1)

typedef struct spec_table_command {
  uint16_t opcode;
  uint16_t result;
  uint32_t index;
  /// `spec_table_value`s.
  spec_range operands;
  spec_range message;
} spec_table_command;

typedef struct spec_table_entry {
  spec_range name;
  /// `spec_table_symbol`s.
  spec_range symbols;
  /// `spec_table_argument`s: the inputs, then the outputs.
  spec_range arguments;
  /// `spec_table_command`s.
  spec_range commands;
  /// Empty, or the name of a size without a role that the workspace depends on.
  spec_range workspace_depends_on;
  /// What spec_plan_call reports as the batch.
  spec_table_value batch;
  uint32_t num_inputs;
  uint32_t num_registers;
  /// So many commands come first, and compute the outputs' sizes.
  uint32_t num_sizing_commands;
  uint32_t unused;
} spec_table_entry;

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

typedef struct spec_table_parameter {
  /// What a message calls the last dimension.
  spec_range last_dimension;
  /// The earlier parameter whose sizes and strides it must have, or -1.
  int32_t like;
  /// 0 for a scalar.
  uint8_t rank;
  uint8_t element_bytes;
  /// So many of the last dimensions must have no gaps.
  uint8_t dense_dims;
  /// On a GPU, each row of the last dimension starts at a multiple of this.
  uint8_t gpu_alignment;
} spec_table_parameter;

static inline uint32_t spec_count_words(uint32_t rank, int32_t like) {
  return like < 0 ? 1 + 2 * rank : 1;
}

static inline uint32_t spec_count_operands(uint32_t rank) {
  return rank ? 2 + 2 * rank : 1;
}

typedef struct spec_table_kernel {
  /// `spec_table_parameter`s.
  spec_range parameters;
  /// The work of one request, counted in logits. By this a CPU's threads share
  /// either the requests or the work within each.
  uint64_t work;
} spec_table_kernel;

typedef struct spec_table_stage {
  spec_range symbol;
  uint32_t teams;
  /// Threads in a block; 1 on a CPU.
  uint32_t threads;
  /// The dynamic shared memory of a block.
  uint64_t shared_bytes;
} spec_table_stage;

/// One way to run a kernel.
typedef struct spec_table_variant {
  /// The most drafts that it serves.
  uint32_t depth;
  /// The most requests or rows that it serves, or 0 for any number.
  uint32_t max_count;
  uint32_t scratch_bytes;
  /// If not 0, it takes a block of so many rows as one request.
  uint32_t block_rows;
  /// The counters of each request.
  uint64_t counters;
  /// `spec_table_stage`s, in launch order.
  spec_range stages;
} spec_table_variant;

enum spec_architecture {
  SPEC_ARCHITECTURE_X86_64 = 1,
  SPEC_ARCHITECTURE_AARCH64 = 2,
  SPEC_ARCHITECTURE_NVIDIA = 3
};

/// x86-64 has levels 1 to 4. Each of these adds an extension to the one before.
enum spec_x86_level { SPEC_X86_LEVEL_VNNI = 5, SPEC_X86_LEVEL_BF16 = 6 };

typedef struct spec_table_target {
  spec_range name;
  uint32_t architecture;
  /// The x86-64 level, or the compute capability times 10, that it needs.
  uint32_t level;
  spec_range ptx;
  /// Empty if the library was built without ptxas.
  spec_range cubin;
  /// `spec_table_variant`s, by kernel. A dispatch takes the first that serves.
  spec_range variants;
  /// A uint32_t for each kernel, which is its first variant, and one more.
  spec_range first_variants;
} spec_table_target;

typedef struct spec_table {
  uint32_t magic;
  uint32_t version;
  uint64_t size;
  /// The text that the library was compiled from.
  spec_range source;
  /// `spec_table_entry`s.
  spec_range entries;
  /// `spec_table_kernel`s.
  spec_range kernels;
  /// `spec_table_target`s.
  spec_range targets;
  /// The `int64_t`s of `--depths` and `--rows`, for an upgrade. A runtime does
  /// not read them.
  spec_range depths, rows;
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
