//===- Pool.cpp - Numbered blocks of memory -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Cache/Pool.h"

#include <algorithm>
#include <numeric>

using namespace spec::engine;

Pool::Pool(const std::shared_ptr<Device> &device,
           std::vector<size_t> blockBytes)
    : device(device), blockBytes(std::move(blockBytes)) {
  while (planes.size() < this->blockBytes.size())
    planes.emplace_back(device);
}

void Pool::handOver(const std::shared_ptr<Device> &other) {
  device = other;
  for (Buffer &plane : planes)
    plane.handOver(other);
}

size_t Pool::getItemBytes() const {
  return std::accumulate(blockBytes.begin(), blockBytes.end(), size_t(0));
}

void Pool::resize(int32_t count) {
  for (size_t plane = 0; plane < planes.size(); ++plane)
    planes[plane].resize(count * blockBytes[plane]);
  capacity = count;
  ++version;
}

void Pool::fix(int32_t count) { resize(limit = count); }

int32_t Pool::take() {
  if (!free.empty()) {
    int32_t item = free.back();
    free.pop_back();
    return item;
  }
  // A GPU holds the old memory and the new at once, so this does not double.
  if (numTouched == capacity)
    resize(std::min(limit, capacity + capacity / 2 + 1));
  return numTouched++;
}

void Pool::copy(int32_t to, int32_t from) {
  for (size_t plane = 0; to != from && plane < planes.size(); ++plane)
    device->copy(getBlock(plane, to), getBlock(plane, from), blockBytes[plane]);
}

void Pool::clear(int32_t item) {
  for (size_t plane = 0; plane < planes.size(); ++plane)
    device->clear(getBlock(plane, item), blockBytes[plane]);
}

void Pool::shrink(int32_t count, const std::vector<int32_t *> &holders) {
  if (count >= capacity)
    return;
  free.erase(std::remove_if(free.begin(), free.end(),
                            [&](int32_t item) { return item >= count; }),
             free.end());
  numTouched = std::min(numTouched, count);
  for (int32_t *holder : holders) {
    if (*holder >= count) {
      int32_t old = std::exchange(*holder, take());
      copy(*holder, old);
    }
  }
  resize(count);
}
