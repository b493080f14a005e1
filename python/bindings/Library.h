//===- Library.h - A kernel library, and its calls --------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_PYTHON_BINDINGS_LIBRARY_H
#define SPEC_PYTHON_BINDINGS_LIBRARY_H

#include "Tensors.h"

#include <filesystem>

namespace spec {
/// Takes as many threads as torch's own ops would.
spec_threads chooseThreads();
/// Adds to the time that this thread has spent in kernels.
void addKernelSeconds(double seconds);

class Library {
public:
  Library(const std::filesystem::path &path, int kind, int index);
  Library(const Library &) = delete;
  ~Library() { spec_library_close(library); }

  const char *getTarget() const { return spec_library_target(library); }
  nb::str getSource() const;

  /// Returns the inputs and the outputs of each entry point, by its name.
  nb::dict getEntries() const;

  std::vector<std::vector<int64_t>>
  getOutputShapes(const char *entry, const Tensors &inputs, size_t count) const;

  /// Adds `outputs` to `arguments`, which cannot be used again. Checks them
  /// all, and returns the size of the workspace.
  size_t plan(const char *entry, Tensors &arguments,
              const nb::tuple &outputs) const;

  /// `allocate` returns an int32 array of a given shape, for the workspace.
  void call(const char *entry, Tensors &arguments, const nb::tuple &outputs,
            const nb::callable &allocate, uintptr_t stream) const;

  void run(const char *entry, const std::vector<DLTensor> &views,
           spec_call_options options) const;

  void runBound(const spec_bound_call *call, spec_call_options options) const;

  const spec_library *get() const { return library; }

private:
  spec_library *library = nullptr;
};
} // namespace spec

#endif // SPEC_PYTHON_BINDINGS_LIBRARY_H
