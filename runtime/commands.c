//===- commands.c - Runs an entry point's commands ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "error.h"
#include "frame.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool is_size(int64_t number) {
  return number >= -SPEC_MAX_SIZE && number <= SPEC_MAX_SIZE;
}

static spec_result fail_damaged(void) {
  return spec_fail(SPEC_ERROR_LIBRARY, "the library has a damaged command");
}

static spec_result fail_in_entry(const spec_frame *frame, const char *what) {
  return spec_fail(SPEC_ERROR_SHAPE, "with these arguments, '%s' %s",
                   spec_text(frame->library->table, frame->entry->name), what);
}

static spec_result fail_requirement(const char *message,
                                    const int64_t *operands) {
  char text[768];
  size_t length = 0;
  while (*message && length + 32 < sizeof(text)) {
    if (message[0] == '{' && (message[1] == '0' || message[1] == '1') &&
        message[2] == '}') {
      length +=
          snprintf(text + length, 32, "%" PRId64, operands[message[1] - '0']);
      message += 3;
    } else {
      text[length++] = *message++;
    }
  }
  text[length] = 0;
  return spec_fail(SPEC_ERROR_SHAPE, "%s", text);
}

/// Reads the strides of an argument that has `rank`, or the bits of a scalar.
static spec_result read_argument(const spec_frame *frame, int64_t index,
                                 uint32_t rank, int64_t *result) {
  if (!frame->arguments) {
    *result = 1;
    return SPEC_OK;
  }
  if (index < 0 || (size_t)index >= frame->num_arguments ||
      spec_get_expected(frame, index)->rank != rank)
    return fail_damaged();
  const DLTensor *tensor = frame->arguments + index;
  if (rank != 0) {
    spec_get_strides(tensor, result);
    return SPEC_OK;
  }
  const void *address = (const void *)spec_get_address(tensor);
  int32_t narrow = 0;
  memcpy(&narrow, address, sizeof(narrow));
  *result = narrow;
  if (tensor->dtype.bits == 64)
    memcpy(result, address, sizeof(*result));
  return SPEC_OK;
}

static spec_result compute(const spec_frame *frame, uint32_t opcode,
                           const int64_t *operands, int64_t *result) {
  int64_t a = operands[0], b = operands[1];
  bool overflows = false;
  switch (opcode) {
  case SPEC_COMMAND_ADD:
    overflows = __builtin_add_overflow(a, b, result);
    break;
  case SPEC_COMMAND_SUBTRACT:
    overflows = __builtin_sub_overflow(a, b, result);
    break;
  case SPEC_COMMAND_MULTIPLY:
    overflows = __builtin_mul_overflow(a, b, result);
    break;
  case SPEC_COMMAND_DIVIDE:
  case SPEC_COMMAND_REMAINDER:
    if (b == 0 && frame->arguments)
      return fail_in_entry(frame, "divides by zero");
    overflows = a == INT64_MIN;
    if (!overflows && b != 0)
      *result = opcode == SPEC_COMMAND_DIVIDE ? a / b : a % b;
    break;
  case SPEC_COMMAND_MIN:
    *result = a < b ? a : b;
    break;
  case SPEC_COMMAND_MAX:
    *result = a < b ? b : a;
    break;
  case SPEC_COMMAND_LESS:
    *result = a < b;
    break;
  case SPEC_COMMAND_SELECT:
    *result = a ? b : operands[2];
    break;
  case SPEC_COMMAND_COPY:
  case SPEC_COMMAND_NARROW:
    if (opcode == SPEC_COMMAND_NARROW && a != (int32_t)a)
      return fail_in_entry(frame, "overflows an i32; compute with index");
    *result = a;
    break;
  default:
    return read_argument(frame, a, /*rank=*/0, result);
  }
  if (overflows || !is_size(*result))
    return fail_in_entry(frame, "computes a number that is too large");
  return SPEC_OK;
}

static spec_result run_loop(spec_frame *frame, const spec_table_command *loop,
                            uint32_t body, const int64_t *operands) {
  int64_t begin = operands[0], end = operands[1], step = operands[2];
  // No iteration needs more memory than the first.
  if (!frame->arguments && is_size(begin)) {
    end = begin + 1;
    step = 1;
  }
  if (step <= 0 || !is_size(step) || !is_size(begin) || !is_size(end))
    return fail_in_entry(frame, "has a loop whose step is not positive, or "
                                "whose bounds are too large");
  int64_t count = end > begin ? (end - begin + step - 1) / step : 0;
  if (count > SPEC_MAX_ITERATIONS - frame->iterations)
    return fail_in_entry(frame, "repeats its loops over 1,048,576 times");
  frame->iterations += count;
  for (int64_t i = 0; i < count; ++i) {
    frame->registers[loop->result] = begin + i * step;
    SPEC_TRY(spec_run_commands(frame, body, body + loop->index));
  }
  return SPEC_OK;
}

spec_result spec_run_commands(spec_frame *frame, uint32_t begin, uint32_t end) {
  const spec_table *table = frame->library->table;
  for (uint32_t i = begin; i < end; ++i) {
    const spec_table_command *command =
        SPEC_RECORDS(spec_table_command, table, frame->entry->commands) + i;
    if (command->opcode == SPEC_COMMAND_DISPATCH) {
      SPEC_TRY(spec_dispatch(frame, command));
      continue;
    }
    int64_t operands[3] = {0};
    for (uint32_t k = 0; k < command->operands.count; ++k)
      operands[k] = spec_evaluate(
          frame, SPEC_RECORDS(spec_table_value, table, command->operands)[k]);

    switch (command->opcode) {
    case SPEC_COMMAND_REQUIRE_EQUAL:
    case SPEC_COMMAND_REQUIRE_AT_MOST:
      if (frame->arguments && operands[0] != operands[1] &&
          (command->opcode == SPEC_COMMAND_REQUIRE_EQUAL ||
           operands[0] > operands[1]))
        return fail_requirement(spec_text(table, command->message), operands);
      break;
    case SPEC_COMMAND_STRIDES:
      SPEC_TRY(read_argument(frame, operands[0], command->index,
                             frame->registers + command->result));
      break;
    case SPEC_COMMAND_LOOP:
      SPEC_TRY(run_loop(frame, command, i + 1, operands));
      i += command->index;
      break;
    case SPEC_COMMAND_ARENA:
      frame->arena_bytes = operands[0] > 0 ? operands[0] : 0;
      break;
    default:
      SPEC_TRY(compute(frame, command->opcode, operands,
                       frame->registers + command->result));
    }
  }
  return SPEC_OK;
}
