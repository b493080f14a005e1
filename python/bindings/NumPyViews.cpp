//===- NumPyViews.cpp - Views any host array in NumPy ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Tensors.h"

using namespace spec;

template <typename... Traits>
static nb::object toNumPy(nb::ndarray<Traits...> array) {
  nb::dlpack::dtype type = array.dtype();
  bool holdsBits = type.code == getNarrowFloat(type.bits);
  if (holdsBits)
    type.code = kDLUInt;
  std::vector<size_t> shape(array.shape_ptr(),
                            array.shape_ptr() + array.ndim());
  nb::object view = nb::cast(nb::ndarray<nb::numpy, Traits...>(
      array.data(), array.ndim(), shape.data(), nb::cast(array),
      array.stride_ptr(), type));
  return holdsBits ? nb::make_tuple(view) : view;
}

/// Views a DLPack producer's host memory as a NumPy array, or as a tuple of one
/// that holds its bits. Returns None for anything else.
static nb::object viewInNumPy(nb::handle value) {
  nb::ndarray<nb::device::cpu> writable;
  if (nb::try_cast(value, writable, /*convert=*/false) && writable.is_valid())
    return toNumPy(writable);
  nb::ndarray<nb::device::cpu, nb::ro> fixed;
  if (nb::try_cast(value, fixed, /*convert=*/false) && fixed.is_valid())
    return toNumPy(fixed);
  return nb::none();
}

void spec::defineNumPyViews(nb::module_ &m) {
  m.def("view_in_numpy", viewInNumPy);
}
