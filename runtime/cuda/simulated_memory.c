//===- simulated_memory.c - Tells the simulator what a call may touch -----===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "cuda/simulated_memory.h"

static const uint32_t kUnwritten = SPEC_SIM_WRITABLE | SPEC_SIM_POISONED;

CUresult spec_declare_memory(const spec_driver *simulator,
                             const spec_library *library,
                             const spec_launches *call) {
  const spec_table *table = library->table;
  int64_t bytes = (int64_t)call->workspace_bytes;
  spec_sim_tensor workspace = {"workspace", call->workspace, 1,   1,
                               kUnwritten,  &bytes,          NULL};
  CUresult result =
      bytes ? simulator->sim_declare_tensor(&workspace) : SPEC_CUDA_SUCCESS;

  spec_range arguments = call->entry->arguments;
  for (uint32_t i = 0; result == SPEC_CUDA_SUCCESS && i < arguments.count;
       ++i) {
    const DLTensor *tensor = call->arguments + i;
    if (tensor->ndim == 0 || !tensor->data)
      continue;
    const spec_table_argument *expected =
        SPEC_RECORDS(spec_table_argument, table, arguments) + i;
    uint32_t as_input = expected->is_updated ? SPEC_SIM_WRITABLE : 0;
    spec_sim_tensor view = {spec_text(table, expected->name),
                            (const char *)tensor->data + tensor->byte_offset,
                            tensor->dtype.bits / 8,
                            tensor->ndim,
                            i < call->entry->num_inputs ? as_input : kUnwritten,
                            tensor->shape,
                            tensor->strides};
    result = simulator->sim_declare_tensor(&view);
  }
  return result;
}
