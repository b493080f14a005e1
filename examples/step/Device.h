//===- Device.h - Memory, calls and graphs ----------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_EXAMPLES_STEP_DEVICE_H
#define SPEC_EXAMPLES_STEP_DEVICE_H

#include "Tensor.h"
#include "spec/runtime.h"

#include <functional>
#include <string>

/// Prints `message`, and ends the process.
[[noreturn]] void fail(const std::string &message);

/// The CPU, or GPU 0. It owns all that it hands out.
class Device {
public:
  using Work = std::function<void()>;

  explicit Device(bool isCuda);
  Device(const Device &) = delete;
  Device &operator=(const Device &) = delete;
  ~Device();

  const spec_library *open(const char *path);

  /// Returns zeros.
  Tensor allocate(DLDataType type, const std::vector<int64_t> &shape);

  /// These wait for earlier calls.
  template <typename T>
  void write(const Tensor &tensor, const std::vector<T> &values) {
    upload(tensor.data, values.data(), values.size() * sizeof(T));
  }
  std::vector<int32_t> read(const Tensor &tensor);

  /// Returns the `count` outputs of a call with these inputs.
  std::vector<Tensor> allocateOutputs(const spec_library *library,
                                      const char *entry,
                                      std::vector<Tensor> inputs, size_t count);
  /// Checks a call and gives it a workspace. The result makes the call.
  Work bind(const spec_library *library, const char *entry,
            std::vector<Tensor> arguments);

  /// On a GPU, records the calls of `work` as a graph, and returns its launch.
  /// A CPU has no launch cost to save, and gets `work` back.
  Work capture(const Work &work);

private:
  template <typename... Arguments>
  void cuda(const char *function, Arguments... arguments);
  void upload(char *to, const void *from, size_t bytes);

  spec_call_options options = {};
  /// Null on a CPU.
  void *driver = nullptr;
  std::vector<Work> cleanups;
};

#endif // SPEC_EXAMPLES_STEP_DEVICE_H
