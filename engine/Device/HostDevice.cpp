//===- HostDevice.cpp - The CPU, and the simulator on host memory ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Device/Device.h"
#include "Support/Error.h"

#include <cstring>
#include <sys/mman.h>

using namespace spec::engine;

namespace {
class HostDevice : public Device {
public:
  explicit HostDevice(spec_device id) : Device(id) {}

  /// A mapping takes memory only where it is touched, and grows without a copy.
  char *resize(char *data, size_t bytes, size_t newBytes) override {
    if (newBytes == 0) {
      munmap(data, bytes);
      return nullptr;
    }
    void *block =
        data ? mremap(data, bytes, newBytes, MREMAP_MAYMOVE)
             : mmap(nullptr, newBytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (block == MAP_FAILED)
      fail(SPEC_ERROR_WORKSPACE, "cannot allocate ", newBytes,
           " bytes: ", std::strerror(errno));
    madvise(block, newBytes, MADV_HUGEPAGE);
    return static_cast<char *>(block);
  }

  void upload(char *to, const void *from, size_t bytes) override {
    std::memcpy(to, from, bytes);
  }
  void download(void *to, const char *from, size_t bytes) override {
    std::memcpy(to, from, bytes);
  }
  void copy(char *to, const char *from, size_t bytes) override {
    std::memcpy(to, from, bytes);
  }
  void clear(char *data, size_t bytes) override { std::memset(data, 0, bytes); }
  void wait() override {}
  Work capture(const Work &work) override { return work; }
};
} // namespace

std::shared_ptr<Device> Device::open(spec_device id) {
  // The runtime says best why a device cannot be used.
  char target[32];
  check(spec_device_target(id, target, sizeof(target)));
  if (id.kind == SPEC_DEVICE_CUDA)
    return openCuda(id);
  return std::make_shared<HostDevice>(id);
}
