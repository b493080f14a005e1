//===- dispatch.c - Picks a kernel's variant, and gives it views ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "error.h"
#include "frame.h"

#include <inttypes.h>

/// The width of a CUDA grid.
static const int64_t kMaxCount = INT32_MAX;

/// A tensor that a kernel gets.
typedef struct view {
  /// The argument that it is part of, or SPEC_ARENA.
  int64_t argument;
  uintptr_t address;
  int64_t sizes[SPEC_MAX_RANK];
  int64_t strides[SPEC_MAX_RANK];
} view;

static int64_t count_requests(const spec_table_variant *variant,
                              int64_t count) {
  if (variant->max_count != 0 && count > variant->max_count)
    count = variant->max_count;
  int64_t block = variant->block_rows;
  return block ? (count + block - 1) / block : count;
}

static void make_room(spec_frame *frame, const spec_table_variant *variant,
                      int64_t requests) {
  // The scratch memory stays as aligned as the arena's slots.
  const int64_t unit = 64;
  int64_t bytes = (int64_t)(variant->counters * sizeof(uint32_t)) * requests;
  if (bytes > frame->counter_bytes)
    frame->counter_bytes = (bytes + unit - 1) / unit * unit;
  if (variant->scratch_bytes * requests > frame->scratch_bytes)
    frame->scratch_bytes = variant->scratch_bytes * requests;
}

/// Picks a variant, and makes room for its scratch memory.
static spec_result choose_variant(spec_frame *frame, uint32_t kernel,
                                  int64_t count, int64_t drafts,
                                  uint32_t *chosen) {
  if (count < 0 || count > kMaxCount || drafts < 0)
    return spec_fail(SPEC_ERROR_SHAPE,
                     "a call has 0 to %" PRId64 " requests or rows and 0 or "
                     "more drafts, not %" PRId64 " and %" PRId64,
                     kMaxCount, count, drafts);
  const spec_table *table = frame->library->table;
  const spec_table_target *target = frame->library->target;
  const uint32_t *first = SPEC_RECORDS(uint32_t, table, target->first_variants);
  const spec_table_variant *variants =
      SPEC_RECORDS(spec_table_variant, table, target->variants);
  for (*chosen = first[kernel]; *chosen < first[kernel + 1]; ++*chosen) {
    const spec_table_variant *variant = variants + *chosen;
    bool serves = variant->depth >= drafts &&
                  (variant->max_count == 0 || variant->max_count >= count);
    // A smaller call may pick an earlier variant that needs more.
    if (serves || !frame->arguments)
      make_room(frame, variant, count_requests(variant, count));
    if (serves)
      return SPEC_OK;
  }
  spec_fail(SPEC_ERROR_DEPTH,
            "the call has %" PRId64 " drafts, but the library's greatest depth "
            "is %" PRIu32 "; add a depth to --depths",
            drafts, variants[*chosen - 1].depth);
  return SPEC_ERROR_DEPTH;
}

static spec_result read_view(const spec_frame *frame, uint32_t rank,
                             const spec_table_value *operands, view *tensor) {
  int64_t argument = spec_evaluate(frame, operands[0]);
  if (argument < SPEC_ARENA || argument >= (int64_t)frame->num_arguments) {
    spec_fail(SPEC_ERROR_LIBRARY, "the library has a damaged dispatch");
    return SPEC_ERROR_LIBRARY;
  }
  tensor->argument = argument;
  tensor->address = argument == SPEC_ARENA
                        ? (uintptr_t)frame->workspace
                        : spec_get_address(frame->arguments + argument);
  tensor->address += spec_evaluate(frame, operands[1]);
  for (uint32_t i = 0; i < rank; ++i) {
    tensor->sizes[i] = spec_evaluate(frame, operands[2 + i]);
    tensor->strides[i] = spec_evaluate(frame, operands[2 + rank + i]);
  }
  return SPEC_OK;
}

static const char *name_owner(const spec_frame *frame, int64_t argument) {
  return argument == SPEC_ARENA ? "workspace" : spec_get_name(frame, argument);
}

/// Checks what the kernel's code assumes. `like` has the strides that the
/// kernel will use instead, if it is not null. `like_owner` is their argument.
static spec_result check_layout(const spec_frame *frame,
                                const spec_table_parameter *parameter,
                                const view *tensor, const uint64_t *like,
                                int64_t like_owner) {
  int last = parameter->rank - 1;
  for (int i = 0; i <= last; ++i)
    if (tensor->sizes[i] == 0)
      return SPEC_OK;
  const char *name = name_owner(frame, tensor->argument);
  const char *along =
      spec_text(frame->library->table, parameter->last_dimension);
  uint64_t dense = 1, offsets = tensor->address;
  for (int i = last; i >= 0; dense *= tensor->sizes[i--]) {
    uint64_t stride = tensor->strides[i];
    if (tensor->sizes[i] == 1)
      continue;
    if (last - i < parameter->dense_dims && stride != dense)
      return i == last
                 ? spec_fail(SPEC_ERROR_SHAPE,
                             "'%s' must have a stride of 1 along the "
                             "%s, not %" PRId64,
                             name, along, tensor->strides[i])
                 : spec_fail(SPEC_ERROR_SHAPE,
                             "each %s of '%s' must be contiguous", along, name);
    if (like && like[i] != stride)
      return spec_fail(SPEC_ERROR_SHAPE, "'%s' must have the strides of '%s'",
                       name, name_owner(frame, like_owner));
    if (i != last)
      offsets |= stride * parameter->element_bytes;
  }
  if (frame->library->device.kind != SPEC_DEVICE_CPU &&
      offsets % parameter->gpu_alignment != 0)
    return spec_fail(SPEC_ERROR_ARGUMENT,
                     "on a GPU, each %s of '%s' must start at a multiple of "
                     "%d bytes",
                     along, name, parameter->gpu_alignment);
  return SPEC_OK;
}

/// Appends the words of a kernel's parameters, and counts them in `launch`.
static spec_result add_words(const spec_frame *frame,
                             const spec_table_value *operands, uint64_t *words,
                             spec_launch *launch) {
  spec_range range = launch->kernel->parameters;
  // Where the strides of each parameter are among the words.
  uint16_t strides[SPEC_MAX_WORDS];
  int64_t owners[SPEC_MAX_WORDS];
  for (uint32_t p = 0; p < range.count; ++p) {
    const spec_table_parameter *parameter =
        SPEC_RECORDS(spec_table_parameter, frame->library->table, range) + p;
    uint32_t rank = parameter->rank;
    uint64_t *own = words + launch->num_words;
    strides[p] = launch->num_words + 1 + rank;
    launch->num_words += spec_count_words(rank, parameter->like);
    owners[p] = SPEC_ARENA;
    if (rank == 0) {
      own[0] = spec_evaluate(frame, *operands++);
      continue;
    }
    view tensor;
    SPEC_TRY(read_view(frame, rank, operands, &tensor));
    operands += spec_count_operands(rank);
    owners[p] = tensor.argument;
    bool is_like = parameter->like >= 0;
    if (!frame->launcher)
      SPEC_TRY(check_layout(frame, parameter, &tensor,
                            is_like ? words + strides[parameter->like] : NULL,
                            owners[is_like ? (uint32_t)parameter->like : p]));
    own[0] = tensor.address;
    for (uint32_t i = 0; !is_like && i < rank; ++i) {
      own[1 + i] = tensor.sizes[i];
      own[1 + rank + i] = tensor.strides[i];
    }
  }
  return SPEC_OK;
}

static void note_depth(spec_frame *frame, int64_t drafts, int64_t depth) {
  if (depth != 0 && (frame->depth == 0 || drafts > frame->drafts ||
                     (drafts == frame->drafts && depth < frame->depth))) {
    frame->drafts = drafts;
    frame->depth = depth;
  }
}

spec_result spec_dispatch(spec_frame *frame,
                          const spec_table_command *command) {
  const spec_library *library = frame->library;
  const spec_table *table = library->table;
  const spec_table_value *operands =
      SPEC_RECORDS(spec_table_value, table, command->operands);
  int64_t count = spec_evaluate(frame, operands[0]);
  int64_t drafts = spec_evaluate(frame, operands[1]);
  uint32_t chosen = 0;
  SPEC_TRY(choose_variant(frame, command->index, count, drafts, &chosen));
  if (!frame->arguments)
    return SPEC_OK;

  const spec_table_variant *variant =
      SPEC_RECORDS(spec_table_variant, table, library->target->variants) +
      chosen;
  bool is_kept = frame->first_launch && frame->num_launches == 0;
  uint64_t own_words[SPEC_MAX_WORDS];
  uint64_t *words = is_kept ? frame->first_words : own_words;
  words[0] =
      (uintptr_t)frame->workspace + frame->arena_bytes + frame->counter_bytes;
  spec_launch launch = {SPEC_RECORDS(spec_table_kernel, table, table->kernels) +
                            command->index,
                        variant,
                        library->functions[chosen],
                        count_requests(variant, count),
                        /*num_words=*/1,
                        words};
  SPEC_TRY(add_words(frame, operands + 2, words, &launch));
  note_depth(frame, drafts, variant->depth);
  if (launch.count == 0)
    return SPEC_OK;
  if (is_kept)
    *frame->first_launch = launch;
  ++frame->num_launches;
  frame->num_words += launch.num_words;
  frame->num_stages += variant->stages.count;
  return frame->launcher ? frame->launcher(frame->closure, &launch) : SPEC_OK;
}
