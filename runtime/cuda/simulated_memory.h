//===- simulated_memory.h - Tells the simulator what a call may touch -----===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_RUNTIME_CUDA_SIMULATED_MEMORY_H
#define SPEC_RUNTIME_CUDA_SIMULATED_MEMORY_H

#include "cuda/driver.h"
#include "library.h"

/// Declares the call's tensors and workspace, each under its name. Outputs and
/// the workspace start as poison.
CUresult spec_declare_memory(const spec_driver *simulator,
                             const spec_library *library,
                             const spec_launches *call);

#endif // SPEC_RUNTIME_CUDA_SIMULATED_MEMORY_H
