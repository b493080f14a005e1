//===- frame.h - The state of one call ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_RUNTIME_FRAME_H
#define SPEC_RUNTIME_FRAME_H

#include "library.h"

#include <stdbool.h>

/// An entry point's registers, and what its commands have found so far.
typedef struct spec_frame {
  const spec_library *library;
  const spec_table_entry *entry;
  /// Null while the workspace is sized for a capacity. Nothing is checked then.
  const DLTensor *arguments;
  /// Those that are given: the inputs, and perhaps the outputs.
  size_t num_arguments;
  int64_t *registers;
  int64_t iterations;

  int64_t arena_bytes;
  int64_t counter_bytes;
  int64_t scratch_bytes;
  /// The launches that are not empty, and their words and stages.
  size_t num_launches, num_words;
  int64_t num_stages;
  /// The most drafts of a dispatch, and the depth of the variant that it took.
  int64_t drafts, depth;

  /// If not null, the check keeps the first launch here, with room for its
  /// words. A call of one kernel then runs its commands only once.
  spec_launch *first_launch;
  uint64_t *first_words;

  /// Null while the call is checked. Then the commands run again, to launch.
  spec_launcher launcher;
  void *closure;
  char *workspace;
} spec_frame;

static inline int64_t spec_evaluate(const spec_frame *frame,
                                    spec_table_value value) {
  return (int64_t)((uint64_t)frame->registers[value.reg] + value.offset);
}

static inline const spec_table_argument *
spec_get_expected(const spec_frame *frame, size_t index) {
  return SPEC_RECORDS(spec_table_argument, frame->library->table,
                      frame->entry->arguments) +
         index;
}

static inline const char *spec_get_name(const spec_frame *frame, size_t index) {
  return spec_text(frame->library->table,
                   spec_get_expected(frame, index)->name);
}

static inline uintptr_t spec_get_address(const DLTensor *tensor) {
  return (uintptr_t)tensor->data + tensor->byte_offset;
}

/// Writes the strides in elements. One that no index multiplies is what it
/// would be in a tensor without gaps.
void spec_get_strides(const DLTensor *tensor, int64_t *strides);

/// Checks the inputs, sets the symbols, and runs the commands that size the
/// outputs. Then checks the outputs, if they are given.
spec_result spec_bind_arguments(spec_frame *frame);

/// Checks that none of the first `count` arguments that is written starts where
/// another of them does.
spec_result spec_check_sharing(const spec_frame *frame, size_t count);

/// Runs the entry point's commands from `begin` up to `end`.
spec_result spec_run_commands(spec_frame *frame, uint32_t begin, uint32_t end);

spec_result spec_dispatch(spec_frame *frame, const spec_table_command *command);

/// Checks a call, and sums up what it needs in `frame`.
spec_result spec_check_call(spec_frame *frame);
/// Checks that a workspace suffices for such a call, and lists its launches.
spec_result spec_list_launches(spec_frame *frame, void *workspace, size_t bytes,
                               spec_launches *launches);
/// Finds an entry point for the functions of the API.
spec_result spec_start_frame(const spec_library *library, const char *entry,
                             const DLTensor *arguments, size_t num_arguments,
                             spec_frame *frame);

#endif // SPEC_RUNTIME_FRAME_H
