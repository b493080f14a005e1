//===- Arena.cpp - Memory that lasts for one step -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Device/Arena.h"

#include "Support/Math.h"

using namespace spec::engine;

void Arena::restart() {
  for (Chunk &chunk : chunks)
    chunk.used = chunk.uploaded = 0;
}

Tensor Arena::allocate(DLDataType type, const Sizes &sizes) {
  constexpr size_t kCacheLine = 64, kLeastChunk = 1 << 16;
  Tensor tensor(nullptr, type, sizes);
  // The runtime refuses an output at the address of another argument.
  size_t bytes = roundUp(std::max<int64_t>(tensor.getSpan(), 1), kCacheLine);
  auto chunk = std::find_if(chunks.begin(), chunks.end(), [&](Chunk &own) {
    return own.used + bytes <= own.buffer.size();
  });
  if (chunk == chunks.end()) {
    size_t least =
        chunks.empty() ? kLeastChunk : 2 * chunks.back().buffer.size();
    chunks.push_back({Buffer(device, std::max(least, bytes))});
    chunk = chunks.end() - 1;
  }
  tensor.data = chunk->buffer.data() + chunk->used;
  chunk->used += bytes;
  return tensor;
}

char *Arena::getMirror(Chunk &chunk) {
  chunk.mirror.resize(chunk.buffer.size());
  return chunk.mirror.data();
}

char *Arena::findMirror(const Tensor &tensor) {
  if (device->isHost())
    return tensor.data;
  for (Chunk &chunk : chunks)
    if (size_t offset = tensor.data - chunk.buffer.data(); offset < chunk.used)
      return getMirror(chunk) + offset;
  return nullptr;
}

void Arena::upload() {
  for (Chunk &chunk : chunks) {
    size_t start = std::exchange(chunk.uploaded, chunk.used);
    if (!device->isHost() && start < chunk.used)
      device->upload(chunk.buffer.data() + start, getMirror(chunk) + start,
                     chunk.used - start);
  }
}

void Arena::download() {
  bool hasWaited = device->isHost();
  for (Chunk &chunk : chunks) {
    if (!device->isHost() && chunk.used) {
      device->download(getMirror(chunk), chunk.buffer.data(), chunk.used);
      hasWaited = true;
    }
  }
  if (!hasWaited)
    device->wait();
}
