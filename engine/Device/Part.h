//===- Part.h - The compiled parts of a step ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_DEVICE_PART_H
#define SPEC_ENGINE_DEVICE_PART_H

#include "Device/Tensor.h"
#include "spec/runtime.h"

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

namespace spec::engine {

/// Tensors by name. A part takes those that it has an argument for.
using Arguments = std::vector<std::pair<std::string_view, Tensor>>;
using NamedTensors = std::unordered_map<std::string, Tensor>;

/// Arguments that are the same in step after step, such as weights.
struct Constants {
  NamedTensors tensors;
  /// It changes whenever they do.
  uint64_t version = 0;
};

/// The one entry point of a kernel library.
class Part {
public:
  explicit Part(const spec_library *library);

  /// Returns its inputs and outputs in order. They point into those given.
  std::vector<DLTensor> arrange(const Arguments &arguments,
                                const Constants *constants,
                                DLDevice device) const;

  /// Runs a part for the CPU at once, on this thread.
  void runOnHost(const Arguments &arguments) const;

  const spec_library *library;
  const char *entry;

private:
  std::vector<std::string> names;
  mutable std::vector<uint64_t> hostWorkspace;
};

/// Asks the host for each part once. A part has a name, and a *size* that says
/// how many drafts or tokens it is compiled for.
class Parts {
public:
  /// The library must outlive the engine.
  using Loader =
      std::function<const spec_library *(const std::string &, int32_t)>;

  explicit Parts(Loader load) : load(std::move(load)) {}

  const Part &get(const std::string &name, int32_t size = 0);

private:
  Loader load;
  std::map<std::pair<std::string, int32_t>, Part> loaded;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_DEVICE_PART_H
