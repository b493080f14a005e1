// Preloaded into spec-run, this takes the runtime's place and has guest.c do
// its work. GUEST is the command that starts that.

#define _GNU_SOURCE

#include "call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char *source;

/// Returns what the guest prints.
static char *run_guest(const char *command) {
  FILE *guest = popen(command, "r");
  char *printed = NULL;
  size_t size = 0;
  (void)getdelim(&printed, &size, '\0', guest);
  if (pclose(guest) != 0)
    exit(EXIT_FAILURE);
  return printed;
}

spec_result spec_library_open(const char *path, spec_device device,
                              spec_library **library) {
  unsetenv("LD_PRELOAD");
  setenv("LIBRARY", path, /*overwrite=*/1);
  source = run_guest("$GUEST \"$LIBRARY\"");
  *library = (spec_library *)&source;
  return SPEC_OK;
}

void spec_library_close(spec_library *library) { free(source); }

const char *spec_library_source(const spec_library *library) { return source; }

spec_result spec_plan_call(const spec_library *library, const char *entry,
                           const DLTensor *arguments, size_t count,
                           spec_call_plan *plan) {
  *plan = (spec_call_plan){0};
  return SPEC_OK;
}

/// spec-run's tensors are dense.
static shared_tensor place(const DLTensor *tensor, size_t *end) {
  shared_tensor shared = {.tensor = *tensor, .bytes = tensor->dtype.bits / 8};
  for (int i = 0; i < tensor->ndim; ++i)
    shared.bytes *= shared.shape[i] = tensor->shape[i];
  shared.offset = (*end / kAlignment + 1) * kAlignment;
  *end = shared.offset + shared.bytes;
  return shared;
}

static shared_call *ask_guest(const char *entry, const DLTensor *arguments,
                              size_t count, size_t num_blanks) {
  shared_tensor placed[count];
  size_t size = sizeof(shared_call) + sizeof(placed);
  for (size_t i = 0; i < count; ++i)
    placed[i] = place(arguments + i, &size);
  int file = memfd_create("call", 0);
  if (ftruncate(file, (off_t)size) != 0)
    abort();
  shared_call *call =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  (void)snprintf(call->entry, sizeof(call->entry), "%s", entry);
  call->count = count;
  call->num_blanks = num_blanks;
  memcpy(call->arguments, placed, sizeof(placed));
  for (size_t i = 0; i < count - num_blanks; ++i)
    memcpy((char *)call + placed[i].offset, arguments[i].data, placed[i].bytes);

  char command[64];
  (void)snprintf(command, sizeof(command), "$GUEST \"$LIBRARY\" /dev/fd/%d",
                 file);
  free(run_guest(command));
  return call;
}

spec_result spec_describe_outputs(const spec_library *library,
                                  const char *entry, const DLTensor *inputs,
                                  size_t num_inputs, DLTensor *outputs,
                                  size_t num_outputs) {
  DLTensor all[num_inputs + num_outputs];
  memcpy(all, inputs, num_inputs * sizeof(DLTensor));
  memcpy(all + num_inputs, outputs, num_outputs * sizeof(DLTensor));
  shared_call *call =
      ask_guest(entry, all, num_inputs + num_outputs, num_outputs);
  for (size_t i = 0; i < num_outputs; ++i) {
    const shared_tensor *output = call->arguments + num_inputs + i;
    outputs[i].dtype = output->tensor.dtype;
    outputs[i].ndim = output->tensor.ndim;
    memcpy(outputs[i].shape, output->shape, outputs[i].ndim * sizeof(int64_t));
  }
  return SPEC_OK;
}

spec_result spec_call(const spec_library *library, const char *entry,
                      const DLTensor *arguments, size_t count,
                      const spec_call_options *options) {
  shared_call *call = ask_guest(entry, arguments, count, /*num_blanks=*/0);
  for (size_t i = 0; i < count; ++i)
    memcpy(arguments[i].data, (char *)call + call->arguments[i].offset,
           call->arguments[i].bytes);
  return SPEC_OK;
}
