//===- table.c - Fuzzes the table of a kernel library ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Whatever passes the table's check is then used to size and plan calls.

#include "library.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static DLTensor make_argument(const spec_table *table,
                              const spec_table_argument *expected,
                              int64_t extent, int64_t *shape, int64_t *data) {
  const spec_table_dim *dims =
      SPEC_RECORDS(spec_table_dim, table, expected->dims);
  for (uint32_t d = 0; d < expected->dims.count; ++d)
    if (dims[d].size >= 0)
      shape[d] = dims[d].size;
    else if (__builtin_add_overflow(extent, dims[d].offset, shape + d))
      shape[d] = INT64_MAX;
  *data = extent;
  return (DLTensor){.data = data,
                    .device = {kDLCPU, 0},
                    .ndim = (int)expected->dims.count,
                    .dtype = {expected->type_code, expected->type_bits, 1},
                    .shape = shape};
}

/// Gives every dynamic extent the size `extent`.
static void plan_call(const spec_library *library,
                      const spec_table_entry *entry, int64_t extent) {
  static DLTensor arguments[SPEC_MAX_WORDS];
  static int64_t shapes[SPEC_MAX_WORDS][SPEC_MAX_RANK];
  static _Alignas(16) int64_t data[SPEC_MAX_WORDS][2];
  const spec_table *table = library->table;
  const char *name = spec_text(table, entry->name);
  uint32_t count = spec_count_given(entry);
  for (uint32_t i = 0; i < count; ++i)
    arguments[i] = make_argument(
        table, SPEC_RECORDS(spec_table_argument, table, entry->arguments) + i,
        extent, shapes[i], data[i]);
  spec_call_plan plan;
  spec_plan_call(library, name, arguments, count, &plan);
  size_t bytes = 0;
  spec_workspace_size(library, name, extent, 1, &bytes);
  spec_workspace_size(library, name, 1, extent, &bytes);
}

static void plan_calls(const spec_table *table,
                       const spec_table_target *target) {
  static const int64_t kExtents[] = {0, 1, 2, INT32_MAX, INT64_MAX};
  bool is_gpu = target->architecture == SPEC_ARCHITECTURE_NVIDIA;
  spec_library library = {
      .table = table,
      .target = target,
      .device = {is_gpu ? SPEC_DEVICE_SIM : SPEC_DEVICE_CPU, 0},
      .functions = (void ***)calloc(target->variants.count, sizeof(void **))};
  for (uint32_t e = 0; e < table->entries.count; ++e)
    for (size_t i = 0; i < sizeof(kExtents) / sizeof(*kExtents); ++i)
      plan_call(&library,
                SPEC_RECORDS(spec_table_entry, table, table->entries) + e,
                kExtents[i]);
  free((void *)library.functions);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  spec_table *table = malloc(size);
  memcpy(table, data, size);
  // Otherwise every change of length would fail the first check.
  if (size >= sizeof(*table))
    table->size = size;
  if (spec_check_table(table, size, "table") == SPEC_OK)
    for (uint32_t t = 0; t < table->targets.count; ++t)
      plan_calls(table,
                 SPEC_RECORDS(spec_table_target, table, table->targets) + t);
  free(table);
  return 0;
}
