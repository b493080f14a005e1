//===- Tensor.h - A dense array in a device's memory ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_EXAMPLES_STEP_TENSOR_H
#define SPEC_EXAMPLES_STEP_TENSOR_H

#include <dlpack/dlpack.h>

#include <vector>

constexpr DLDataType kI32 = {kDLInt, 32, 1}, kF32 = {kDLFloat, 32, 1},
                     kBF16 = {kDLBfloat, 16, 1};

struct Tensor {
  Tensor row(int64_t index) const {
    return {data + index * bytes() / shape[0],
            device,
            type,
            {shape.begin() + 1, shape.end()}};
  }

  int64_t count() const {
    int64_t product = 1;
    for (int64_t size : shape)
      product *= size;
    return product;
  }
  size_t bytes() const { return count() * type.bits / 8; }

  char *data;
  DLDeviceType device;
  DLDataType type;
  std::vector<int64_t> shape;
};

/// Refers to `value`, which must outlive the call that gets it.
inline Tensor scalar(int32_t &value) {
  return {reinterpret_cast<char *>(&value), kDLCPU, kI32, {}};
}

#endif // SPEC_EXAMPLES_STEP_TENSOR_H
