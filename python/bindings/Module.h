//===- Module.h - What the parts of the extension share ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_PYTHON_BINDINGS_MODULE_H
#define SPEC_PYTHON_BINDINGS_MODULE_H

#include "spec/runtime.h"

#include <nanobind/nanobind.h>

namespace spec {
namespace nb = nanobind;

/// A message may quote a path, which need not be UTF-8.
[[noreturn]] void raiseError(nb::handle type, const char *message);
/// Raises the exception that stands for a failure of the runtime.
void check(spec_result result);
/// Sets that exception, with another message, and throws nothing.
void setError(spec_result result, const char *message);

inline spec_device toDevice(int kind, int index) {
  return {static_cast<spec_device_kind>(kind), index};
}

/// Each adds its own file's names to the module.
void defineErrors(nb::module_ &m);
void defineTensors(nb::module_ &m);
void defineNumPyViews(nb::module_ &m);
void defineLibrary(nb::module_ &m);
void defineBoundCall(nb::module_ &m);
void defineEngine(nb::module_ &m);
} // namespace spec

#endif // SPEC_PYTHON_BINDINGS_MODULE_H
