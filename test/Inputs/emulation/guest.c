// Runs in the emulator. With a library alone, it prints the library's source.
// With a call's file too, it makes that call.

#include "call.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void check(spec_result result) {
  if (result == SPEC_OK)
    return;
  (void)fprintf(stderr, "%s\n", spec_last_error());
  exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
  spec_library *library;
  check(
      spec_library_open(argv[1], (spec_device){SPEC_DEVICE_CPU, 0}, &library));
  if (argc == 2)
    return fputs(spec_library_source(library), stdout) == EOF;

  int file = open(argv[2], O_RDWR);
  shared_call *call = mmap(NULL, lseek(file, 0, SEEK_END),
                           PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  DLTensor tensors[call->count];
  for (size_t i = 0; i < call->count; ++i) {
    shared_tensor *shared = call->arguments + i;
    tensors[i] = shared->tensor;
    tensors[i].data = (char *)call + shared->offset;
    tensors[i].shape = shared->shape;
  }
  if (call->num_blanks) {
    size_t first = call->count - call->num_blanks;
    check(spec_describe_outputs(library, call->entry, tensors, first,
                                tensors + first, call->num_blanks));
    for (size_t i = first; i < call->count; ++i)
      call->arguments[i].tensor = tensors[i];
    return EXIT_SUCCESS;
  }
  spec_call_plan plan;
  check(spec_plan_call(library, call->entry, tensors, call->count, &plan));
  spec_call_options options = {.workspace = malloc(plan.workspace_bytes),
                               .workspace_bytes = plan.workspace_bytes};
  check(spec_call(library, call->entry, tensors, call->count, &options));
  return EXIT_SUCCESS;
}
