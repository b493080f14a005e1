//===- CudaHeaderTest.cpp - Our declarations against cuda.h ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "DriverApi.h"

#include <cuda.h>
#include <gtest/gtest.h>

using namespace spec::sim;

static_assert(sizeof(Status) == sizeof(CUresult));

namespace {

/// The type that cuda.h has in place of one of ours.
template <typename T>
struct Theirs {
  using Type = T;
};
template <typename T>
struct Theirs<T *> {
  using Type = typename Theirs<T>::Type *;
};
template <typename... Parameters>
struct Theirs<Status(Parameters...)> {
  using Type = CUresult(typename Theirs<Parameters>::Type...);
};
template <>
struct Theirs<Status> {
  using Type = CUresult;
};
template <>
struct Theirs<Context> {
  using Type = CUctx_st;
};
template <>
struct Theirs<Kernel> {
  using Type = CUfunc_st;
};
template <>
struct Theirs<Module> {
  using Type = CUmod_st;
};
template <>
struct Theirs<Stream> {
  using Type = CUstream_st;
};
template <>
struct Theirs<Graph> {
  using Type = CUgraph_st;
};
template <>
struct Theirs<Executable> {
  using Type = CUgraphExec_st;
};
template <>
struct Theirs<CaptureMode> {
  using Type = CUstreamCaptureMode;
};
template <>
struct Theirs<DeviceAttribute> {
  using Type = CUdevice_attribute;
};
template <>
struct Theirs<FunctionAttribute> {
  using Type = CUfunction_attribute;
};

} // namespace

#define CHECK_SIGNATURE(name, ...)                                             \
  static_assert(                                                               \
      std::is_same_v<decltype(name), Theirs<Status(__VA_ARGS__)>::Type>);
SPEC_SIM_DRIVER_FUNCTIONS(CHECK_SIGNATURE)

#define CHECK_VALUE(ours, theirs) static_assert(int(ours) == (theirs))
CHECK_VALUE(DeviceAttribute::MaxThreadsPerBlock,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
CHECK_VALUE(DeviceAttribute::MaxBlockDimX, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X);
CHECK_VALUE(DeviceAttribute::MaxBlockDimY, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y);
CHECK_VALUE(DeviceAttribute::MaxBlockDimZ, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z);
CHECK_VALUE(DeviceAttribute::MaxGridDimX, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
CHECK_VALUE(DeviceAttribute::MaxGridDimY, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y);
CHECK_VALUE(DeviceAttribute::MaxGridDimZ, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z);
CHECK_VALUE(DeviceAttribute::MaxSharedMemoryPerBlock,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
CHECK_VALUE(DeviceAttribute::WarpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
CHECK_VALUE(DeviceAttribute::MaxRegistersPerBlock,
            CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
CHECK_VALUE(DeviceAttribute::MultiprocessorCount,
            CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
CHECK_VALUE(DeviceAttribute::MaxThreadsPerMultiprocessor,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
CHECK_VALUE(DeviceAttribute::ComputeCapabilityMajor,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
CHECK_VALUE(DeviceAttribute::ComputeCapabilityMinor,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
CHECK_VALUE(DeviceAttribute::MaxSharedMemoryPerMultiprocessor,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
CHECK_VALUE(DeviceAttribute::MaxRegistersPerMultiprocessor,
            CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
CHECK_VALUE(DeviceAttribute::MaxSharedMemoryPerBlockOptin,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
CHECK_VALUE(DeviceAttribute::MaxBlocksPerMultiprocessor,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
CHECK_VALUE(DeviceAttribute::ReservedSharedMemoryPerBlock,
            CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
CHECK_VALUE(FunctionAttribute::MaxDynamicSharedSizeBytes,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
CHECK_VALUE(FunctionAttribute::PreferredSharedMemoryCarveout,
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
CHECK_VALUE(CaptureMode::Global, CU_STREAM_CAPTURE_MODE_GLOBAL);
CHECK_VALUE(CaptureMode::ThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);

TEST(CudaHeaderTest, StatusesHaveTheirNames) {
#define NAMED(status)                                                          \
  {                                                                            \
    status, #status                                                            \
  }
  const std::pair<CUresult, const char *> statuses[] = {
      NAMED(CUDA_SUCCESS),
      NAMED(CUDA_ERROR_INVALID_VALUE),
      NAMED(CUDA_ERROR_OUT_OF_MEMORY),
      NAMED(CUDA_ERROR_NOT_INITIALIZED),
      NAMED(CUDA_ERROR_INVALID_DEVICE),
      NAMED(CUDA_ERROR_INVALID_CONTEXT),
      NAMED(CUDA_ERROR_NO_BINARY_FOR_GPU),
      NAMED(CUDA_ERROR_INVALID_PTX),
      NAMED(CUDA_ERROR_UNSUPPORTED_PTX_VERSION),
      NAMED(CUDA_ERROR_INVALID_HANDLE),
      NAMED(CUDA_ERROR_ILLEGAL_STATE),
      NAMED(CUDA_ERROR_NOT_FOUND),
      NAMED(CUDA_ERROR_ILLEGAL_ADDRESS),
      NAMED(CUDA_ERROR_LAUNCH_TIMEOUT),
      NAMED(CUDA_ERROR_ILLEGAL_INSTRUCTION),
      NAMED(CUDA_ERROR_MISALIGNED_ADDRESS),
      NAMED(CUDA_ERROR_LAUNCH_FAILED),
      NAMED(CUDA_ERROR_NOT_SUPPORTED),
      NAMED(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
      NAMED(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED),
      NAMED(CUDA_ERROR_UNKNOWN)};
  for (auto [status, expected] : statuses) {
    const char *name = nullptr, *description = nullptr;
    EXPECT_EQ(cuGetErrorName(status, &name), CUDA_SUCCESS);
    EXPECT_STREQ(name, expected);
    EXPECT_EQ(cuGetErrorString(status, &description), CUDA_SUCCESS);
  }
}
