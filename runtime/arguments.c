//===- arguments.c - Checks a call's arguments ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "error.h"
#include "frame.h"

#include <inttypes.h>
#include <string.h>

/// One argument, beside what the table expects of it.
typedef struct argument {
  const DLTensor *tensor;
  const spec_table_argument *expected;
  const spec_table_value *sizes;
  const char *name;
} argument;

typedef struct binder {
  spec_frame *frame;
  const spec_table *table;
  const spec_table_symbol *symbols;
  /// By register, the first argument that had each symbol.
  const char **bound_by;
} binder;

static spec_list format_type(DLDataType type) {
  spec_list text = {0};
  const char *kind = type.code == kDLInt      ? "int"
                     : type.code == kDLUInt   ? "uint"
                     : type.code == kDLFloat  ? "float"
                     : type.code == kDLBfloat ? "bfloat"
                                              : NULL;
  if (type.code == SPEC_TYPE_FLOAT8_E4M3 && type.lanes == 1)
    spec_list_add(&text, "float8_e4m3fn");
  else if (kind && type.lanes == 1)
    spec_list_add(&text, "%s%u", kind, type.bits);
  else
    spec_list_add(&text, "DLPack type (%u, %u, %u)", type.code, type.bits,
                  type.lanes);
  return text;
}

static spec_list format_shape(const DLTensor *tensor) {
  spec_list text = {0};
  for (int i = 0; i < tensor->ndim; ++i)
    spec_list_add(&text, "%" PRId64, tensor->shape[i]);
  return text;
}

static bool is_symbol(const binder *state, uint64_t reg) {
  return reg != 0 && reg <= state->frame->entry->symbols.count;
}

static const char *get_symbol_name(const binder *state, uint64_t reg) {
  return spec_text(state->table, state->symbols[reg - 1].name);
}

static spec_list format_sizes(const binder *state, const argument *arg) {
  spec_list text = {0};
  for (uint32_t i = 0; i < arg->expected->rank; ++i) {
    spec_table_value size = arg->sizes[i];
    if (!is_symbol(state, size.reg))
      spec_list_add(&text, "%" PRId64, spec_evaluate(state->frame, size));
    else if (size.offset != 0)
      spec_list_add(&text, "%s%+" PRId64, get_symbol_name(state, size.reg),
                    size.offset);
    else
      spec_list_add(&text, "%s", get_symbol_name(state, size.reg));
  }
  return text;
}

static spec_result check_type(const argument *arg) {
  DLDataType actual = arg->tensor->dtype;
  DLDataType expected = {arg->expected->type_code, arg->expected->type_bits, 1};
  if (actual.code == expected.code && actual.bits == expected.bits &&
      actual.lanes == 1)
    return SPEC_OK;
  return spec_fail(SPEC_ERROR_TYPE, "'%s' must be %s, but it is %s", arg->name,
                   format_type(expected).text, format_type(actual).text);
}

static spec_result check_device(const argument *arg, spec_device device) {
  DLDevice actual = arg->tensor->device;
  bool on_host =
      actual.device_type == kDLCPU || actual.device_type == kDLCUDAHost;
  bool wants_gpu = device.kind == SPEC_DEVICE_CUDA && arg->expected->rank;
  if (wants_gpu ? actual.device_type == kDLCUDAManaged ||
                      (actual.device_type == kDLCUDA &&
                       actual.device_id == device.index)
                : on_host)
    return SPEC_OK;

  spec_list found = {0}, wanted = {0};
  if (on_host)
    spec_list_add(&found, "the host");
  else if (actual.device_type == kDLCUDA)
    spec_list_add(&found, "cuda:%d", actual.device_id);
  else
    spec_list_add(&found, "DLPack device type %d", actual.device_type);
  if (wants_gpu)
    spec_list_add(&wanted, "cuda:%d", device.index);
  else
    spec_list_add(&wanted, "the host");
  return spec_fail(SPEC_ERROR_DEVICE, "'%s' must be on %s, but it is on %s",
                   arg->name, wanted.text, found.text);
}

/// Returns whether `size` is `expected`, whose symbol it sets if it is the
/// first to have it.
static bool bind_size(binder *state, const argument *arg,
                      spec_table_value expected, int64_t size) {
  if (size < 0)
    return false;
  if (!is_symbol(state, expected.reg) || state->bound_by[expected.reg])
    return spec_evaluate(state->frame, expected) == size;
  if (size < expected.offset || size - expected.offset > SPEC_MAX_SIZE)
    return false;
  state->bound_by[expected.reg] = arg->name;
  state->frame->registers[expected.reg] = size - expected.offset;
  return true;
}

static spec_result check_shape(binder *state, const argument *arg) {
  const DLTensor *tensor = arg->tensor;
  if (tensor->ndim < 0 || (tensor->ndim > 0 && !tensor->shape))
    return spec_fail(SPEC_ERROR_ARGUMENT, "'%s' has no shape", arg->name);
  bool fits = tensor->ndim == arg->expected->rank;
  for (int i = 0; fits && i < tensor->ndim; ++i) {
    int64_t size = tensor->shape[i];
    if (size > SPEC_MAX_SIZE)
      return spec_fail(SPEC_ERROR_SHAPE, "'%s' is too large: it is [%s]",
                       arg->name, format_shape(tensor).text);
    uint64_t reg = arg->sizes[i].reg;
    fits = bind_size(state, arg, arg->sizes[i], size);
    if (!fits && is_symbol(state, reg) && state->bound_by[reg])
      return spec_fail(SPEC_ERROR_SHAPE,
                       "'%s' must be [%s], where '%s' gives %s = %" PRId64
                       ", but it is [%s]",
                       arg->name, format_sizes(state, arg).text,
                       state->bound_by[reg], get_symbol_name(state, reg),
                       state->frame->registers[reg], format_shape(tensor).text);
  }
  if (!fits)
    return spec_fail(SPEC_ERROR_SHAPE, "'%s' must be [%s], but it is [%s]",
                     arg->name, format_sizes(state, arg).text,
                     format_shape(tensor).text);
  return SPEC_OK;
}

static spec_result bind_scalar(binder *state, const argument *arg) {
  if (!arg->tensor->data)
    return spec_fail(SPEC_ERROR_ARGUMENT, "'%s' has no data", arg->name);
  if (arg->expected->sizes.count == 0)
    return SPEC_OK;
  int32_t size = 0;
  memcpy(&size, (const void *)spec_get_address(arg->tensor), sizeof(size));
  if (!bind_size(state, arg, arg->sizes[0], size))
    return spec_fail(SPEC_ERROR_SHAPE,
                     "'%s' is %d, which is negative or contradicts a shape",
                     arg->name, size);
  return SPEC_OK;
}

static bool is_empty(const DLTensor *tensor) {
  for (int i = 0; i < tensor->ndim; ++i)
    if (tensor->shape[i] == 0)
      return true;
  return false;
}

void spec_get_strides(const DLTensor *tensor, int64_t *strides) {
  bool has_strides = tensor->strides && !is_empty(tensor);
  uint64_t dense = 1;
  for (int i = tensor->ndim - 1; i >= 0; --i) {
    if (has_strides && tensor->shape[i] != 1)
      dense = tensor->strides[i];
    strides[i] = (int64_t)dense;
    dense *= tensor->shape[i];
  }
}

static bool is_written(const spec_frame *frame, size_t index) {
  return index >= frame->entry->num_inputs ||
         spec_get_expected(frame, index)->is_updated;
}

/// A kernel would overwrite what another thread, or a later kernel, reads.
static spec_result check_is_unshared(const spec_frame *frame, size_t index,
                                     size_t count) {
  const DLTensor *tensor = frame->arguments + index;
  for (size_t other = 0; other < count; ++other) {
    const DLTensor *twin = frame->arguments + other;
    if (other == index || spec_get_address(twin) != spec_get_address(tensor) ||
        twin->ndim == 0 || is_empty(twin) || is_empty(tensor))
      continue;
    return spec_fail(SPEC_ERROR_ARGUMENT,
                     "'%s' is written, so it cannot also be given as '%s'",
                     spec_get_name(frame, index), spec_get_name(frame, other));
  }
  return SPEC_OK;
}

static spec_result check_memory(const argument *arg, bool is_written) {
  const DLTensor *tensor = arg->tensor;
  if (is_empty(tensor))
    return SPEC_OK;
  if (!tensor->data)
    return spec_fail(SPEC_ERROR_ARGUMENT, "'%s' has no data", arg->name);
  if (spec_get_address(tensor) & (tensor->dtype.bits / 8 - 1))
    return spec_fail(SPEC_ERROR_ARGUMENT,
                     "'%s' is not aligned to the size of its elements",
                     arg->name);
  for (int i = 0; is_written && tensor->strides && i < tensor->ndim; ++i)
    if (tensor->shape[i] != 1 && tensor->strides[i] == 0)
      return spec_fail(SPEC_ERROR_SHAPE, "the output '%s' has a stride of 0",
                       arg->name);
  return SPEC_OK;
}

static spec_result bind_each(binder *state, size_t begin, size_t end) {
  const spec_frame *frame = state->frame;
  for (size_t i = begin; i < end; ++i) {
    const spec_table_argument *expected = spec_get_expected(frame, i);
    argument arg = {
        frame->arguments + i, expected,
        SPEC_RECORDS(spec_table_value, state->table, expected->sizes),
        spec_get_name(frame, i)};
    SPEC_TRY(check_type(&arg));
    SPEC_TRY(check_shape(state, &arg));
    SPEC_TRY(check_device(&arg, frame->library->device));
    SPEC_TRY(expected->rank ? check_memory(&arg, is_written(frame, i))
                            : bind_scalar(state, &arg));
  }
  return SPEC_OK;
}

static spec_result check_limits(const binder *state) {
  for (uint32_t reg = 1; is_symbol(state, reg); ++reg)
    if (state->bound_by[reg] &&
        state->frame->registers[reg] > state->symbols[reg - 1].limit)
      return spec_fail(SPEC_ERROR_SHAPE,
                       "'%s' gives %s = %" PRId64 ", but the limit is %" PRId64,
                       state->bound_by[reg], get_symbol_name(state, reg),
                       state->frame->registers[reg],
                       state->symbols[reg - 1].limit);
  return SPEC_OK;
}

spec_result spec_bind_arguments(spec_frame *frame) {
  const spec_table *table = frame->library->table;
  const spec_table_entry *entry = frame->entry;
  const char *bound_by[1 + entry->symbols.count];
  memset((void *)bound_by, 0, sizeof(bound_by));
  memset(frame->registers, 0, entry->num_registers * sizeof(int64_t));
  binder state = {frame, table,
                  SPEC_RECORDS(spec_table_symbol, table, entry->symbols),
                  bound_by};
  SPEC_TRY(bind_each(&state, 0, entry->num_inputs));
  SPEC_TRY(check_limits(&state));
  SPEC_TRY(spec_run_commands(frame, 0, entry->num_sizing_commands));
  return bind_each(&state, entry->num_inputs, frame->num_arguments);
}

spec_result spec_check_sharing(const spec_frame *frame, size_t count) {
  for (size_t index = count; index-- > 0;)
    if (is_written(frame, index))
      SPEC_TRY(check_is_unshared(frame, index, count));
  return SPEC_OK;
}
