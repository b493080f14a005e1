//===- Pool.h - Numbered blocks of memory ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_CACHE_POOL_H
#define SPEC_ENGINE_CACHE_POOL_H

#include "Device/Device.h"

#include <vector>

namespace spec::engine {

/// Hands out *items*, such as pages. An item has a block in each *plane*, and
/// the blocks of a plane lie side by side.
class Pool {
public:
  /// Token numbers within all pages are i32s.
  static constexpr int32_t kMaxItems = 1 << 24;

  Pool(const std::shared_ptr<Device> &device, std::vector<size_t> blockBytes);

  void handOver(const std::shared_ptr<Device> &other);
  /// Takes the memory of `count` items now, and never more. Without this, the
  /// pool grows as it is used.
  void fix(int32_t count);

  int32_t countUsed() const { return numTouched - free.size(); }
  int32_t countFree() const { return limit - countUsed(); }
  int32_t getCapacity() const { return capacity; }
  size_t getItemBytes() const;
  char *getBlock(int plane, int32_t item) const {
    return planes[plane].data() + item * blockBytes[plane];
  }
  /// It changes whenever the planes move or change their size.
  uint64_t getVersion() const { return version; }

  /// One must be free.
  int32_t take();
  void give(int32_t item) { free.push_back(item); }
  void copy(int32_t to, int32_t from);
  void clear(int32_t item);

  /// Gives back the memory beyond `count` items. `holders` point to all that
  /// are in use, which may get new numbers.
  void shrink(int32_t count, const std::vector<int32_t *> &holders);

private:
  void resize(int32_t count);

  std::shared_ptr<Device> device;
  std::vector<size_t> blockBytes;
  std::vector<Buffer> planes;
  /// Only items below `numTouched` have ever been taken.
  std::vector<int32_t> free;
  int32_t numTouched = 0, capacity = 0, limit = kMaxItems;
  uint64_t version = 0;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_CACHE_POOL_H
