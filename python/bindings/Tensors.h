//===- Tensors.h - Reads a call's arguments ---------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_PYTHON_BINDINGS_TENSORS_H
#define SPEC_PYTHON_BINDINGS_TENSORS_H

#include "Exchange.h"
#include "Module.h"
#include "spec/library_format.h"

#include <nanobind/ndarray.h>

#include <cstring>
#include <forward_list>
#include <utility>
#include <vector>

namespace spec {
/// The float of this width that NumPy cannot export.
inline uint8_t getNarrowFloat(uint8_t bits) {
  return bits == 8 ? SPEC_TYPE_FLOAT8_E4M3 : kDLBfloat;
}

/// Views of a call's arguments, which keep their owners alive.
class Tensors {
public:
  /// `lender` is None, or a type and a function that gives the DLPack capsule
  /// of an array of that type.
  Tensors(const nb::dict &named, nb::handle lender);

  /// A float or an int becomes a 32-bit scalar. A tuple holds the bits of a
  /// bf16 or FP8 array.
  void add(nb::handle name, nb::handle value);

  nb::object lend(nb::handle value) const;

  struct Workspace {
    nb::ndarray<> owner;
    /// It starts at a cache line, as the kernels' buffers then do.
    void *data = nullptr;
  };
  /// `allocate` returns an int32 array of a given shape.
  Workspace allocateBytes(const nb::callable &allocate, size_t bytes) const;

  const DLTensor &operator[](size_t index) const { return views.at(index); }

  std::vector<int64_t> getShape(size_t index) const {
    return {(*this)[index].shape, (*this)[index].shape + (*this)[index].ndim};
  }

  /// All that decides which kernel fits: each type and rank, the last
  /// `staticDims[i]` sizes of argument i, and whether those have gaps.
  nb::bytes getSignature(const nb::bytes &staticDims) const;

  static bool hasGappedRows(const DLTensor &view);

  /// Whether a GPU could not copy argument `index`'s heads in wide pieces.
  bool hasMisalignedRows(size_t index) const;

  /// Each argument's address, and its type, sizes and strides as a key.
  std::vector<std::pair<uintptr_t, nb::bytes>> getLayouts() const;

  std::vector<DLTensor> views;

private:
  /// An array that was read without a capsule, and a copy of its layout.
  struct Borrowed {
    static constexpr int kMaxRank = 5;
    nb::object owner;
    const void *data;
    int64_t shape[kMaxRank], strides[kMaxRank];
  };

  /// A process nearly always has one lender, so only the last is remembered.
  DescribeArray getDescribeArray() const;

  /// If this fails, the capsule gives the array or a better error.
  bool tryToBorrow(nb::handle value);

  template <typename T>
  void addScalar(T value, uint8_t code) {
    void *data = &scalars.emplace_front();
    std::memcpy(data, &value, sizeof(value));
    views.push_back({data, {kDLCPU, 0}, 0, {code, 32, 1}, nullptr, nullptr, 0});
  }

  nb::object lentType, getCapsule;
  std::vector<nb::ndarray<nb::ro>> owners;
  std::forward_list<Borrowed> borrowed;
  std::forward_list<uint32_t> scalars;
};
} // namespace spec

#endif // SPEC_PYTHON_BINDINGS_TENSORS_H
