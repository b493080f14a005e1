//===- Step.h - Links parts into the program of a step --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_DEVICE_STEP_H
#define SPEC_ENGINE_DEVICE_STEP_H

#include "Device/Arena.h"
#include "Device/Part.h"
#include "Support/Stopwatch.h"

namespace spec::engine {

/// Collects the calls of a step, and runs them with no host work between them.
/// A call is bound once for each shape of its arguments. On a GPU, a list of
/// calls that has run before is one graph.
class Step {
public:
  Step(std::shared_ptr<Device> device, Stopwatch &stopwatch);

  /// Ends the life of all tensors. The device must be idle.
  void restart();

  /// Returns a tensor that has the host's values when the calls run.
  template <typename T>
  Tensor put(const std::vector<T> &values, const Sizes &sizes) {
    Tensor tensor = inputs.allocate(kTypeOf<T>, sizes);
    std::copy(values.begin(), values.end(),
              reinterpret_cast<T *>(inputs.findMirror(tensor)));
    return tensor;
  }
  template <typename T>
  Tensor put(const std::vector<T> &values) {
    return put(values, {static_cast<int64_t>(values.size())});
  }

  Tensor allocate(DLDataType type, const Sizes &sizes) {
    return temporaries.allocate(type, sizes);
  }

  /// Returns a tensor that `wait` brings to the host, for `read`.
  Tensor allocateResult(DLDataType type, const Sizes &sizes) {
    return results.allocate(type, sizes);
  }
  template <typename T = int32_t>
  const T *read(const Tensor &result) {
    return reinterpret_cast<const T *>(results.findMirror(result));
  }

  /// Waits for the calls so far, and returns any i32 tensor of one dimension.
  std::vector<int32_t> fetch(const Tensor &tensor);

  /// Adds a call, whose time counts for `phase`.
  void call(const Part &part, const Arguments &arguments,
            const Constants *constants = nullptr);
  /// Adds a call of a part that is `spec.gather`.
  void gather(const Part &part, const std::vector<int32_t> &ids,
              const Tensor &table, const Tensor &rows);

  /// Starts the calls that have been added.
  void launch();
  /// Launches, and then waits for all calls and their results.
  void wait();

  Device &getDevice() const { return *device; }
  Stopwatch &getStopwatch() const { return stopwatch; }
  /// The time that the host has spent within calls.
  double getKernelSeconds() const { return kernelSeconds; }

  Phase phase = Verify;

private:
  using BoundCall =
      std::unique_ptr<spec_bound_call, void (*)(spec_bound_call *)>;

  BoundCall bind(const Part &part, const Arguments &arguments,
                 const Constants *constants);
  void launchAsGraph();

  std::shared_ptr<Device> device;
  Stopwatch &stopwatch;
  Arena inputs, temporaries, results;
  /// New calls share the last. Those that were bound earlier keep theirs.
  std::deque<Buffer> workspaces;
  std::unordered_map<std::string, BoundCall> boundCalls;
  /// A list that has run only once has no graph yet.
  std::map<std::vector<const spec_bound_call *>, Device::Work> graphs;
  std::vector<const spec_bound_call *> calls;
  std::vector<Phase> phases;
  std::string key;
  double kernelSeconds = 0;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_DEVICE_STEP_H
