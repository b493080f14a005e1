//===- Library.cpp - A kernel library, and its calls ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Library.h"

#include "library.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>

using namespace spec;

/// Returns the fields of `_native.Library.entries`'s record for an argument.
static nb::tuple describe(const spec_table *table,
                          const spec_table_entry &entry,
                          const spec_table_argument &argument) {
  const auto *symbols = SPEC_RECORDS(spec_table_symbol, table, entry.symbols);
  nb::list shape;
  bool hasPackedRows = false;
  for (uint32_t i = 0; i < argument.rank; ++i) {
    auto [offset, reg] =
        SPEC_RECORDS(spec_table_value, table, argument.sizes)[i];
    bool isSymbol = reg != 0 && reg <= entry.symbols.count;
    const char *name = isSymbol ? spec_text(table, symbols[reg - 1].name)
                       : reg    ? "?"
                                : "";
    shape.append(nb::make_tuple(name, offset));
    hasPackedRows |=
        reg && (!isSymbol || symbols[reg - 1].role == SPEC_ROLE_ROWS);
  }
  return nb::make_tuple(
      spec_text(table, argument.name),
      nb::make_tuple(argument.type_code, argument.type_bits),
      nb::make_tuple(argument.packed_code, argument.packed_bits), shape,
      argument.list_length, argument.is_updated != 0, hasPackedRows);
}

/// Asking torch also makes it apply `set_num_threads` to a thread that has not
/// used it yet.
spec_threads spec::chooseThreads() {
  static const nb::handle moduleName = PyUnicode_InternFromString("torch"),
                          getterName =
                              PyUnicode_InternFromString("get_num_threads");
  nb::handle torch = PyDict_GetItem(PyImport_GetModuleDict(), moduleName.ptr());
  // Another thread may be halfway through importing it.
  nb::object getter = torch ? nb::getattr(torch, getterName, {}) : nb::object();
  if (!getter)
    return spec_openmp_threads(/*count=*/0);

  // torch knows of no quota. Its ops must follow it too, since GNU's pool ends
  // and starts threads whenever the count changes. A later choice stands.
  auto count = nb::cast<int32_t>(getter());
  static const int32_t firstCount = count;
  if (count == firstCount && count > spec_allowed_threads()) {
    count = spec_allowed_threads();
    torch.attr("set_num_threads")(count);
  }
  return spec_openmp_threads(count);
}

/// How long this thread has spent in `spec_call`.
static thread_local std::chrono::duration<double> kernelTime;

void spec::addKernelSeconds(double seconds) {
  kernelTime += std::chrono::duration<double>(seconds);
}

/// Gives `options` its threads, and calls `launch` without the GIL.
template <typename Launcher>
static void runUnlocked(const spec_library *library, spec_call_options &options,
                        Launcher launch) {
  spec_threads threads;
  if (library->device.kind == SPEC_DEVICE_CPU) {
    threads = chooseThreads();
    options.threads = &threads;
  }
  check([&] {
    nb::gil_scoped_release unlocked;
    auto start = std::chrono::steady_clock::now();
    spec_result result = launch();
    kernelTime += std::chrono::steady_clock::now() - start;
    return result;
  }());
  options.threads = nullptr;
}

Library::Library(const std::filesystem::path &path, int kind, int index) {
  check(spec_library_open(path.c_str(), toDevice(kind, index), &library));
}

nb::str Library::getSource() const {
  const char *source = spec_library_source(library);
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(source, std::strlen(source), "surrogateescape"));
}

nb::dict Library::getEntries() const {
  const spec_table *table = library->table;
  const auto *entries = SPEC_RECORDS(spec_table_entry, table, table->entries);
  nb::dict described;
  for (uint32_t e = 0; e < table->entries.count; ++e) {
    const spec_table_entry &entry = entries[e];
    const auto *arguments =
        SPEC_RECORDS(spec_table_argument, table, entry.arguments);
    nb::list inputs, outputs;
    for (uint32_t i = 0; i < entry.arguments.count;
         i += std::max<uint32_t>(1, arguments[i].list_length))
      (i < entry.num_inputs ? inputs : outputs)
          .append(describe(table, entry, arguments[i]));
    described[spec_text(table, entry.name)] = nb::make_tuple(inputs, outputs);
  }
  return described;
}

std::vector<std::vector<int64_t>>
Library::getOutputShapes(const char *entry, const Tensors &inputs,
                         size_t count) const {
  std::vector shapes(count, std::vector<int64_t>(SPEC_MAX_RANK));
  std::vector<DLTensor> outputs(count);
  for (size_t i = 0; i < count; ++i)
    outputs[i].shape = shapes[i].data();
  check(spec_describe_outputs(library, entry, inputs.views.data(),
                              inputs.views.size(), outputs.data(), count));
  for (size_t i = 0; i < count; ++i)
    shapes[i].resize(outputs[i].ndim);
  return shapes;
}

size_t Library::plan(const char *entry, Tensors &arguments,
                     const nb::tuple &outputs) const {
  for (nb::handle output : outputs)
    arguments.add(nb::none(), output);
  const std::vector<DLTensor> &views = arguments.views;
  spec_call_plan found;
  check(spec_plan_call(library, entry, views.data(), views.size(), &found));
  return found.workspace_bytes;
}

void Library::call(const char *entry, Tensors &arguments,
                   const nb::tuple &outputs, const nb::callable &allocate,
                   uintptr_t stream) const {
  size_t bytes = plan(entry, arguments, outputs);
  spec_call_options options{nullptr, bytes, reinterpret_cast<void *>(stream),
                            nullptr};
  // Calling back into Python would take a fifth of a small call's time.
  alignas(64) char small[4096];
  Tensors::Workspace workspace;
  if (library->device.kind == SPEC_DEVICE_CPU && bytes <= sizeof(small)) {
    options.workspace = small;
  } else if (bytes != 0) {
    workspace = arguments.allocateBytes(allocate, bytes);
    options.workspace = workspace.data;
  }
  run(entry, arguments.views, options);
}

void Library::run(const char *entry, const std::vector<DLTensor> &views,
                  spec_call_options options) const {
  runUnlocked(library, options, [&] {
    return spec_call(library, entry, views.data(), views.size(), &options);
  });
}

void Library::runBound(const spec_bound_call *call,
                       spec_call_options options) const {
  runUnlocked(library, options, [&] { return spec_run(call, &options); });
}

void spec::defineLibrary(nb::module_ &m) {
  nb::class_<Library>(m, "Library")
      .def(nb::init<const std::filesystem::path &, int, int>())
      .def("target", &Library::getTarget)
      .def("source", &Library::getSource)
      .def("entries", &Library::getEntries)
      .def("output_shapes", &Library::getOutputShapes)
      .def("plan", &Library::plan)
      .def("call", &Library::call);
  m.def("kernel_seconds", [] { return kernelTime.count(); });
}
