//===- Ptx.cpp - Fuzzes the simulator's reading of PTX --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A kernel that loads also runs, since only that uses what was decoded.

#include "Driver/Driver.h"
#include "spec/simulator.h"

#include <cstdlib>
#include <string>

using namespace spec::sim;

static constexpr std::string_view kSignature =
    ".entry test(.param .u64 in, .param .u64 out)";

static void run(Kernel *kernel) {
  alignas(256) static uint32_t words[1024];
  int64_t size = std::size(words);
  spec_sim_tensor tensor = {"words",           words, sizeof(*words), 1,
                            SPEC_SIM_WRITABLE, &size, nullptr};
  spec_sim_declare_tensor(&tensor);
  void *address = words;
  void *parameters[] = {static_cast<void *>(&address),
                        static_cast<void *>(&address)};
  cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, /*sharedBytes=*/256, nullptr,
                 parameters, nullptr);
  spec_sim_clear_tensors();
}

extern "C" int LLVMFuzzerInitialize(int *argc, char ***argv) {
  Context *context = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  spec_sim_set_device("sm_120");
  spec_sim_set_max_steps(200);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::string ptx(data, data + size);
  Module *module = nullptr;
  Status status = cuModuleLoadData(&module, ptx.c_str());
  // This stands for an exception that the simulator did not mean to throw.
  if (status == Status::Unknown || status == Status::InvalidContext)
    std::abort();
  if (status != Status::Success)
    return 0;
  Kernel *kernel = nullptr;
  // With other parameters, a launch would read past ours.
  if (ptx.find(kSignature) == ptx.find(".entry") &&
      ptx.find(".entry") == ptx.rfind(".entry") &&
      cuModuleGetFunction(&kernel, module, "test") == Status::Success)
    run(kernel);
  cuModuleUnload(module);
  return 0;
}
