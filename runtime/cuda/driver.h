//===- driver.h - The CUDA driver, loaded on demand -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Declares the part of cuda.h that we use, so that building needs no toolkit.
// test/Runtime/driver-api.c checks these against NVIDIA's header.

#ifndef SPEC_RUNTIME_CUDA_DRIVER_H
#define SPEC_RUNTIME_CUDA_DRIVER_H

#include "spec/simulator.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef CUDA_VERSION
typedef int CUresult, CUdevice, CUdevice_attribute, CUfunction_attribute,
    CUstreamCaptureMode;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
#endif

enum {
  SPEC_CUDA_SUCCESS = 0,
  SPEC_CUDA_STREAM_NON_BLOCKING = 1,
  SPEC_CUDA_CAPTURE_THREAD_LOCAL = 1,
  SPEC_CUDA_MAX_DYNAMIC_SHARED_BYTES = 8,
  SPEC_CUDA_COMPUTE_CAPABILITY_MAJOR = 75,
  SPEC_CUDA_COMPUTE_CAPABILITY_MINOR = 76
};

/// X(exported name, parameters) for each driver function.
#define SPEC_CUDA_FUNCTIONS(X)                                                 \
  X(cuInit, (unsigned))                                                        \
  X(cuGetErrorName, (CUresult, const char **))                                 \
  X(cuDeviceGet, (CUdevice *, int))                                            \
  X(cuDeviceGetCount, (int *))                                                 \
  X(cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice))               \
  X(cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice))                         \
  X(cuDevicePrimaryCtxRelease_v2, (CUdevice))                                  \
  X(cuCtxGetCurrent, (CUcontext *))                                            \
  X(cuCtxGetDevice, (CUdevice *))                                              \
  X(cuCtxPushCurrent_v2, (CUcontext))                                          \
  X(cuCtxPopCurrent_v2, (CUcontext *))                                         \
  X(cuCtxSynchronize, (void))                                                  \
  X(cuModuleLoadData, (CUmodule *, const void *))                              \
  X(cuModuleUnload, (CUmodule))                                                \
  X(cuModuleGetFunction, (CUfunction *, CUmodule, const char *))               \
  X(cuFuncSetAttribute, (CUfunction, CUfunction_attribute, int))               \
  X(cuLaunchKernel,                                                            \
    (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,   \
     unsigned, CUstream, void **, void **))                                    \
  X(cuStreamCreate, (CUstream *, unsigned))                                    \
  X(cuStreamDestroy_v2, (CUstream))                                            \
  X(cuStreamSynchronize, (CUstream))                                           \
  X(cuStreamBeginCapture_v2, (CUstream, CUstreamCaptureMode))                  \
  X(cuStreamEndCapture, (CUstream, CUgraph *))                                 \
  X(cuGraphDestroy, (CUgraph))                                                 \
  X(cuGraphInstantiateWithFlags, (CUgraphExec *, CUgraph, unsigned long long)) \
  X(cuGraphExecDestroy, (CUgraphExec))                                         \
  X(cuGraphLaunch, (CUgraphExec, CUstream))                                    \
  X(cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void *, size_t, CUstream))       \
  X(cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream))             \
  X(cuMemcpyDtoDAsync_v2, (CUdeviceptr, CUdeviceptr, size_t, CUstream))        \
  X(cuMemsetD32Async, (CUdeviceptr, unsigned, size_t, CUstream))               \
  X(cuMemAlloc_v2, (CUdeviceptr *, size_t))                                    \
  X(cuMemFree_v2, (CUdeviceptr))                                               \
  X(cuMemcpyHtoD_v2, (CUdeviceptr, const void *, size_t))                      \
  X(cuMemcpyDtoH_v2, (void *, CUdeviceptr, size_t))

typedef struct spec_driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators.
#define SPEC_DECLARE(name, parameters) CUresult(*name) parameters;
  SPEC_CUDA_FUNCTIONS(SPEC_DECLARE)
#undef SPEC_DECLARE

  /// The simulator's extensions; null for a real driver.
  __typeof__(spec_sim_declare_tensor) *sim_declare_tensor;
  __typeof__(spec_sim_clear_tensors) *sim_clear_tensors;
  __typeof__(spec_sim_last_error) *sim_last_error;
  __typeof__(spec_sim_get_counters) *sim_get_counters;
  __typeof__(spec_sim_get_tensor_traffic) *sim_get_tensor_traffic;

  /// Empty if the driver is ready, and otherwise why it is not.
  char failure[512];
} spec_driver;

/// Loads and initialises NVIDIA's driver or the simulator, once. The variable
/// SPEC_CUDA_DRIVER names a library to take in place of NVIDIA's.
const spec_driver *spec_get_driver(bool simulated);

/// Describes the failure `result` of the calling thread's latest driver call.
const char *spec_describe_driver_error(const spec_driver *driver,
                                       CUresult result);

#ifdef __cplusplus
} // extern "C"
#endif

#endif // SPEC_RUNTIME_CUDA_DRIVER_H
