//===- CudaDevice.cpp - A stream of a GPU ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Device/Device.h"
#include "Support/Error.h"
#include "cuda/driver.h"

#include <algorithm>

using namespace spec::engine;

static CUdeviceptr toAddress(const char *data) {
  return reinterpret_cast<uintptr_t>(data);
}

namespace {
class CudaDevice : public Device {
public:
  /// Takes the context into which the runtime loads libraries.
  explicit CudaDevice(spec_device id)
      : Device(id), driver(*spec_get_driver(/*simulated=*/false)) {
    require(driver.cuDeviceGet(&gpu, id.index), "query the GPU");
    CUdevice current = 0;
    isPrimary = driver.cuCtxGetCurrent(&context) || !context ||
                driver.cuCtxGetDevice(&current) || current != gpu;
    if (isPrimary)
      require(driver.cuDevicePrimaryCtxRetain(&context, gpu),
              "create a CUDA context");
    require(call(driver.cuStreamCreate, &stream, SPEC_CUDA_STREAM_NON_BLOCKING),
            "create a stream");
    options.stream = stream;
  }

  ~CudaDevice() override {
    call(driver.cuStreamDestroy_v2, stream);
    if (isPrimary)
      driver.cuDevicePrimaryCtxRelease_v2(gpu);
  }

  char *resize(char *data, size_t bytes, size_t newBytes) override {
    CUdeviceptr address = 0;
    if (newBytes)
      require(call(driver.cuMemAlloc_v2, &address, newBytes),
              ("allocate " + std::to_string(newBytes) + " bytes").c_str());
    auto *block = reinterpret_cast<char *>(address);
    if (data && block)
      copy(block, data, std::min(bytes, newBytes));
    // After a fault these two fail as well, and a destructor must not.
    if (data) {
      call(driver.cuStreamSynchronize, stream);
      call(driver.cuMemFree_v2, toAddress(data));
    }
    return block;
  }

  /// The driver stages memory that is not pinned before it returns.
  void upload(char *to, const void *from, size_t bytes) override {
    require(
        call(driver.cuMemcpyHtoDAsync_v2, toAddress(to), from, bytes, stream),
        "copy to the GPU");
  }

  void download(void *to, const char *from, size_t bytes) override {
    require(
        call(driver.cuMemcpyDtoHAsync_v2, to, toAddress(from), bytes, stream),
        "copy from the GPU");
    wait();
  }

  void copy(char *to, const char *from, size_t bytes) override {
    require(call(driver.cuMemcpyDtoDAsync_v2, toAddress(to), toAddress(from),
                 bytes, stream),
            "copy on the GPU");
  }

  void clear(char *data, size_t bytes) override {
    require(call(driver.cuMemsetD32Async, toAddress(data), 0,
                 bytes / sizeof(uint32_t), stream),
            "clear memory");
  }

  void wait() override {
    require(call(driver.cuStreamSynchronize, stream), "wait for the GPU");
  }

  Work capture(const Work &work) override {
    auto mode =
        static_cast<CUstreamCaptureMode>(SPEC_CUDA_CAPTURE_THREAD_LOCAL);
    require(call(driver.cuStreamBeginCapture_v2, stream, mode),
            "capture a graph");
    CUgraph graph = nullptr;
    try {
      work();
    } catch (...) {
      if (!call(driver.cuStreamEndCapture, stream, &graph))
        call(driver.cuGraphDestroy, graph);
      throw;
    }
    require(call(driver.cuStreamEndCapture, stream, &graph), "capture a graph");
    CUgraphExec made = nullptr;
    CUresult result = call(driver.cuGraphInstantiateWithFlags, &made, graph, 0);
    call(driver.cuGraphDestroy, graph);
    require(result, "instantiate a graph");
    std::shared_ptr<CUgraphExec_st> executable(made, [this](CUgraphExec own) {
      call(driver.cuGraphExecDestroy, own);
    });
    return [this, executable] {
      require(call(driver.cuGraphLaunch, executable.get(), stream),
              "launch a graph");
    };
  }

private:
  /// Calls the driver in our context, whatever the thread's own is.
  template <typename Function, typename... Arguments>
  CUresult call(Function function, Arguments... arguments) const {
    if (CUresult failure = driver.cuCtxPushCurrent_v2(context))
      return failure;
    CUresult result = function(arguments...);
    CUcontext popped = nullptr;
    driver.cuCtxPopCurrent_v2(&popped);
    return result;
  }

  void require(CUresult result, const char *action) const {
    if (result != SPEC_CUDA_SUCCESS)
      fail(SPEC_ERROR_DRIVER, "cannot ", action, ": ",
           spec_describe_driver_error(&driver, result));
  }

  const spec_driver &driver;
  CUdevice gpu = 0;
  CUcontext context = nullptr;
  bool isPrimary = false;
  CUstream stream = nullptr;
};
} // namespace

std::shared_ptr<Device> Device::openCuda(spec_device id) {
  return std::make_shared<CudaDevice>(id);
}
