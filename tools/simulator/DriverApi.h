//===- DriverApi.h - The simulated part of the driver API -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Declared anew so that building the simulator needs no CUDA toolkit. A test
// compares these declarations with NVIDIA's header.
//
//===----------------------------------------------------------------------===//

#ifndef SPEC_SIMULATOR_DRIVERAPI_H
#define SPEC_SIMULATOR_DRIVERAPI_H

#include "Error.h"

#include <cstddef>

namespace spec::sim {

struct Context;
struct Executable;
struct Graph;
struct Kernel;
struct Module;
struct Stream;

using DevicePointer = unsigned long long;

enum class DeviceAttribute : int {
  MaxThreadsPerBlock = 1,
  MaxBlockDimX = 2,
  MaxBlockDimY = 3,
  MaxBlockDimZ = 4,
  MaxGridDimX = 5,
  MaxGridDimY = 6,
  MaxGridDimZ = 7,
  MaxSharedMemoryPerBlock = 8,
  WarpSize = 10,
  MaxRegistersPerBlock = 12,
  MultiprocessorCount = 16,
  MaxThreadsPerMultiprocessor = 39,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  MaxSharedMemoryPerMultiprocessor = 81,
  MaxRegistersPerMultiprocessor = 82,
  MaxSharedMemoryPerBlockOptin = 97,
  MaxBlocksPerMultiprocessor = 106,
  ReservedSharedMemoryPerBlock = 111,
};

enum class FunctionAttribute : int {
  MaxDynamicSharedSizeBytes = 8,
  PreferredSharedMemoryCarveout = 9,
};

enum class CaptureMode : int { Global = 0, ThreadLocal = 1 };

/// Applies X to the name and the parameters of each function.
#define SPEC_SIM_DRIVER_FUNCTIONS(X)                                           \
  X(cuInit, unsigned flags)                                                    \
  X(cuGetErrorName, Status status, const char **name)                          \
  X(cuGetErrorString, Status status, const char **text)                        \
  X(cuDeviceGet, int *device, int ordinal)                                     \
  X(cuDeviceGetCount, int *count)                                              \
  X(cuDeviceGetAttribute, int *value, DeviceAttribute attribute, int device)   \
  X(cuDevicePrimaryCtxRetain, Context **context, int device)                   \
  X(cuDevicePrimaryCtxRelease_v2, int device)                                  \
  X(cuCtxGetCurrent, Context **context)                                        \
  X(cuCtxSetCurrent, Context *context)                                         \
  X(cuCtxGetDevice, int *device)                                               \
  X(cuCtxPushCurrent_v2, Context *context)                                     \
  X(cuCtxPopCurrent_v2, Context **context)                                     \
  X(cuCtxSynchronize, void)                                                    \
  X(cuStreamCreate, Stream **stream, unsigned flags)                           \
  X(cuStreamDestroy_v2, Stream *stream)                                        \
  X(cuStreamSynchronize, Stream *stream)                                       \
  X(cuStreamBeginCapture_v2, Stream *stream, CaptureMode mode)                 \
  X(cuStreamEndCapture, Stream *stream, Graph **graph)                         \
  X(cuGraphDestroy, Graph *graph)                                              \
  X(cuGraphInstantiateWithFlags, Executable **executable, Graph *graph,        \
    unsigned long long flags)                                                  \
  X(cuGraphExecDestroy, Executable *executable)                                \
  X(cuGraphLaunch, Executable *executable, Stream *stream)                     \
  X(cuMemAlloc_v2, DevicePointer *pointer, size_t size)                        \
  X(cuMemFree_v2, DevicePointer pointer)                                       \
  X(cuMemcpyHtoD_v2, DevicePointer to, const void *from, size_t size)          \
  X(cuMemsetD32Async, DevicePointer to, unsigned value, size_t count,          \
    Stream *stream)                                                            \
  X(cuMemcpyDtoH_v2, void *to, DevicePointer from, size_t size)                \
  X(cuMemcpyHtoDAsync_v2, DevicePointer to, const void *from, size_t size,     \
    Stream *stream)                                                            \
  X(cuMemcpyDtoHAsync_v2, void *to, DevicePointer from, size_t size,           \
    Stream *stream)                                                            \
  X(cuMemcpyDtoDAsync_v2, DevicePointer to, DevicePointer from, size_t size,   \
    Stream *stream)                                                            \
  X(cuModuleLoadData, Module **module, const void *image)                      \
  X(cuModuleUnload, Module *module)                                            \
  X(cuModuleGetFunction, Kernel **kernel, Module *module, const char *name)    \
  X(cuFuncSetAttribute, Kernel *kernel, FunctionAttribute attribute,           \
    int value)                                                                 \
  X(cuLaunchKernel, Kernel *kernel, unsigned gridX, unsigned gridY,            \
    unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ,         \
    unsigned sharedBytes, Stream *stream, void **arguments, void **extra)

} // namespace spec::sim

#endif // SPEC_SIMULATOR_DRIVERAPI_H
