//===- GlobalMemory.cpp - The host memory that kernels may touch ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "GlobalMemory.h"

#include "Error.h"

#include <algorithm>
#include <cstring>

using namespace spec::sim;

void ByteSet::insert(uint64_t address, uint64_t size) {
  for (uint64_t end = address + size; address < end;) {
    std::bitset<pageSize> &page = pages[address / pageSize];
    do
      page.set(address++ % pageSize);
    while (address < end && address % pageSize);
  }
}

bool ByteSet::contains(uint64_t address) const {
  auto page = pages.find(address / pageSize);
  return page != pages.end() && page->second[address % pageSize];
}

//===----------------------------------------------------------------------===//
// Region
//===----------------------------------------------------------------------===//

/// Multiplies sizes, and refuses a product that no address space could hold.
static uint64_t multiplySizes(uint64_t a, uint64_t b, const Region &region) {
  uint64_t product;
  if (__builtin_mul_overflow(a, b, &product) || product >> 56)
    fail(Status::InvalidValue, "tensor '", region.name, "' is too large");
  return product;
}

Region Region::fromTensor(const spec_sim_tensor &tensor) {
  constexpr int maxRank = 64;
  constexpr uint32_t knownFlags =
      SPEC_SIM_WRITABLE | SPEC_SIM_POISONED | SPEC_SIM_ALLOW_RACES;
  Region region;
  region.name = tensor.name ? tensor.name : "";
  region.isWritable = tensor.flags & SPEC_SIM_WRITABLE;
  region.allowsRaces = tensor.flags & SPEC_SIM_ALLOW_RACES;
  region.begin = region.end = reinterpret_cast<uintptr_t>(tensor.data);
  auto require = [&](bool condition, const char *problem) {
    if (!condition)
      fail(Status::InvalidValue, "tensor '", region.name, "' has ", problem);
  };
  require(tensor.element_size > 0, "no positive element size");
  require(tensor.rank >= 0 && tensor.rank <= maxRank, "an invalid rank");
  require(tensor.shape || !tensor.rank, "no shape");
  require(!(tensor.flags & ~knownFlags), "unknown flags");
  const int64_t *shapeEnd = tensor.shape + tensor.rank;
  require(std::all_of(tensor.shape, shapeEnd,
                      [](int64_t size) { return size >= 0; }),
          "a negative size");
  if (std::count(tensor.shape, shapeEnd, 0))
    return region;
  require(tensor.data, "no data");

  region.runSize = multiplySizes(tensor.element_size, 1, region);
  std::vector<Axis> axes;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    uint64_t count = tensor.shape[axis];
    if (!tensor.strides) {
      region.runSize = multiplySizes(region.runSize, count, region);
    } else if (count > 1) {
      bool descends = tensor.strides[axis] < 0;
      uint64_t elements = tensor.strides[axis];
      uint64_t stride = multiplySizes(descends ? -elements : elements,
                                      tensor.element_size, region);
      uint64_t reach = multiplySizes(stride, count - 1, region);
      require(!descends || reach < region.begin, "elements below address 0");
      region.begin -= descends ? reach : 0;
      axes.push_back({count, stride, 0});
    }
  }

  // An axis that leaves no gaps only makes the runs longer.
  std::sort(axes.begin(), axes.end(),
            [](Axis a, Axis b) { return a.stride < b.stride; });
  uint64_t span = region.runSize;
  for (Axis axis : axes) {
    axis.span = span;
    span += (axis.count - 1) * axis.stride;
    if (axis.stride <= region.runSize)
      region.runSize = span;
    else
      region.axes.push_back(axis);
  }
  region.end = region.begin + span;
  return region;
}

/// Searches the first `depth` axes from `base`. Unless they interleave, only
/// one index along each is tried.
static std::optional<uint64_t> searchAxes(const Region &region, size_t depth,
                                          uint64_t base, uint64_t address) {
  if (!depth)
    return base;
  const Region::Axis &axis = region.axes[depth - 1];
  uint64_t index = std::min((address - base) / axis.stride + 1, axis.count);
  while (index--) {
    uint64_t start = base + index * axis.stride;
    if (address - start >= axis.span)
      break;
    if (auto run = searchAxes(region, depth - 1, start, address))
      return run;
  }
  return std::nullopt;
}

std::optional<uint64_t> Region::findRun(uint64_t address) const {
  if (address < begin || address >= end)
    return std::nullopt;
  return searchAxes(*this, axes.size(), begin, address);
}

//===----------------------------------------------------------------------===//
// Allocation
//===----------------------------------------------------------------------===//

static std::unique_ptr<Allocation> allocate(uint64_t size, uint64_t alignment) {
  // The padding keeps a small overrun out of the next allocation.
  constexpr uint64_t padding = 256;
  alignment = std::max(alignment, padding);
  auto allocation = std::make_unique<Allocation>();
  if (!(size >> 48))
    allocation->storage.reset(
        std::aligned_alloc(alignment, (size / alignment + 2) * alignment));
  if (!allocation->storage)
    fail(Status::OutOfMemory, "cannot allocate ", size, " bytes");
  Region &region = allocation->region;
  region.begin = reinterpret_cast<uintptr_t>(allocation->storage.get());
  region.end = region.begin + size;
  region.runSize = size;
  return allocation;
}

std::unique_ptr<Allocation> Allocation::create(uint64_t size) {
  std::unique_ptr<Allocation> allocation = allocate(size, 1);
  allocation->region.name = "cuMemAlloc";
  allocation->region.isWritable = true;
  allocation->region.defined = std::make_shared<ByteSet>();
  // Poison that is copied to the host shows as NaN or -1.
  std::memset(allocation->storage.get(), 0xff, size);
  return allocation;
}

std::unique_ptr<Allocation>
Allocation::createVariable(std::string name,
                           const std::vector<uint8_t> &contents,
                           uint64_t alignment, bool writable) {
  std::unique_ptr<Allocation> allocation = allocate(contents.size(), alignment);
  allocation->region.name = std::move(name);
  allocation->region.isWritable = writable;
  std::copy(contents.begin(), contents.end(),
            static_cast<uint8_t *>(allocation->storage.get()));
  return allocation;
}

const Region *spec::sim::findRegion(const RegionMap &regions,
                                    uint64_t address) {
  auto next = regions.upper_bound(address);
  if (next == regions.begin() || address >= std::prev(next)->second->end)
    return nullptr;
  return std::prev(next)->second;
}

//===----------------------------------------------------------------------===//
// GlobalMemory
//===----------------------------------------------------------------------===//

static GlobalMemory::Span findSpan(const Region &region, uint64_t address,
                                   unsigned size, bool writes) {
  if (writes && !region.isWritable)
    return {};
  // Interleaved axes can put runs end to end.
  uint64_t begin = address, end = address;
  while (end - address < size) {
    std::optional<uint64_t> run = region.findRun(end);
    if (!run)
      return {};
    begin = std::min(begin, *run);
    end = *run + region.runSize;
  }
  return {begin, end, &region, region.isWritable};
}

GlobalMemory::Span GlobalMemory::find(uint64_t address, unsigned size,
                                      bool writes) const {
  for (const Region &tensor : tensors) {
    Span span = findSpan(tensor, address, size, writes);
    if (!span.region)
      continue;
    for (const Region &other : tensors)
      span.isMutable |=
          other.isWritable && other.begin < span.end && span.begin < other.end;
    return span;
  }
  const Region *allocation = findRegion(allocations, address);
  return allocation ? findSpan(*allocation, address, size, writes) : Span();
}

std::string GlobalMemory::describe(uint64_t address) const {
  constexpr uint64_t farAway = 1 << 20;
  const Region *nearest = nullptr;
  uint64_t least = farAway;
  auto consider = [&](const Region &region) {
    uint64_t distance = !region.findRun(address);
    if (address < region.begin)
      distance += region.begin - address;
    else if (address >= region.end)
      distance += std::min(address - region.end, farAway);
    if (distance < least) {
      least = distance;
      nearest = &region;
    }
  };
  for (const Region &tensor : tensors)
    consider(tensor);
  for (const auto &entry : allocations)
    consider(*entry.second);

  if (!nearest)
    return concat("address ", toHex(address), ", far from any tensor");
  bool inGap = least && address >= nearest->begin && address < nearest->end;
  return concat("byte ", int64_t(address - nearest->begin), " of '",
                nearest->name, "' (", nearest->end - nearest->begin, " bytes)",
                inGap ? ", in a gap between its elements" : "");
}
