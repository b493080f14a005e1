//===- bound_call.c - Binds a call once, and runs it many times -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "error.h"
#include "frame.h"

#include <stdlib.h>
#include <string.h>

/// A DLTensor points to these.
typedef struct layout {
  int64_t shape[SPEC_MAX_RANK];
  int64_t strides[SPEC_MAX_RANK];
} layout;

/// One allocation holds this, and then the arrays that it points to.
struct spec_bound_call {
  const spec_library *library;
  spec_launches launches;
  spec_launch *list;
  size_t num_listed;
  uint64_t *next_word;
};

static spec_result record(void *closure, const spec_launch *launch) {
  spec_bound_call *call = closure;
  spec_launch *copy = call->list + call->num_listed++;
  *copy = *launch;
  copy->words = memcpy(call->next_word, launch->words,
                       launch->num_words * sizeof(uint64_t));
  call->next_word += launch->num_words;
  return SPEC_OK;
}

static spec_result replay(const void *source, spec_launcher launcher,
                          void *closure) {
  const spec_bound_call *call = source;
  for (size_t i = 0; i < call->num_listed; ++i)
    SPEC_TRY(launcher(closure, call->list + i));
  return SPEC_OK;
}

/// The simulator is told of the arguments at each run.
static void copy_argument(const DLTensor *given, DLTensor *copy, layout *own) {
  for (int d = 0; d < given->ndim; ++d)
    own->shape[d] = given->shape[d];
  spec_get_strides(given, own->strides);
  *copy = *given;
  copy->shape = own->shape;
  copy->strides = own->strides;
}

spec_result spec_bind(const spec_library *library, const char *entry,
                      const DLTensor *arguments, size_t num_arguments,
                      void *workspace, size_t workspace_bytes,
                      spec_bound_call **call) {
  if (!call)
    return spec_fail(SPEC_ERROR_ARGUMENT, "the result is null");
  *call = NULL;
  spec_frame frame;
  SPEC_TRY(spec_start_frame(library, entry, arguments, num_arguments, &frame));
  int64_t registers[frame.entry->num_registers];
  frame.registers = registers;
  SPEC_TRY(spec_check_call(&frame));
  spec_launches launches;
  SPEC_TRY(spec_list_launches(&frame, workspace, workspace_bytes, &launches));

  spec_bound_call *bound =
      malloc(sizeof(spec_bound_call) +
             num_arguments * (sizeof(DLTensor) + sizeof(layout)) +
             frame.num_launches * sizeof(spec_launch) +
             frame.num_words * sizeof(uint64_t));
  if (!bound)
    return spec_fail(SPEC_ERROR_LIBRARY, "out of memory");
  DLTensor *tensors = (DLTensor *)(bound + 1);
  layout *layouts = (layout *)(tensors + num_arguments);
  spec_launch *list = (spec_launch *)(layouts + num_arguments);
  for (size_t i = 0; i < num_arguments; ++i)
    copy_argument(arguments + i, tensors + i, layouts + i);
  *bound = (spec_bound_call){library, launches, list, /*num_listed=*/0,
                             (uint64_t *)(list + frame.num_launches)};
  bound->launches.arguments = tensors;
  bound->launches.for_each = replay;
  bound->launches.source = bound;

  spec_result result = launches.for_each(launches.source, record, bound);
  if (result == SPEC_OK)
    *call = bound;
  else
    free(bound);
  return result;
}

void spec_unbind(spec_bound_call *call) { free(call); }

spec_result spec_run(const spec_bound_call *call,
                     const spec_call_options *options) {
  static const spec_call_options kDefaults = {0};
  if (!call)
    return spec_fail(SPEC_ERROR_ARGUMENT, "the call is null");
  if (call->num_listed == 0)
    return SPEC_OK;
  return call->library->backend->run(call->library, &call->launches,
                                     options ? options : &kDefaults);
}
