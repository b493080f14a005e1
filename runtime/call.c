//===- call.c - Plans a call, and makes it --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "error.h"
#include "frame.h"

#include <inttypes.h>
#include <string.h>

static const uintptr_t kWorkspaceAlignment = 16;

spec_result spec_start_frame(const spec_library *library, const char *entry,
                             const DLTensor *arguments, size_t num_arguments,
                             spec_frame *frame) {
  if (!library || !entry || (!arguments && num_arguments != 0)) {
    spec_fail(SPEC_ERROR_ARGUMENT, "the library, entry or arguments are null");
    return SPEC_ERROR_ARGUMENT;
  }
  static const DLTensor kNoArguments[1];
  *frame = (spec_frame){.library = library,
                        .arguments = arguments ? arguments : kNoArguments,
                        .num_arguments = num_arguments};
  return spec_find_entry(library->table, entry, &frame->entry);
}

static spec_result check_count(const spec_frame *frame, const char *noun,
                               uint32_t begin, uint32_t end, size_t given) {
  if (given == end - begin)
    return SPEC_OK;
  spec_list names = {0};
  for (uint32_t i = begin; i < end; ++i)
    spec_list_add(&names, "%s", spec_get_name(frame, i));
  return spec_fail(SPEC_ERROR_ARGUMENT, "'%s' takes %u %s (%s), not %zu",
                   spec_text(frame->library->table, frame->entry->name),
                   end - begin, noun, names.text, given);
}

static size_t get_workspace_bytes(const spec_frame *frame) {
  return (size_t)frame->arena_bytes + (size_t)frame->counter_bytes +
         (size_t)frame->scratch_bytes;
}

/// These commands run once to be checked, and again to launch. Both runs start
/// from the same registers, so that they agree even if a damaged table reads
/// one before it writes it.
static spec_result run_after_sizing(spec_frame *frame) {
  const spec_table_entry *entry = frame->entry;
  const spec_table_command *commands =
      SPEC_RECORDS(spec_table_command, frame->library->table, entry->commands);
  for (uint32_t i = entry->num_sizing_commands; i < entry->commands.count; ++i)
    for (uint32_t r = 0; r < spec_count_results(commands + i); ++r)
      frame->registers[commands[i].result + r] = 0;
  return spec_run_commands(frame, entry->num_sizing_commands,
                           entry->commands.count);
}

spec_result spec_check_call(spec_frame *frame) {
  SPEC_TRY(check_count(frame, "arguments", 0, frame->entry->arguments.count,
                       frame->num_arguments));
  SPEC_TRY(spec_bind_arguments(frame));
  return run_after_sizing(frame);
}

static spec_result launch_each(const void *checked, spec_launcher launcher,
                               void *closure) {
  const spec_frame *known = checked;
  if (known->first_launch && known->num_launches == 1)
    return launcher(closure, known->first_launch);
  spec_frame frame = *known;
  frame.launcher = launcher;
  frame.closure = closure;
  frame.iterations = 0;
  return run_after_sizing(&frame);
}

spec_result spec_list_launches(spec_frame *frame, void *workspace, size_t bytes,
                               spec_launches *launches) {
  size_t needed = get_workspace_bytes(frame), given = workspace ? bytes : 0;
  SPEC_TRY(spec_check_sharing(frame, frame->num_arguments));
  frame->workspace = workspace;
  *launches = (spec_launches){frame->entry,
                              frame->arguments,
                              workspace,
                              needed,
                              frame->arena_bytes,
                              frame->counter_bytes,
                              frame->num_launches,
                              launch_each,
                              frame};
  if (given < needed)
    return spec_fail(SPEC_ERROR_WORKSPACE,
                     "the call needs a workspace of %zu bytes, but got %zu",
                     needed, given);
  if (needed != 0 && (uintptr_t)workspace % kWorkspaceAlignment != 0)
    return spec_fail(SPEC_ERROR_WORKSPACE,
                     "the workspace must be aligned to %" PRIuPTR " bytes",
                     kWorkspaceAlignment);
  return SPEC_OK;
}

static const spec_table_symbol *get_symbols(const spec_frame *frame) {
  return SPEC_RECORDS(spec_table_symbol, frame->library->table,
                      frame->entry->symbols);
}

spec_result spec_workspace_size(const spec_library *library, const char *entry,
                                int64_t batch, int64_t drafts, size_t *bytes) {
  if (!bytes)
    return spec_fail(SPEC_ERROR_ARGUMENT, "an argument is null");
  spec_frame frame;
  SPEC_TRY(spec_start_frame(library, entry, NULL, 0, &frame));
  if (batch < 0 || batch > INT32_MAX || drafts < 0 || drafts > INT32_MAX)
    return spec_fail(SPEC_ERROR_SHAPE,
                     "a call has 0 to %d requests and 0 or more drafts, not "
                     "%" PRId64 " and %" PRId64,
                     INT32_MAX, batch, drafts);
  if (frame.entry->workspace_depends_on.count != 0)
    return spec_fail(
        SPEC_ERROR_SHAPE,
        "the workspace of '%s' also depends on %s; ask "
        "spec_plan_call about each call",
        entry, spec_text(library->table, frame.entry->workspace_depends_on));
  int64_t registers[frame.entry->num_registers];
  memset(registers, 0, sizeof(registers));
  frame.registers = registers;
  frame.arguments = NULL;
  int64_t rows = batch * (drafts + 1);
  for (uint32_t i = 0; i < frame.entry->symbols.count; ++i) {
    spec_table_symbol symbol = get_symbols(&frame)[i];
    registers[1 + i] = symbol.role == SPEC_ROLE_BATCH    ? batch
                       : symbol.role == SPEC_ROLE_DRAFTS ? drafts
                       : symbol.role != SPEC_ROLE_ROWS   ? 1
                       : rows < SPEC_MAX_SIZE            ? rows
                                                         : SPEC_MAX_SIZE;
  }
  SPEC_TRY(spec_run_commands(&frame, 0, frame.entry->commands.count));
  *bytes = get_workspace_bytes(&frame);
  return SPEC_OK;
}

spec_result spec_describe_outputs(const spec_library *library,
                                  const char *entry, const DLTensor *inputs,
                                  size_t num_inputs, DLTensor *outputs,
                                  size_t num_outputs) {
  spec_frame frame;
  SPEC_TRY(spec_start_frame(library, entry, inputs, num_inputs, &frame));
  uint32_t first = frame.entry->num_inputs;
  SPEC_TRY(check_count(&frame, "inputs", 0, first, num_inputs));
  SPEC_TRY(check_count(&frame, "outputs", first, frame.entry->arguments.count,
                       num_outputs));
  int64_t registers[frame.entry->num_registers];
  frame.registers = registers;
  SPEC_TRY(spec_bind_arguments(&frame));
  for (size_t i = 0; i < num_outputs; ++i) {
    if (!outputs || !outputs[i].shape)
      return spec_fail(SPEC_ERROR_ARGUMENT, "an output has no shape to fill");
    const spec_table_argument *output = spec_get_expected(&frame, first + i);
    outputs[i].ndim = output->rank;
    outputs[i].dtype = (DLDataType){output->type_code, output->type_bits, 1};
    for (int d = 0; d < output->rank; ++d)
      outputs[i].shape[d] =
          spec_evaluate(&frame, SPEC_RECORDS(spec_table_value, library->table,
                                             output->sizes)[d]);
  }
  return SPEC_OK;
}

spec_result spec_plan_call(const spec_library *library, const char *entry,
                           const DLTensor *arguments, size_t num_arguments,
                           spec_call_plan *plan) {
  if (!plan)
    return spec_fail(SPEC_ERROR_ARGUMENT, "the plan is null");
  spec_frame frame;
  SPEC_TRY(spec_start_frame(library, entry, arguments, num_arguments, &frame));
  int64_t registers[frame.entry->num_registers];
  frame.registers = registers;
  SPEC_TRY(spec_check_call(&frame));
  // A host may plan before its outputs have memory of their own.
  SPEC_TRY(spec_check_sharing(&frame, frame.entry->num_inputs));
  *plan =
      (spec_call_plan){spec_evaluate(&frame, frame.entry->batch), frame.depth,
                       frame.num_stages + (frame.counter_bytes != 0),
                       get_workspace_bytes(&frame)};
  return SPEC_OK;
}

spec_result spec_call(const spec_library *library, const char *entry,
                      const DLTensor *arguments, size_t num_arguments,
                      const spec_call_options *options) {
  static const spec_call_options kDefaults = {0};
  options = options ? options : &kDefaults;
  spec_frame frame;
  SPEC_TRY(spec_start_frame(library, entry, arguments, num_arguments, &frame));
  int64_t registers[frame.entry->num_registers];
  frame.registers = registers;
  spec_launch first_launch;
  uint64_t first_words[SPEC_MAX_WORDS];
  frame.first_launch = &first_launch;
  frame.first_words = first_words;
  frame.workspace = options->workspace;
  SPEC_TRY(spec_check_call(&frame));
  spec_launches launches;
  SPEC_TRY(spec_list_launches(&frame, options->workspace,
                              options->workspace_bytes, &launches));
  return launches.count ? library->backend->run(library, &launches, options)
                        : SPEC_OK;
}
