//===- Callbacks.h - Python's code, for the engine ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_PYTHON_BINDINGS_ENGINE_CALLBACKS_H
#define SPEC_PYTHON_BINDINGS_ENGINE_CALLBACKS_H

#include "../Module.h"
#include "Setup.h"

namespace spec {
/// Wraps the methods of `host` that are not None. `_native.pyi` lists them.
engine::Callbacks wrapCallbacks(const nb::object &host,
                                const engine::Shape &shape);

/// Returns a DLPack capsule of memory that the engine owns.
nb::object lendTensor(const engine::Tensor &tensor, DLDevice device);

/// Returns a reference that any thread may drop.
std::shared_ptr<nb::object> share(nb::object object);
} // namespace spec

#endif // SPEC_PYTHON_BINDINGS_ENGINE_CALLBACKS_H
