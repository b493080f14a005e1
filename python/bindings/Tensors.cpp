//===- Tensors.cpp - Reads a call's arguments -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Tensors.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

using namespace spec;

constexpr size_t kMaxOutputs = 8;

Tensors::Tensors(const nb::dict &named, nb::handle lender) {
  if (!lender.is_none()) {
    lentType = lender[0];
    getCapsule = lender[1];
  }
  views.reserve(named.size() + kMaxOutputs);
  owners.reserve(named.size() + kMaxOutputs);
  for (auto [name, value] : named)
    add(name, value);
}

void Tensors::add(nb::handle name, nb::handle value) {
  if (PyFloat_Check(value.ptr()))
    return addScalar(nb::cast<float>(value), kDLFloat);
  if (PyLong_Check(value.ptr()))
    return addScalar(nb::cast<int32_t>(value), kDLInt);
  if (value.type().is(lentType) && tryToBorrow(value))
    return;

  bool holdsBits = PyTuple_Check(value.ptr());
  nb::ndarray<nb::ro> &array = owners.emplace_back();
  if (!nb::try_cast(lend(holdsBits ? nb::handle(value[0]) : value), array,
                    /*convert=*/false) ||
      !array.is_valid())
    nb::raise_type_error("'%s' cannot be read through DLPack; it is a %s",
                         nb::str(name).c_str(), nb::inst_name(value).c_str());
  nb::dlpack::dtype type = array.dtype();
  views.push_back(
      {const_cast<void *>(array.data()),
       {static_cast<DLDeviceType>(array.device_type()), array.device_id()},
       static_cast<int>(array.ndim()),
       {holdsBits ? getNarrowFloat(type.bits) : type.code, type.bits,
        type.lanes},
       const_cast<int64_t *>(array.shape_ptr()),
       const_cast<int64_t *>(array.stride_ptr()),
       /*byte_offset=*/0});
}

nb::object Tensors::lend(nb::handle value) const {
  // `isinstance` would consult torch's metaclass for every other array.
  auto *type = reinterpret_cast<PyTypeObject *>(lentType.ptr());
  if (!type || !PyObject_TypeCheck(value.ptr(), type))
    return nb::borrow(value);
  return getCapsule(value);
}

Tensors::Workspace Tensors::allocateBytes(const nb::callable &allocate,
                                          size_t bytes) const {
  constexpr size_t kCacheLine = 64;
  auto owner = nb::cast<nb::ndarray<>>(
      lend(allocate(nb::make_tuple((bytes + kCacheLine) / 4))));
  size_t skipped = -reinterpret_cast<uintptr_t>(owner.data()) % kCacheLine;
  return {owner, static_cast<char *>(owner.data()) + skipped};
}

nb::bytes Tensors::getSignature(const nb::bytes &staticDims) const {
  std::vector<int64_t> words;
  words.reserve(2 * views.size());
  for (size_t i = 0; i < staticDims.size(); ++i) {
    const DLTensor &view = (*this)[i];
    int count = std::min<int>(staticDims.c_str()[i], view.ndim);
    bool isGapped = count != 0 && hasGappedRows(view);
    words.push_back(view.dtype.code | view.dtype.bits << 8 | view.ndim << 16 |
                    isGapped << 24);
    words.insert(words.end(), view.shape + view.ndim - count,
                 view.shape + view.ndim);
  }
  return nb::bytes(words.data(), words.size() * sizeof(int64_t));
}

bool Tensors::hasGappedRows(const DLTensor &view) {
  const int64_t *end = view.shape + view.ndim;
  return view.ndim != 0 && end[-1] > 1 && view.strides[view.ndim - 1] != 1 &&
         std::find<const int64_t *>(view.shape, end, 0) == end;
}

bool Tensors::hasMisalignedRows(size_t index) const {
  const DLTensor &view = (*this)[index];
  int64_t element = view.dtype.bits / 8;
  auto offsets = reinterpret_cast<uintptr_t>(view.data);
  for (int i = 0; i + 1 < view.ndim; ++i)
    if (view.shape[i] != 1)
      offsets |= view.strides[i] * element;
  return view.ndim != 0 &&
         offsets % spec_row_alignment(view.shape[view.ndim - 1] * element);
}

std::vector<std::pair<uintptr_t, nb::bytes>> Tensors::getLayouts() const {
  std::vector<std::pair<uintptr_t, nb::bytes>> found;
  std::vector<int64_t> words;
  for (const DLTensor &view : views) {
    words = {view.dtype.code | view.dtype.bits << 8};
    for (int i = 0; i < view.ndim; ++i)
      words.insert(words.end(),
                   {view.shape[i], view.shape[i] == 1 ? 0 : view.strides[i]});
    found.emplace_back(reinterpret_cast<uintptr_t>(view.data),
                       nb::bytes(words.data(), words.size() * sizeof(int64_t)));
  }
  return found;
}

DescribeArray Tensors::getDescribeArray() const {
  static nb::handle knownType;
  static DescribeArray describe;
  if (!knownType.is(lentType)) {
    describe = findDescribeArray(lentType);
    std::exchange(knownType, lentType.inc_ref()).dec_ref();
  }
  return describe;
}

bool Tensors::tryToBorrow(nb::handle value) {
  DescribeArray describe = getDescribeArray();
  DLTensor view;
  if (!describe || describe(value.ptr(), &view) != 0) {
    PyErr_Clear();
    return false;
  }
  if (view.ndim > Borrowed::kMaxRank)
    return false;
  view.data = static_cast<char *>(view.data) + view.byte_offset;
  Borrowed &array = borrowed.emplace_front();
  array.owner = nb::borrow(value);
  array.data = view.data;
  std::copy_n(view.shape, view.ndim, array.shape);
  std::copy_n(view.strides, view.ndim, array.strides);
  views.push_back({view.data, view.device, view.ndim, view.dtype, array.shape,
                   array.strides, /*byte_offset=*/0});
  return true;
}

void spec::defineTensors(nb::module_ &m) {
  nb::class_<Tensors>(m, "Tensors")
      .def(nb::init<const nb::dict &, nb::handle>(), nb::arg(),
           nb::arg().none())
      .def("signature", &Tensors::getSignature)
      .def("shape", &Tensors::getShape)
      .def("dtype",
           [](const Tensors &tensors, size_t i) {
             return std::pair(tensors[i].dtype.code, tensors[i].dtype.bits);
           })
      .def("layouts", &Tensors::getLayouts)
      .def("has_misaligned_rows", &Tensors::hasMisalignedRows)
      .def("has_gapped_rows", [](const Tensors &tensors, size_t i) {
        return Tensors::hasGappedRows(tensors[i]);
      });
}
