//===- Device.h - Memory, copies and graphs -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_DEVICE_DEVICE_H
#define SPEC_ENGINE_DEVICE_DEVICE_H

#include "spec/runtime.h"

#include <functional>
#include <memory>
#include <utility>

namespace spec::engine {

/// The CPU, or one stream of a GPU. Copies and calls run in the order given.
class Device {
public:
  using Work = std::function<void()>;

  static std::shared_ptr<Device> open(spec_device id);

  Device(const Device &) = delete;
  virtual ~Device() = default;

  /// Whether the host can touch its memory, and finds all work done at once.
  bool isHost() const { return id.kind != SPEC_DEVICE_CUDA; }
  DLDevice getPlace() const {
    return isHost() ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, id.index};
  }

  /// Moves `data`, which may be null, into a block of another size, which may
  /// be 0. New bytes hold anything.
  virtual char *resize(char *data, size_t bytes, size_t newBytes) = 0;
  /// The host's side of these two is free again when they return.
  virtual void upload(char *to, const void *from, size_t bytes) = 0;
  virtual void download(void *to, const char *from, size_t bytes) = 0;
  virtual void copy(char *to, const char *from, size_t bytes) = 0;
  virtual void clear(char *data, size_t bytes) = 0;
  virtual void wait() = 0;
  /// Returns what repeats the calls of `work`. On a GPU that is one launch.
  virtual Work capture(const Work &work) = 0;

  spec_call_options options = {};

protected:
  explicit Device(spec_device id) : id(id) {}

  spec_device id;

private:
  static std::shared_ptr<Device> openCuda(spec_device id);
};

/// A block of a device's memory.
class Buffer {
public:
  explicit Buffer(std::shared_ptr<Device> device, size_t bytes = 0)
      : device(std::move(device)) {
    resize(bytes);
  }
  Buffer(Buffer &&other) noexcept
      : device(std::move(other.device)), start(other.start),
        bytes(std::exchange(other.bytes, 0)) {}
  // NOLINTNEXTLINE(bugprone-exception-escape): freeing throws nothing.
  ~Buffer() { resize(0); }

  /// Keeps the contents, but perhaps not the address.
  void resize(size_t newBytes) {
    if (newBytes != bytes)
      start = device->resize(start, bytes, newBytes);
    bytes = newBytes;
  }

  /// Has another stream of the same device do its copies from now on.
  void handOver(std::shared_ptr<Device> other) { device = std::move(other); }

  char *data() const { return start; }
  size_t size() const { return bytes; }

private:
  std::shared_ptr<Device> device;
  char *start = nullptr;
  size_t bytes = 0;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_DEVICE_DEVICE_H
