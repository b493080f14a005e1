//===- arguments.c - Checks a call's arguments ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "error.h"
#include "library.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

static const char *const kExtentLetters[SPEC_NUM_EXTENTS] = {
    "B", "N", "T", "V",  "H",     "S", "?", "pages", "page_size", "P", "I",
    "L", "D", "X", "in", "words", "B", "K", "slots", "states",    "R", "Dk"};

/// The penalties count a token in 30 bits.
static const int64_t kMaxHistory = (INT64_C(1) << 30) - 1;

static bool is_aligned_on_gpu(int32_t extent) {
  return extent == SPEC_EXTENT_HEAD_SIZE || extent == SPEC_EXTENT_INPUTS ||
         extent == SPEC_EXTENT_PANEL_WORDS;
}

static bool has_unit_stride(int32_t extent) {
  return extent == SPEC_EXTENT_VOCABULARY || extent == SPEC_EXTENT_WIDTH ||
         is_aligned_on_gpu(extent);
}

/// One argument, beside what the table expects of it.
typedef struct argument {
  const DLTensor *tensor;
  const spec_table_argument *expected;
  const spec_table_dim *dims;
  const char *name;
  bool is_output;
} argument;

/// A call under construction.
typedef struct binder {
  spec_bound_call *call;
  /// The first argument that had each extent.
  const char *bound_by[SPEC_NUM_EXTENTS];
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

static spec_list format_dims(const argument *arg) {
  spec_list text = {0};
  for (uint32_t i = 0; i < arg->expected->dims.count; ++i) {
    spec_table_dim dim = arg->dims[i];
    if (dim.size >= 0)
      spec_list_add(&text, "%" PRId64, dim.size);
    else if (dim.offset != 0)
      spec_list_add(&text, "%s%+d", kExtentLetters[dim.extent], dim.offset);
    else
      spec_list_add(&text, "%s", kExtentLetters[dim.extent]);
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
  bool wants_gpu = device.kind == SPEC_DEVICE_CUDA && arg->expected->dims.count;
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

/// Returns whether `size` agrees with what earlier arguments said of `extent`.
static bool bind_extent(binder *state, const argument *arg, int32_t extent,
                        int64_t size) {
  if (state->bound_by[extent])
    return state->call->extents[extent] == size;
  state->bound_by[extent] = arg->name;
  state->call->extents[extent] = size;
  return true;
}

static spec_result check_shape(binder *state, const argument *arg) {
  const DLTensor *tensor = arg->tensor;
  if (tensor->ndim < 0 || (tensor->ndim > 0 && !tensor->shape))
    return spec_fail(SPEC_ERROR_ARGUMENT, "'%s' has no shape", arg->name);
  bool fits = (uint32_t)tensor->ndim == arg->expected->dims.count;
  for (int i = 0; fits && i < tensor->ndim; ++i) {
    spec_table_dim dim = arg->dims[i];
    int64_t size = tensor->shape[i];
    if (size > SPEC_MAX_SIZE)
      return spec_fail(SPEC_ERROR_SHAPE, "'%s' is too large: it is [%s]",
                       arg->name, format_shape(tensor).text);
    fits =
        size >= 0 && size >= dim.offset && (dim.size < 0 || size == dim.size);
    // Tensors may differ in these sizes, each of which is static.
    bool is_shared =
        !has_unit_stride(dim.extent) && dim.extent != SPEC_EXTENT_FIXED;
    if (fits && is_shared &&
        !bind_extent(state, arg, dim.extent, size - dim.offset))
      return spec_fail(SPEC_ERROR_SHAPE,
                       "'%s' must be [%s], where '%s' gives %s = %" PRId64
                       ", but it is [%s]",
                       arg->name, format_dims(arg).text,
                       state->bound_by[dim.extent], kExtentLetters[dim.extent],
                       state->call->extents[dim.extent],
                       format_shape(tensor).text);
    if (fits && !is_shared && size > state->call->extents[dim.extent])
      state->call->extents[dim.extent] = size;
  }
  if (!fits)
    return spec_fail(SPEC_ERROR_SHAPE, "'%s' must be [%s], but it is [%s]",
                     arg->name, format_dims(arg).text,
                     format_shape(tensor).text);
  return SPEC_OK;
}

static spec_result bind_scalar(binder *state, const argument *arg) {
  if (!arg->tensor->data)
    return spec_fail(SPEC_ERROR_ARGUMENT, "'%s' has no data", arg->name);
  uint64_t word = 0;
  memcpy(&word, (const char *)arg->tensor->data + arg->tensor->byte_offset,
         arg->expected->type_bits / 8);
  state->call->words[state->call->num_words++] = word;

  int32_t extent = arg->expected->gives, size = (int32_t)word;
  if (extent == SPEC_EXTENT_NONE)
    return SPEC_OK;
  if (size < 0 || !bind_extent(state, arg, extent, size))
    return spec_fail(SPEC_ERROR_SHAPE,
                     "'%s' is %d, which is negative or contradicts a shape",
                     arg->name, size);
  return SPEC_OK;
}

static int64_t get_stride(const DLTensor *tensor, int dim) {
  if (tensor->strides)
    return tensor->strides[dim];
  uint64_t stride = 1;
  for (int i = dim + 1; i < tensor->ndim; ++i)
    stride *= tensor->shape[i];
  return (int64_t)stride;
}

static bool is_empty(const DLTensor *tensor) {
  for (int i = 0; i < tensor->ndim; ++i)
    if (tensor->shape[i] == 0)
      return true;
  return false;
}

static uintptr_t get_address(const DLTensor *tensor) {
  return (uintptr_t)tensor->data + tensor->byte_offset;
}

/// A GPU copies a row's elements in the widest pieces that its size allows.
static spec_result check_row_alignment(const argument *arg) {
  const DLTensor *tensor = arg->tensor;
  int last = tensor->ndim - 1, element = tensor->dtype.bits / 8;
  int64_t alignment = spec_row_alignment(tensor->shape[last] * element);
  uint64_t offsets = get_address(tensor);
  for (int i = 0; i < last; ++i)
    if (tensor->shape[i] != 1)
      offsets |= (uint64_t)get_stride(tensor, i) * element;
  if (offsets % alignment == 0)
    return SPEC_OK;
  return spec_fail(SPEC_ERROR_ARGUMENT,
                   "on a GPU, each %s of '%s' must start at a multiple of "
                   "%" PRId64 " bytes",
                   arg->dims[last].extent == SPEC_EXTENT_HEAD_SIZE ? "head"
                                                                   : "row",
                   arg->name, alignment);
}

static spec_result check_layout(const argument *arg, spec_device device) {
  const DLTensor *tensor = arg->tensor;
  if (is_empty(tensor))
    return SPEC_OK;
  if (!tensor->data)
    return spec_fail(SPEC_ERROR_ARGUMENT, "'%s' has no data", arg->name);
  if (get_address(tensor) % (tensor->dtype.bits / 8) != 0)
    return spec_fail(SPEC_ERROR_ARGUMENT,
                     "'%s' is not aligned to the size of its elements",
                     arg->name);
  for (int i = 0; i < tensor->ndim; ++i) {
    if (tensor->shape[i] == 1)
      continue;
    int32_t extent = arg->dims[i].extent;
    int64_t stride = get_stride(tensor, i);
    if (has_unit_stride(extent) && stride != 1)
      return spec_fail(SPEC_ERROR_SHAPE,
                       "'%s' must have a stride of 1 along %s, not %" PRId64,
                       arg->name,
                       extent == SPEC_EXTENT_VOCABULARY ? "the vocabulary"
                                                        : "its last dimension",
                       stride);
    if (extent == SPEC_EXTENT_KEY_SIZE &&
        stride != tensor->shape[tensor->ndim - 1])
      return spec_fail(SPEC_ERROR_SHAPE, "each head of '%s' must be contiguous",
                       arg->name);
    if (arg->is_output && stride == 0)
      return spec_fail(SPEC_ERROR_SHAPE, "the output '%s' has a stride of 0",
                       arg->name);
  }
  if (device.kind != SPEC_DEVICE_CPU &&
      is_aligned_on_gpu(arg->dims[tensor->ndim - 1].extent))
    return check_row_alignment(arg);
  return SPEC_OK;
}

/// Checks a tensor that takes its sizes and strides from an earlier one.
static spec_result check_likeness(const binder *state, const argument *arg) {
  const DLTensor *tensor = arg->tensor, *arguments = state->call->arguments;
  int32_t like = arg->expected->like;
  if (is_empty(tensor))
    return SPEC_OK;
  for (int i = 0; i < tensor->ndim; ++i)
    if (tensor->shape[i] != 1 &&
        get_stride(tensor, i) != get_stride(arguments + like, i))
      return spec_fail(SPEC_ERROR_SHAPE,
                       "'%s' must have the strides of the first of its list",
                       arg->name);
  return SPEC_OK;
}

/// Two threads would update a tensor at once if it were given twice.
static spec_result check_is_new(const binder *state, const argument *arg) {
  const DLTensor *first = state->call->arguments;
  if (!arg->expected->is_updated || is_empty(arg->tensor))
    return SPEC_OK;
  for (ptrdiff_t back = arg->tensor - first; back > 0; --back)
    if ((arg->expected - back)->is_updated &&
        get_address(arg->tensor - back) == get_address(arg->tensor))
      return spec_fail(SPEC_ERROR_ARGUMENT, "'%s' is given twice", arg->name);
  return SPEC_OK;
}

static spec_result bind_tensor(binder *state, const argument *arg,
                               spec_device device) {
  const DLTensor *tensor = arg->tensor;
  SPEC_TRY(check_layout(arg, device));
  SPEC_TRY(check_is_new(state, arg));
  uint64_t *words = state->call->words + state->call->num_words;
  state->call->num_words += spec_count_words(tensor->ndim, arg->expected->like);
  words[0] = get_address(tensor);
  if (arg->expected->like >= 0)
    return check_likeness(state, arg);
  for (int i = 0; i < tensor->ndim; ++i) {
    words[1 + i] = tensor->shape[i];
    words[1 + tensor->ndim + i] = get_stride(tensor, i);
  }
  return SPEC_OK;
}

spec_result spec_bind_arguments(const spec_library *library,
                                const DLTensor *arguments, size_t count,
                                spec_bound_call *call) {
  const spec_table *table = library->table;
  const spec_table_entry *entry = call->entry;
  const spec_table_argument *expected =
      SPEC_RECORDS(spec_table_argument, table, entry->arguments);
  uint32_t num_given = spec_count_given(entry);
  if (count != num_given) {
    spec_list names = {0};
    for (uint32_t i = 0; i < num_given; ++i)
      spec_list_add(&names, "%s", spec_text(table, expected[i].name));
    return spec_fail(
        SPEC_ERROR_ARGUMENT, "'%s' takes %u arguments (%s), not %zu",
        spec_text(table, entry->name), num_given, names.text, count);
  }

  binder state = {call, {NULL}};
  call->arguments = arguments;
  call->num_words = 1;
  memset(call->extents, 0, sizeof(call->extents));
  for (size_t i = 0; i < count; ++i) {
    argument arg = {arguments + i, expected + i,
                    SPEC_RECORDS(spec_table_dim, table, expected[i].dims),
                    spec_text(table, expected[i].name),
                    i >= entry->num_inputs || expected[i].is_updated};
    SPEC_TRY(check_type(&arg));
    SPEC_TRY(check_shape(&state, &arg));
    SPEC_TRY(check_device(&arg, library->device));
    SPEC_TRY(arg.tensor->ndim ? bind_tensor(&state, &arg, library->device)
                              : bind_scalar(&state, &arg));
  }
  if (call->extents[SPEC_EXTENT_HISTORY] > kMaxHistory)
    return spec_fail(SPEC_ERROR_SHAPE,
                     "a history has at most %" PRId64 " tokens, not %" PRId64,
                     kMaxHistory, call->extents[SPEC_EXTENT_HISTORY]);
  if (!state.bound_by[SPEC_EXTENT_BATCH])
    call->extents[SPEC_EXTENT_BATCH] = 1;
  return SPEC_OK;
}
