//===- table.c - Fuzzes the table of a kernel library ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Whatever passes the table's check is then used to size, plan, bind and run
// calls, on a back end that only counts its launches.

#include "library.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/// What an argument's DLTensor points to. Only a scalar's data is read.
typedef struct storage {
  _Alignas(16) int64_t data;
  int64_t shape[SPEC_MAX_RANK];
} storage;

static spec_result count_launch(void *count, const spec_launch *launch) {
  if (launch->count <= 0 || launch->num_words > SPEC_MAX_WORDS)
    abort();
  ++*(size_t *)count;
  return SPEC_OK;
}

/// A call that has passed its checks makes the launches that it has promised.
static spec_result run(const spec_library *library,
                       const spec_launches *launches,
                       const spec_call_options *options) {
  size_t count = 0;
  if (launches->for_each(launches->source, count_launch, &count) != SPEC_OK ||
      count != launches->count)
    abort();
  return SPEC_OK;
}

static const spec_backend kCountingBackend = {.run = run};

/// Gives an input's every symbol the value `size`.
static void make_input(const spec_table *table,
                       const spec_table_argument *expected, int64_t size,
                       DLTensor *tensor) {
  const spec_table_value *sizes =
      SPEC_RECORDS(spec_table_value, table, expected->sizes);
  for (uint32_t d = 0; d < expected->rank; ++d)
    tensor->shape[d] = (sizes[d].reg ? size : 0) + sizes[d].offset;
  *(int64_t *)tensor->data = size;
  tensor->ndim = expected->rank;
  tensor->dtype = (DLDataType){expected->type_code, expected->type_bits, 1};
}

static void make_calls(const spec_library *library, const char *name,
                       const DLTensor *arguments, size_t count) {
  spec_call_plan plan;
  if (spec_plan_call(library, name, arguments, count, &plan) != SPEC_OK)
    return;
  static _Alignas(16) char workspace;
  spec_call_options options = {.workspace = &workspace,
                               .workspace_bytes = plan.workspace_bytes};
  spec_call(library, name, arguments, count, &options);
  // A sound table may still ask for more launches than the fuzzer has memory.
  spec_bound_call *call = NULL;
  if (plan.launches < 4096 &&
      spec_bind(library, name, arguments, count, &workspace,
                plan.workspace_bytes, &call) == SPEC_OK)
    spec_run(call, NULL);
  spec_unbind(call);
}

static void use_entry(const spec_library *library,
                      const spec_table_entry *entry, int64_t size) {
  const spec_table *table = library->table;
  const char *name = spec_text(table, entry->name);
  size_t bytes = 0;
  spec_workspace_size(library, name, size, 1, &bytes);
  spec_workspace_size(library, name, 1, size, &bytes);

  size_t count = entry->arguments.count, num_inputs = entry->num_inputs;
  DLTensor *arguments = calloc(count + 1, sizeof(DLTensor));
  storage *memory = calloc(count + 1, sizeof(storage));
  for (size_t i = 0; i < count; ++i) {
    arguments[i] = (DLTensor){.data = &memory[i].data,
                              .device = {kDLCPU, 0},
                              .shape = memory[i].shape};
    if (i < num_inputs)
      make_input(table,
                 SPEC_RECORDS(spec_table_argument, table, entry->arguments) + i,
                 size, arguments + i);
  }
  if (spec_describe_outputs(library, name, arguments, num_inputs,
                            arguments + num_inputs,
                            count - num_inputs) == SPEC_OK)
    make_calls(library, name, arguments, count);
  free(memory);
  free(arguments);
}

static void use_target(const spec_table *table,
                       const spec_table_target *target) {
  static const int64_t kSizes[] = {0, 1, 2, INT32_MAX, SPEC_MAX_SIZE};
  bool is_gpu = target->architecture == SPEC_ARCHITECTURE_NVIDIA;
  spec_library library = {
      .table = table,
      .target = target,
      .device = {is_gpu ? SPEC_DEVICE_SIM : SPEC_DEVICE_CPU, 0},
      .backend = &kCountingBackend,
      .functions = (void ***)calloc(target->variants.count, sizeof(void **))};
  for (uint32_t e = 0; e < table->entries.count; ++e)
    for (size_t i = 0; i < sizeof(kSizes) / sizeof(*kSizes); ++i)
      use_entry(&library,
                SPEC_RECORDS(spec_table_entry, table, table->entries) + e,
                kSizes[i]);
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
      use_target(table,
                 SPEC_RECORDS(spec_table_target, table, table->targets) + t);
  free(table);
  return 0;
}
