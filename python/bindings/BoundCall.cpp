//===- BoundCall.cpp - A call that reads its arguments once ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Library.h"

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
                    workspace.data, bytes, &call));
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
  Tensors::Workspace workspace;
  spec_bound_call *call = nullptr;
  bool isRunning = false;
};
} // namespace

void spec::defineBoundCall(nb::module_ &m) {
  nb::class_<BoundCall>(m, "BoundCall")
      .def(nb::init<const Library &, const char *, Tensors &, const nb::tuple &,
                    const nb::callable &>(),
           nb::keep_alive<1, 2>())
      .def("__call__", &BoundCall::run);
}
