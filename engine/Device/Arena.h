//===- Arena.h - Memory that lasts for one step ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_DEVICE_ARENA_H
#define SPEC_ENGINE_DEVICE_ARENA_H

#include "Device/Device.h"
#include "Device/Tensor.h"

#include <deque>

namespace spec::engine {

/// The same sizes, taken in the same order, get the same addresses at every
/// step. So a graph that was captured at one step reads the next one's numbers.
class Arena {
public:
  explicit Arena(std::shared_ptr<Device> device) : device(std::move(device)) {}

  void restart();
  Tensor allocate(DLDataType type, const Sizes &sizes);

  /// Returns the host's copy of a tensor of this arena. On a CPU that is the
  /// tensor itself.
  char *findMirror(const Tensor &tensor);
  /// Copies what has been allocated since the last upload to the device.
  void upload();
  /// Waits for the device, and copies all that is allocated to the host.
  void download();

private:
  struct Chunk {
    Buffer buffer;
    std::vector<char> mirror = {};
    size_t used = 0, uploaded = 0;
  };

  static char *getMirror(Chunk &chunk);

  std::shared_ptr<Device> device;
  std::deque<Chunk> chunks;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_DEVICE_ARENA_H
