//===- Exchange.h - Reads an array without a DLPack capsule -----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Since version 1.3 of DLPack, a type of array may publish a table of C
// functions. One of them describes an array in a fraction of the time that a
// capsule takes. The distributions' dlpack.h is older than that table.
//
//===----------------------------------------------------------------------===//

#ifndef SPEC_PYTHON_BINDINGS_EXCHANGE_H
#define SPEC_PYTHON_BINDINGS_EXCHANGE_H

#include <dlpack/dlpack.h>
#include <nanobind/nanobind.h>

#include <cstdint>

namespace spec {
/// Returns 0, or sets a Python error. The sizes and strides that it points to
/// last only until Python code next runs.
using DescribeArray = int (*)(void *array, DLTensor *view);

/// Returns null if `type` publishes no such function in a version that we know.
inline DescribeArray findDescribeArray(nanobind::handle type) {
  struct Table {
    uint32_t major, minor;
    void *earlierTable, *functionsThatAllocate[3];
    DescribeArray describe;
  };
  constexpr const char *kName = "dlpack_exchange_api";
  nanobind::object capsule =
      nanobind::getattr(type, "__dlpack_c_exchange_api__", nanobind::none());
  if (!PyCapsule_IsValid(capsule.ptr(), kName))
    return nullptr;
  auto *table =
      static_cast<Table *>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return table->major == 1 ? table->describe : nullptr;
}
} // namespace spec

#endif // SPEC_PYTHON_BINDINGS_EXCHANGE_H
