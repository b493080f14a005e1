//===- State.h - What lasts from one call to the next -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_DRIVER_STATE_H
#define SPEC_SIMULATOR_DRIVER_STATE_H

#include "Error.h"
#include "Module.h"

#include <variant>

namespace spec::sim {

/// A launch, with the values that its parameters had.
struct KernelCall {
  const Kernel *kernel;
  Dim3 grid, block;
  unsigned dynamicSharedBytes;
  std::vector<std::vector<uint8_t>> parameters;
};

/// Sets `count` words to `value`.
struct Fill {
  uint64_t address, count;
  uint32_t value;
};

struct Graph {
  std::vector<std::variant<KernelCall, Fill>> calls;
};

struct Executable {
  Graph graph;
};

struct Stream {
  std::optional<Graph> capture;
  bool isCaptureBroken = false;
};

/// 0, 1 and 2 name the default streams.
inline bool isDefaultStream(const Stream *stream) {
  return reinterpret_cast<uintptr_t>(stream) <= 2;
}

template <typename T>
using Owned = std::map<const T *, std::unique_ptr<T>>;

/// The primary context. Its last release destroys all that it owns.
struct Context {
  unsigned references = 0;
  Owned<Module> modules;
  Owned<Stream> streams;
  Owned<Graph> graphs;
  Owned<Executable> executables;
  std::map<uint64_t, std::unique_ptr<Allocation>> allocations;
  /// The regions of the allocations and of the modules' variables.
  RegionMap regions;
};

struct ProcessState {
  Settings settings = Settings::fromEnvironment();
  bool isInitialized = false;
  Context context;
  spec_sim_counters counters = {};
  std::map<std::string, spec_sim_traffic> trafficByName;
  std::vector<Lanes> registerStorage;
};

struct ThreadState {
  static ThreadState &get();

  /// There is one context, so the stack of contexts is only a depth.
  unsigned contextDepth = 0;
  /// The writable ones come first, so that reads and writes of the same bytes
  /// find the same tensor.
  std::vector<Region> tensors;
  /// The bytes of poisoned tensors that kernels have written.
  std::shared_ptr<ByteSet> definedBytes = std::make_shared<ByteSet>();
  std::string lastError;
};

using EntryBody = std::function<void(ProcessState &)>;

/// Runs the body of an exported function under the process's one lock, and
/// turns what it throws into a status and the thread's last error.
Status enter(const EntryBody &body);
/// The same, for functions that need cuInit, or a current context as well.
Status enterInitialized(const EntryBody &body);
Status enterContext(const EntryBody &body);

template <typename T>
T &require(T *pointer) {
  if (!pointer)
    fail(Status::InvalidValue, "a required pointer is null");
  return *pointer;
}

template <typename T>
T *adopt(Owned<T> &owned, std::unique_ptr<T> object) {
  T *handle = object.get();
  owned.emplace(handle, std::move(object));
  return handle;
}

template <typename T>
T &requireOwned(const Owned<T> &owned, T *handle, const char *kind) {
  if (!owned.count(handle))
    fail(Status::InvalidHandle, "the ", kind, " is unknown or destroyed");
  return *handle;
}

/// Runs `call`, or records it if `stream` is being captured.
void submit(ProcessState &process, Stream *stream, KernelCall call);
void submit(ProcessState &process, Stream *stream, Fill call);

} // namespace spec::sim

#endif // SPEC_SIMULATOR_DRIVER_STATE_H
