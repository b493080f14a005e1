//===- Device.cpp - Memory, calls and graphs ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// The CUDA driver is loaded by name, so that this builds with no toolkit and
// runs on the simulator too. An engine would use cuda.h.

#include "Device.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>

void fail(const std::string &message) {
  (void)fprintf(stderr, "step-example: %s\n", message.c_str());
  exit(EXIT_FAILURE);
}

static void check(spec_result result, const std::string &subject) {
  if (result != SPEC_OK)
    fail(subject + ": " + spec_last_error());
}

template <typename... Arguments>
void Device::cuda(const char *function, Arguments... arguments) {
  void *address = dlsym(driver, function);
  if (!address)
    fail(std::string("the CUDA driver lacks ") + function);
  if (int error =
          reinterpret_cast<int (*)(Arguments...)>(address)(arguments...))
    fail(function + (" gave CUDA error " + std::to_string(error)));
}

Device::Device(bool isCuda) {
  if (!isCuda)
    return;
  // The runtime loads the same driver.
  const char *path = getenv("SPEC_CUDA_DRIVER");
  driver = dlopen(path && *path ? path : "libcuda.so.1", RTLD_NOW);
  if (!driver)
    fail(dlerror());
  int gpu = 0;
  void *context = nullptr;
  cuda("cuInit", 0U);
  cuda("cuDeviceGet", &gpu, 0);
  cuda("cuDevicePrimaryCtxRetain", &context, gpu);
  cuda("cuCtxSetCurrent", context);
  // With no flags, the stream and the copies below wait for each other.
  cuda("cuStreamCreate", &options.stream, 0U);
  cleanups.emplace_back([this, gpu] {
    cuda("cuStreamDestroy_v2", options.stream);
    cuda("cuDevicePrimaryCtxRelease_v2", gpu);
  });
}

Device::~Device() {
  for (; !cleanups.empty(); cleanups.pop_back())
    cleanups.back()();
}

const spec_library *Device::open(const char *path) {
  spec_library *library = nullptr;
  spec_device device = {driver ? SPEC_DEVICE_CUDA : SPEC_DEVICE_CPU, 0};
  check(spec_library_open(path, device, &library), "cannot start");
  cleanups.emplace_back([library] { spec_library_close(library); });
  return library;
}

Tensor Device::allocate(DLDataType type, const std::vector<int64_t> &shape) {
  Tensor tensor = {nullptr, driver ? kDLCUDA : kDLCPU, type, shape};
  char *&data = tensor.data;
  if (driver) {
    cuda("cuMemAlloc_v2", &data, tensor.bytes());
    cleanups.emplace_back([this, data] { cuda("cuMemFree_v2", data); });
  } else {
    data = new char[tensor.bytes()];
    cleanups.emplace_back([data] { delete[] data; });
  }
  write(tensor, std::vector<char>(tensor.bytes()));
  return tensor;
}

void Device::upload(char *to, const void *from, size_t bytes) {
  if (driver)
    cuda("cuMemcpyHtoD_v2", to, from, bytes);
  else
    memcpy(to, from, bytes);
}

std::vector<int32_t> Device::read(const Tensor &tensor) {
  std::vector<int32_t> values(tensor.count());
  if (driver)
    cuda("cuMemcpyDtoH_v2", values.data(), tensor.data, tensor.bytes());
  else
    memcpy(values.data(), tensor.data, tensor.bytes());
  return values;
}

static std::vector<DLTensor> describe(std::vector<Tensor> &tensors) {
  std::vector<DLTensor> views;
  views.reserve(tensors.size());
  for (Tensor &tensor : tensors)
    views.push_back({tensor.data, DLDevice{tensor.device, 0},
                     static_cast<int>(tensor.shape.size()), tensor.type,
                     tensor.shape.data(), /*strides=*/nullptr, 0});
  return views;
}

std::vector<Tensor> Device::allocateOutputs(const spec_library *library,
                                            const char *entry,
                                            std::vector<Tensor> inputs,
                                            size_t count) {
  std::vector<Tensor> outputs(count,
                              {nullptr, kDLCPU, kI32, std::vector<int64_t>(5)});
  std::vector<DLTensor> views = describe(outputs);
  check(spec_describe_outputs(library, entry, describe(inputs).data(),
                              inputs.size(), views.data(), count),
        entry);
  for (size_t i = 0; i < count; ++i)
    outputs[i] = allocate(views[i].dtype,
                          {views[i].shape, views[i].shape + views[i].ndim});
  return outputs;
}

Device::Work Device::bind(const spec_library *library, const char *entry,
                          std::vector<Tensor> arguments) {
  std::vector<DLTensor> views = describe(arguments);
  spec_call_plan plan;
  check(spec_plan_call(library, entry, views.data(), views.size(), &plan),
        entry);
  Tensor workspace =
      allocate(kI32, {static_cast<int64_t>(plan.workspace_bytes / 4 + 1)});
  spec_bound_call *call = nullptr;
  check(spec_bind(library, entry, views.data(), views.size(), workspace.data,
                  workspace.bytes(), &call),
        entry);
  cleanups.emplace_back([call] { spec_unbind(call); });
  return [this, call, entry] { check(spec_run(call, &options), entry); };
}

Device::Work Device::capture(const Work &work) {
  if (!driver)
    return work;
  void *graph = nullptr, *executable = nullptr;
  cuda("cuStreamBeginCapture_v2", options.stream, /*mode: global*/ 0);
  work();
  cuda("cuStreamEndCapture", options.stream, &graph);
  cuda("cuGraphInstantiateWithFlags", &executable, graph, 0ULL);
  cuda("cuGraphDestroy", graph);
  cleanups.emplace_back(
      [this, executable] { cuda("cuGraphExecDestroy", executable); });
  return
      [this, executable] { cuda("cuGraphLaunch", executable, options.stream); };
}
