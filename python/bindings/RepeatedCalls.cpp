//===- RepeatedCalls.cpp - Calls that read their arguments once -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Library.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <stdexcept>

using namespace spec;

namespace {
/// A call that keeps its arguments and its workspace, and runs many times.
class BoundCall {
public:
  BoundCall(const Library &library, const char *entry, Tensors &arguments,
            const nb::tuple &outputs, const nb::callable &allocate)
      : library(library), arguments(std::move(arguments)) {
    size_t bytes = library.plan(entry, this->arguments, outputs);
    workspace = this->arguments.allocateBytes(allocate, bytes);
    const std::vector<DLTensor> &views = this->arguments.views;
    check(spec_bind(library.get(), entry, views.data(), views.size(),
                    workspace.data(), bytes, &call));
  }
  BoundCall(const BoundCall &) = delete;
  ~BoundCall() { spec_unbind(call); }

  void run(uintptr_t stream) {
    // Under the GIL this is one step.
    if (std::exchange(isRunning, true))
      throw std::runtime_error("another thread is running this bound call, and "
                               "the two would share its outputs");
    std::unique_ptr<bool, void (*)(bool *)> done(
        &isRunning, [](bool *flag) { *flag = false; });
    library.runBound(call,
                     {nullptr, 0, reinterpret_cast<void *>(stream), nullptr});
  }

private:
  const Library &library;
  Tensors arguments;
  nb::ndarray<> workspace;
  spec_bound_call *call = nullptr;
  bool isRunning = false;
};

/// A call on the CPU that can be made again, from any thread, without reading
/// its arguments anew.
class Launch {
public:
  /// Takes over the `arguments` of a call that has been made. Those at the
  /// addresses `moving` may lie elsewhere each time.
  Launch(const Library &library, std::string entry, Tensors &arguments,
         const std::vector<uintptr_t> &moving)
      : library(library), entry(std::move(entry)),
        workspaceBytes(library.plan(this->entry.c_str(), arguments, {})),
        arguments(std::move(arguments)) {
    for (uintptr_t address : moving)
      movingIndices.push_back(this->arguments.release(address));
  }

  void run(const nb::args &addresses) const {
    if (addresses.size() != movingIndices.size())
      throw nb::type_error("each moving argument needs one address");
    std::vector<DLTensor> views = arguments.views;
    for (size_t i = 0; i < movingIndices.size(); ++i)
      views[movingIndices[i]].data = PyLong_AsVoidPtr(addresses[i].ptr());
    if (PyErr_Occurred())
      throw nb::python_error();
    std::unique_ptr<CacheLine[]> workspace(
        new CacheLine[workspaceBytes / sizeof(CacheLine) + 1]);
    library.run(entry.c_str(), views,
                {workspace.get(), workspaceBytes, nullptr, nullptr});
  }

private:
  struct alignas(64) CacheLine {
    char bytes[64];
  };

  const Library &library;
  std::string entry;
  size_t workspaceBytes;
  Tensors arguments;
  std::vector<size_t> movingIndices;
};
} // namespace

void spec::defineRepeatedCalls(nb::module_ &m) {
  nb::class_<BoundCall>(m, "BoundCall")
      .def(nb::init<const Library &, const char *, Tensors &, const nb::tuple &,
                    const nb::callable &>(),
           nb::keep_alive<1, 2>())
      .def("__call__", &BoundCall::run);

  nb::class_<Launch>(m, "Launch")
      .def(nb::init<const Library &, std::string, Tensors &,
                    const std::vector<uintptr_t> &>(),
           nb::keep_alive<1, 2>())
      .def("__call__", &Launch::run);
}
