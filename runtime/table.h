//===- table.h - Reads a kernel library's table ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_RUNTIME_TABLE_H
#define SPEC_RUNTIME_TABLE_H

#include "spec/library_format.h"
#include "spec/runtime.h"

/// More than any memory holds, and far from an overflow.
#define SPEC_MAX_SIZE (INT64_C(1) << 56)

/// The records of `range`, as a pointer to `type`.
#define SPEC_RECORDS(type, table, range)                                       \
  ((const type *)((const char *)(table) + (range).offset))

static inline const char *spec_text(const spec_table *table, spec_range range) {
  return SPEC_RECORDS(char, table, range);
}

/// Returns how many registers `command` writes, from its `result` on.
static inline uint32_t spec_count_results(const spec_table_command *command) {
  if (command->opcode == SPEC_COMMAND_STRIDES)
    return command->index;
  return command->opcode < SPEC_COMMAND_STRIDES ||
         command->opcode == SPEC_COMMAND_LOOP;
}

/// Checks that a table of `size` bytes is one that this runtime can execute.
/// All other code then trusts its offsets.
spec_result spec_check_table(const spec_table *table, size_t size,
                             const char *path);

spec_result spec_find_entry(const spec_table *table, const char *name,
                            const spec_table_entry **entry);

#endif // SPEC_RUNTIME_TABLE_H
