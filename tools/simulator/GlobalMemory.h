//===- GlobalMemory.h - The host memory that kernels may touch --*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_GLOBALMEMORY_H
#define SPEC_SIMULATOR_GLOBALMEMORY_H

#include "spec/simulator.h"

#include <bitset>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace spec::sim {

/// A sparse set of addresses.
class ByteSet {
public:
  void insert(uint64_t address, uint64_t size);
  bool contains(uint64_t address) const;

private:
  static constexpr uint64_t pageSize = 4096;
  std::unordered_map<uint64_t, std::bitset<pageSize>> pages;
};

/// A tensor or an allocation: equal runs of bytes on a lattice of strides.
struct Region {
  struct Axis {
    uint64_t count;
    uint64_t stride;
    /// The bytes that one step along this axis spans.
    uint64_t span;
  };

  static Region fromTensor(const spec_sim_tensor &tensor);

  /// The start of a run that holds `address`, if one does.
  std::optional<uint64_t> findRun(uint64_t address) const;

  std::string name;
  uint64_t begin = 0, end = 0;
  uint64_t runSize = 0;
  /// By ascending stride.
  std::vector<Axis> axes;
  bool isWritable = false;
  bool allowsRaces = false;
  /// If the region starts poisoned, the bytes that no longer are.
  std::shared_ptr<ByteSet> defined;
};

/// Memory that the simulator owns.
struct Allocation {
  /// The memory of cuMemAlloc, which starts poisoned.
  static std::unique_ptr<Allocation> create(uint64_t size);
  static std::unique_ptr<Allocation>
  createVariable(std::string name, const std::vector<uint8_t> &contents,
                 uint64_t alignment, bool writable);

  std::unique_ptr<void, void (*)(void *)> storage = {nullptr, std::free};
  Region region;
};

/// Owned regions by their first address.
using RegionMap = std::map<uint64_t, const Region *>;

/// The member of `regions` that holds `address`, if any.
const Region *findRegion(const RegionMap &regions, uint64_t address);

/// Everything that one launch may touch.
class GlobalMemory {
public:
  /// A stretch of valid addresses.
  struct Span {
    bool holds(uint64_t address, unsigned size) const {
      return address >= begin && address < end && size <= end - address;
    }

    uint64_t begin = 0, end = 0;
    const Region *region = nullptr;
    /// Whether a kernel could write to it, through this region or another.
    bool isMutable = false;
  };

  GlobalMemory(const std::vector<Region> &tensors, const RegionMap &allocations)
      : tensors(tensors), allocations(allocations) {}

  /// Finds the span that permits an access; it has no region if none does.
  Span find(uint64_t address, unsigned size, bool writes) const;

  /// Says where `address` is, in terms of the nearest region.
  std::string describe(uint64_t address) const;

  /// This launch's traffic.
  std::unordered_map<const Region *, spec_sim_traffic> traffic;

private:
  const std::vector<Region> &tensors;
  const RegionMap &allocations;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_GLOBALMEMORY_H
