//===- call.c - Picks a variant and runs it -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "error.h"
#include "library.h"
#include "temporaries.h"

#include <inttypes.h>

/// The width of a CUDA grid.
static const int64_t kMaxBatch = INT32_MAX;
static const uintptr_t kWorkspaceAlignment = 16;

static const spec_table_variant *get_variants(const spec_library *library) {
  return SPEC_RECORDS(spec_table_variant, library->table,
                      library->target->variants);
}

static int64_t get_batch_limit(const spec_table_variant *variant) {
  uint64_t limit = variant->max_batch;
  return limit != 0 && limit < (uint64_t)kMaxBatch ? (int64_t)limit : kMaxBatch;
}

/// Picks the least depth that suffices, then the least batch limit. An entry
/// may have no variant on requests.
static spec_result choose_variant(const spec_library *library, uint32_t entry,
                                  int64_t batch, int64_t drafts,
                                  const spec_table_variant **chosen) {
  if (batch < 0 || batch > kMaxBatch || drafts < 0)
    return spec_fail(SPEC_ERROR_SHAPE,
                     "a call has 0 to %" PRId64
                     " requests and 0 or more drafts, "
                     "not %" PRId64 " and %" PRId64,
                     kMaxBatch, batch, drafts);
  const spec_table_variant *best = NULL;
  int64_t deepest = -1;
  for (uint32_t i = 0; i < library->target->variants.count; ++i) {
    const spec_table_variant *variant = get_variants(library) + i;
    if (variant->entry != entry || variant->block_rows ||
        get_batch_limit(variant) < batch)
      continue;
    deepest = variant->depth > deepest ? variant->depth : deepest;
    if (variant->depth >= drafts &&
        (!best || variant->depth < best->depth ||
         (variant->depth == best->depth &&
          get_batch_limit(variant) < get_batch_limit(best))))
      best = variant;
  }
  *chosen = best;
  if (best || deepest < 0)
    return SPEC_OK;
  spec_fail(SPEC_ERROR_DEPTH,
            "the call has %" PRId64 " drafts, but the library's greatest depth "
            "is %" PRId64 "; add a depth to --depths",
            drafts, deepest);
  return SPEC_ERROR_DEPTH;
}

/// Picks the least block that holds all rows, or else the largest. Returns null
/// if the entry has no variant on blocks.
static const spec_table_variant *choose_block(const spec_library *library,
                                              uint32_t entry, int64_t rows) {
  const spec_table_variant *best = NULL;
  for (uint32_t i = 0; i < library->target->variants.count; ++i) {
    const spec_table_variant *variant = get_variants(library) + i;
    int64_t size = variant->block_rows;
    if (variant->entry == entry && size &&
        (!best ||
         (best->block_rows < rows ? size > best->block_rows
                                  : size >= rows && size < best->block_rows)))
      best = variant;
  }
  return best;
}

static int64_t count_blocks(const spec_table_variant *variant, int64_t rows) {
  return (rows + variant->block_rows - 1) / variant->block_rows;
}

static const spec_table_entry *get_entry(const spec_library *library,
                                         uint32_t index) {
  const spec_table *table = library->table;
  return SPEC_RECORDS(spec_table_entry, table, table->entries) + index;
}

static size_t get_greater(size_t a, size_t b) { return a > b ? a : b; }

spec_result spec_workspace_size(const spec_library *library, const char *entry,
                                int64_t batch, int64_t drafts, size_t *bytes) {
  if (!library || !entry || !bytes)
    return spec_fail(SPEC_ERROR_ARGUMENT, "an argument is null");
  uint32_t index = 0;
  const spec_table_variant *largest = NULL;
  SPEC_TRY(spec_find_entry(library->table, entry, &index));
  SPEC_TRY(choose_variant(library, index, batch, drafts, &largest));
  drafts = largest ? drafts : 0;
  int64_t extents[SPEC_NUM_EXTENTS] = {[SPEC_EXTENT_BATCH] = batch,
                                       [SPEC_EXTENT_DRAFTS] = drafts,
                                       [SPEC_EXTENT_ROWS] =
                                           batch * (drafts + 1)};
  if (spec_has_sequences(library->table, get_entry(library, index)))
    extents[SPEC_EXTENT_SEQUENCES] = batch;
  SPEC_TRY(spec_count_slots(extents));
  int64_t rows = 0;
  SPEC_TRY(spec_count_rows(library->table, get_entry(library, index), extents,
                           &rows));
  const spec_table_variant *block = choose_block(library, index, rows);

  // A smaller call may pick a variant that needs more for each request.
  size_t most = 0;
  for (uint32_t i = 0; i < library->target->variants.count; ++i) {
    const spec_table_variant *variant = get_variants(library) + i;
    int64_t limit = get_batch_limit(variant), count = 0;
    if (variant->entry != index)
      continue;
    if (variant == block)
      count = count_blocks(variant, rows);
    else if (variant->block_rows)
      count = block && variant->block_rows < block->block_rows;
    else if (largest && variant->depth <= largest->depth)
      count = batch < limit ? batch : limit;
    most = get_greater(most, variant->workspace_bytes * count);
  }
  *bytes = spec_place_temporaries(library->table, get_entry(library, index),
                                  extents, most, NULL);
  return SPEC_OK;
}

/// Phases run one after the other, so they use the same workspace.
static void add_phase(const spec_library *library,
                      const spec_table_variant *variant, int64_t count,
                      spec_bound_call *call) {
  if (count == 0)
    return;
  call->phases[call->num_phases++] = (spec_phase){
      variant, library->functions[variant - get_variants(library)], count};
  call->workspace_bytes =
      get_greater(call->workspace_bytes, variant->workspace_bytes * count);
}

static spec_result bind(const spec_library *library, const char *entry,
                        const DLTensor *arguments, size_t count,
                        void *workspace, spec_bound_call *call) {
  if (!library || !entry || !arguments) {
    spec_fail(SPEC_ERROR_ARGUMENT, "the library, entry or arguments are null");
    return SPEC_ERROR_ARGUMENT;
  }
  const spec_table *table = library->table;
  uint32_t index = 0;
  SPEC_TRY(spec_find_entry(table, entry, &index));
  call->entry = get_entry(library, index);
  SPEC_TRY(spec_bind_arguments(library, arguments, count, call));

  int64_t batch = call->extents[SPEC_EXTENT_BATCH], rows = 0;
  const spec_table_variant *variant = NULL;
  SPEC_TRY(choose_variant(library, index, batch,
                          call->extents[SPEC_EXTENT_DRAFTS], &variant));
  SPEC_TRY(spec_count_slots(call->extents));
  SPEC_TRY(spec_count_rows(table, call->entry, call->extents, &rows));
  const spec_table_variant *block = choose_block(library, index, rows);
  if (!variant && !block) {
    spec_fail(SPEC_ERROR_LIBRARY, "the library has no code for '%s'", entry);
    return SPEC_ERROR_LIBRARY;
  }

  call->num_phases = 0;
  call->workspace_bytes = 0;
  call->depth = variant ? variant->depth : 0;
  if (block)
    add_phase(library, block, count_blocks(block, rows), call);
  if (variant)
    add_phase(library, variant, batch, call);
  call->words[0] = (uintptr_t)workspace;
  call->workspace_bytes = spec_place_temporaries(
      table, call->entry, call->extents, call->workspace_bytes, call);
  return SPEC_OK;
}

spec_result spec_plan_call(const spec_library *library, const char *entry,
                           const DLTensor *arguments, size_t num_arguments,
                           spec_call_plan *plan) {
  if (!plan)
    return spec_fail(SPEC_ERROR_ARGUMENT, "the plan is null");
  spec_bound_call call;
  SPEC_TRY(bind(library, entry, arguments, num_arguments, NULL, &call));
  plan->batch = call.extents[SPEC_EXTENT_BATCH];
  plan->depth = call.depth;
  plan->launches = 0;
  for (uint32_t i = 0; i < call.num_phases; ++i)
    plan->launches += call.phases[i].variant->stages.count;
  plan->workspace_bytes = call.workspace_bytes;
  return SPEC_OK;
}

static spec_result check_workspace(size_t needed,
                                   const spec_call_options *options) {
  if (needed == 0)
    return SPEC_OK;
  size_t given = options->workspace ? options->workspace_bytes : 0;
  if (given < needed)
    return spec_fail(SPEC_ERROR_WORKSPACE,
                     "the call needs a workspace of %zu bytes, but got %zu",
                     needed, given);
  if ((uintptr_t)options->workspace % kWorkspaceAlignment != 0)
    return spec_fail(SPEC_ERROR_WORKSPACE,
                     "the workspace must be aligned to %" PRIuPTR " bytes",
                     kWorkspaceAlignment);
  return SPEC_OK;
}

spec_result spec_call(const spec_library *library, const char *entry,
                      const DLTensor *arguments, size_t num_arguments,
                      const spec_call_options *options) {
  static const spec_call_options kDefaults = {0};
  options = options ? options : &kDefaults;
  spec_bound_call call;
  SPEC_TRY(bind(library, entry, arguments, num_arguments, options->workspace,
                &call));
  SPEC_TRY(check_workspace(call.workspace_bytes, options));
  if (call.extents[SPEC_EXTENT_BATCH] == 0)
    return SPEC_OK;
  return library->backend->run(library, &call, options);
}
