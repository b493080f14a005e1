//===- temporaries.c - A call's rows, and its tensors in the workspace ----===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "temporaries.h"

#include "error.h"

#include <inttypes.h>

/// Keeps a sum of survivals, in units of 2^-32, well within an i64.
static const int64_t kMaxScheduledRows = INT64_C(1) << 26;
/// A GPU's memory sector.
static const size_t kRowAlignment = 32;

static size_t align_up(size_t bytes) {
  return (bytes + kRowAlignment - 1) / kRowAlignment * kRowAlignment;
}

static int64_t get_size(spec_table_dim dim, const int64_t *extents) {
  int64_t size = dim.size >= 0 ? dim.size : extents[dim.extent] + dim.offset;
  return size > 0 ? size : 0;
}

spec_result spec_count_rows(const spec_table *table,
                            const spec_table_entry *entry,
                            const int64_t *extents, int64_t *rows) {
  *rows = 0;
  for (uint32_t i = 0; i < entry->num_inputs; ++i) {
    spec_range range =
        SPEC_RECORDS(spec_table_argument, table, entry->arguments)[i].dims;
    const spec_table_dim *dims = SPEC_RECORDS(spec_table_dim, table, range);
    if (range.count == 0 || dims[range.count - 1].extent != SPEC_EXTENT_INPUTS)
      continue;
    *rows = 1;
    for (uint32_t d = 0; d + 1 < range.count; ++d)
      if (__builtin_mul_overflow(*rows, get_size(dims[d], extents), rows) ||
          *rows > INT32_MAX)
        return spec_fail(SPEC_ERROR_SHAPE, "a linear op has at most %d rows",
                         INT32_MAX);
  }
  return SPEC_OK;
}

spec_result spec_count_slots(int64_t *extents) {
  int64_t sequences = extents[SPEC_EXTENT_SEQUENCES];
  int64_t drafts = extents[SPEC_EXTENT_DRAFTS];
  if (sequences > kMaxScheduledRows / (drafts + 1))
    return spec_fail(SPEC_ERROR_SHAPE,
                     "a schedule has at most %" PRId64 " rows, but B = %" PRId64
                     " and N = %" PRId64,
                     kMaxScheduledRows, sequences, drafts);
  extents[SPEC_EXTENT_SLOTS] = sequences * drafts;
  return SPEC_OK;
}

bool spec_has_sequences(const spec_table *table,
                        const spec_table_entry *entry) {
  for (uint32_t i = 0; i < entry->arguments.count; ++i) {
    spec_range range =
        SPEC_RECORDS(spec_table_argument, table, entry->arguments)[i].dims;
    if (range.count != 0 &&
        SPEC_RECORDS(spec_table_dim, table, range)->extent ==
            SPEC_EXTENT_SEQUENCES)
      return true;
  }
  return false;
}

size_t spec_place_temporaries(const spec_table *table,
                              const spec_table_entry *entry,
                              const int64_t *extents, size_t bytes,
                              spec_bound_call *call) {
  for (uint32_t i = spec_count_given(entry); i < entry->arguments.count; ++i) {
    const spec_table_argument *temporary =
        SPEC_RECORDS(spec_table_argument, table, entry->arguments) + i;
    const spec_table_dim *dims =
        SPEC_RECORDS(spec_table_dim, table, temporary->dims);
    uint32_t rank = temporary->dims.count;
    size_t element = temporary->type_bits / 8, start = align_up(bytes);

    uint64_t unused[1 + 2 * SPEC_MAX_RANK];
    uint64_t *words = call ? call->words + call->num_words : unused;
    size_t span = element;
    for (uint32_t d = rank; d-- > 0;) {
      words[1 + d] = get_size(dims[d], extents);
      words[1 + rank + d] = span / element;
      span = align_up(span * words[1 + d]);
    }
    if (call) {
      words[0] = call->words[0] + start;
      call->num_words += spec_count_words(rank, /*like=*/-1);
    }
    bytes = start + span;
  }
  return bytes;
}
