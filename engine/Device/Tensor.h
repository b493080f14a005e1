//===- Tensor.h - A view of memory, or a scalar ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_DEVICE_TENSOR_H
#define SPEC_ENGINE_DEVICE_TENSOR_H

#include "spec/library_format.h"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <vector>

namespace spec::engine {

template <typename T>
constexpr DLDataType kTypeOf = {std::is_floating_point_v<T> ? kDLFloat : kDLInt,
                                8 * sizeof(T), 1};
constexpr DLDataType kI32 = kTypeOf<int32_t>, kF32 = kTypeOf<float>;

using Sizes = std::vector<int64_t>;

/// It has no padding, so its bytes say all about it.
struct Tensor {
  Tensor() = default;
  /// Makes one without gaps.
  Tensor(char *data, DLDataType type, const Sizes &sizes)
      : data(data), type(type), rank(sizes.size()) {
    int64_t stride = 1;
    for (int dim = rank - 1; dim >= 0; stride *= sizes[dim--]) {
      shape[dim] = sizes[dim];
      strides[dim] = stride;
    }
  }

  template <typename T>
  static Tensor view(T *values, const Sizes &sizes) {
    return {reinterpret_cast<char *>(values), kTypeOf<T>, sizes};
  }

  template <typename T>
  static Tensor scalar(T value) {
    Tensor tensor(nullptr, kTypeOf<T>, {});
    std::memcpy(&tensor.bits, &value, sizeof(T));
    return tensor;
  }

  explicit operator bool() const { return type.bits != 0; }
  int64_t getElementBytes() const { return type.bits / 8; }

  /// Returns the bytes from its first element to the end of its last.
  int64_t getSpan() const {
    int64_t last = 0;
    for (int dim = 0; dim < rank; ++dim) {
      if (shape[dim] == 0)
        return 0;
      last += (shape[dim] - 1) * strides[dim];
    }
    return (last + 1) * getElementBytes();
  }

  Tensor slice(int dim, int64_t first, int64_t count) const {
    Tensor part = *this;
    part.data += first * strides[dim] * getElementBytes();
    part.shape[dim] = count;
    return part;
  }

  Tensor takeFront(int64_t count) const { return slice(0, 0, count); }

  /// Drops a dimension.
  Tensor select(int dim, int64_t index) const {
    Tensor part = slice(dim, index, 1);
    for (int64_t *sizes : {part.shape, part.strides})
      *std::copy(sizes + dim + 1, sizes + rank, sizes + dim) = 0;
    --part.rank;
    return part;
  }

  /// It must have no gaps.
  Tensor reshape(const Sizes &sizes) const { return {data, type, sizes}; }

  /// The result points into this object.
  DLTensor describe(DLDevice device) const {
    auto &self = const_cast<Tensor &>(*this);
    if (rank == 0)
      return {&self.bits, {kDLCPU, 0}, 0, type, nullptr, nullptr, 0};
    return {data, device, rank, type, self.shape, self.strides, 0};
  }

  char *data = nullptr;
  DLDataType type = {};
  int32_t rank = 0;
  int64_t shape[SPEC_MAX_RANK] = {}, strides[SPEC_MAX_RANK] = {};
  /// A scalar's value.
  uint64_t bits = 0;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_DEVICE_TENSOR_H
