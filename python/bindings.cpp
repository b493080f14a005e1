//===- bindings.cpp - The runtime, for Python -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "cuda/driver.h"
#include "exchange.h"
#include "library.h"
#include "spec/depth_table.h"
#include "spec/library_format.h"
#include "spec/runtime.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <forward_list>
#include <memory>
#include <utility>

namespace nb = nanobind;

namespace {
/// The file is missing or damaged, so compiling it again may help.
nb::handle libraryError;

/// A message may quote a path, which need not be UTF-8.
[[noreturn]] void raiseError(nb::handle type, const char *message) {
  if (nb::object text = nb::steal(PyUnicode_DecodeFSDefault(message)))
    PyErr_SetObject(type.ptr(), text.ptr());
  throw nb::python_error();
}

nb::handle getErrorType(spec_result result) {
  switch (result) {
  case SPEC_ERROR_TYPE:
    return PyExc_TypeError;
  case SPEC_ERROR_ARGUMENT:
  case SPEC_ERROR_SHAPE:
  case SPEC_ERROR_DEVICE:
  case SPEC_ERROR_DEPTH:
  case SPEC_ERROR_NO_ENTRY:
    return PyExc_ValueError;
  case SPEC_ERROR_LIBRARY:
    return libraryError;
  default:
    return PyExc_RuntimeError;
  }
}

void check(spec_result result) {
  if (result != SPEC_OK)
    raiseError(getErrorType(result), spec_last_error());
}

constexpr size_t kMaxOutputs = 8;

/// The float of this width that NumPy cannot export.
uint8_t getNarrowFloat(uint8_t bits) {
  return bits == 8 ? SPEC_TYPE_FLOAT8_E4M3 : kDLBfloat;
}

/// Views of a call's arguments, which keep their owners alive.
class Tensors {
public:
  /// `lender` is None, or a type and a function that gives the DLPack capsule
  /// of an array of that type.
  Tensors(const nb::dict &named, nb::handle lender) {
    if (!lender.is_none()) {
      lentType = lender[0];
      getCapsule = lender[1];
    }
    views.reserve(named.size() + kMaxOutputs);
    owners.reserve(named.size() + kMaxOutputs);
    for (auto [name, value] : named)
      add(name, value);
  }

  /// A float or an int becomes a 32-bit scalar. A tuple holds the bits of a
  /// bf16 or FP8 array.
  void add(nb::handle name, nb::handle value) {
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

  nb::object lend(nb::handle value) const {
    // `isinstance` would consult torch's metaclass for every other array.
    auto *type = reinterpret_cast<PyTypeObject *>(lentType.ptr());
    if (!type || !PyObject_TypeCheck(value.ptr(), type))
      return nb::borrow(value);
    return getCapsule(value);
  }

  /// `allocate` returns an int32 array of a given shape.
  nb::ndarray<> allocateBytes(const nb::callable &allocate,
                              size_t bytes) const {
    return nb::cast<nb::ndarray<>>(
        lend(allocate(nb::make_tuple((bytes + 3) / 4))));
  }

  const DLTensor &operator[](size_t index) const { return views.at(index); }

  std::vector<int64_t> getShape(size_t index) const {
    return {(*this)[index].shape, (*this)[index].shape + (*this)[index].ndim};
  }

  /// All that decides which kernel fits: each type and rank, the last
  /// `staticDims[i]` sizes of argument i, and whether those have gaps.
  nb::bytes getSignature(const nb::bytes &staticDims) const {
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

  static bool hasGappedRows(const DLTensor &view) {
    const int64_t *end = view.shape + view.ndim;
    return view.ndim != 0 && end[-1] > 1 && view.strides[view.ndim - 1] != 1 &&
           std::find<const int64_t *>(view.shape, end, 0) == end;
  }

  /// Whether a GPU could not copy argument `index`'s heads in wide pieces.
  bool hasMisalignedRows(size_t index) const {
    const DLTensor &view = (*this)[index];
    int64_t element = view.dtype.bits / 8;
    auto offsets = reinterpret_cast<uintptr_t>(view.data);
    for (int i = 0; i + 1 < view.ndim; ++i)
      if (view.shape[i] != 1)
        offsets |= view.strides[i] * element;
    return view.ndim != 0 &&
           offsets % spec_row_alignment(view.shape[view.ndim - 1] * element);
  }

  /// Each argument's address, and its type, sizes and strides as a key.
  std::vector<std::pair<uintptr_t, nb::bytes>> getLayouts() const {
    std::vector<std::pair<uintptr_t, nb::bytes>> found;
    std::vector<int64_t> words;
    for (const DLTensor &view : views) {
      words = {view.dtype.code | view.dtype.bits << 8};
      for (int i = 0; i < view.ndim; ++i)
        words.insert(words.end(),
                     {view.shape[i], view.shape[i] == 1 ? 0 : view.strides[i]});
      found.emplace_back(
          reinterpret_cast<uintptr_t>(view.data),
          nb::bytes(words.data(), words.size() * sizeof(int64_t)));
    }
    return found;
  }

  /// Lets go of the one argument at `address`, keeps its layout, and returns
  /// its index.
  size_t release(uintptr_t address) {
    auto isThere = [&](const void *data) {
      return reinterpret_cast<uintptr_t>(data) == address;
    };
    auto matches = [&](const DLTensor &view) { return isThere(view.data); };
    if (std::count_if(views.begin(), views.end(), matches) != 1)
      throw nb::key_error("the address is not that of one argument");
    auto view = std::find_if(views.begin(), views.end(), matches);
    for (int64_t **sizes : {&view->shape, &view->strides})
      *sizes = layouts.emplace_front(*sizes, *sizes + view->ndim).data();
    view->data = nullptr;
    for (nb::ndarray<nb::ro> &owner : owners)
      if (owner.is_valid() && isThere(owner.data()))
        owner = {};
    for (Borrowed &array : borrowed)
      if (isThere(array.data))
        array.owner = {};
    return view - views.begin();
  }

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
  spec::DescribeArray getDescribeArray() const {
    static nb::handle knownType;
    static spec::DescribeArray describe;
    if (!knownType.is(lentType)) {
      describe = spec::findDescribeArray(lentType);
      std::exchange(knownType, lentType.inc_ref()).dec_ref();
    }
    return describe;
  }

  /// If this fails, the capsule gives the array or a better error.
  bool tryToBorrow(nb::handle value) {
    spec::DescribeArray describe = getDescribeArray();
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
  std::forward_list<std::vector<int64_t>> layouts;
};

template <typename... Traits>
nb::object toNumPy(nb::ndarray<Traits...> array) {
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
nb::object viewInNumPy(nb::handle value) {
  nb::ndarray<nb::device::cpu> writable;
  if (nb::try_cast(value, writable, /*convert=*/false) && writable.is_valid())
    return toNumPy(writable);
  nb::ndarray<nb::device::cpu, nb::ro> fixed;
  if (nb::try_cast(value, fixed, /*convert=*/false) && fixed.is_valid())
    return toNumPy(fixed);
  return nb::none();
}

spec_device toDevice(int kind, int index) {
  return {static_cast<spec_device_kind>(kind), index};
}

/// Returns the fields of `_native.Library.entries`'s record for an argument.
nb::tuple describe(const spec_table *table, const spec_table_entry &entry,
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
  return nb::make_tuple(spec_text(table, argument.name),
                        nb::make_tuple(argument.type_code, argument.type_bits),
                        shape, argument.list_length, argument.is_updated != 0,
                        hasPackedRows);
}

/// Takes as many threads as torch's own ops would. Asking torch also makes it
/// apply `set_num_threads` to a thread that has not used it yet.
spec_threads chooseThreads() {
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
thread_local std::chrono::duration<double> kernelTime;

class Library {
public:
  Library(const std::filesystem::path &path, int kind, int index) {
    check(spec_library_open(path.c_str(), toDevice(kind, index), &library));
  }
  Library(const Library &) = delete;
  ~Library() { spec_library_close(library); }

  const char *getTarget() const { return spec_library_target(library); }
  nb::str getSource() const {
    const char *source = spec_library_source(library);
    return nb::steal<nb::str>(
        PyUnicode_DecodeUTF8(source, std::strlen(source), "surrogateescape"));
  }

  /// Returns the inputs and the outputs of each entry point, by its name.
  nb::dict getEntries() const {
    const spec_table *table = library->table;
    const auto *entries = SPEC_RECORDS(spec_table_entry, table, table->entries);
    nb::dict described;
    for (uint32_t e = 0; e < table->entries.count; ++e) {
      const spec_table_entry &entry = entries[e];
      const auto *arguments =
          SPEC_RECORDS(spec_table_argument, table, entry.arguments);
      nb::list inputs, outputs;
      for (uint32_t i = 0; i < entry.arguments.count;
           i += std::max(1U, arguments[i].list_length))
        (i < entry.num_inputs ? inputs : outputs)
            .append(describe(table, entry, arguments[i]));
      described[spec_text(table, entry.name)] = nb::make_tuple(inputs, outputs);
    }
    return described;
  }

  std::vector<std::vector<int64_t>> getOutputShapes(const char *entry,
                                                    const Tensors &inputs,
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

  /// Adds `outputs` to `arguments`, which cannot be used again. Checks them
  /// all, and returns the size of the workspace.
  size_t plan(const char *entry, Tensors &arguments,
              const nb::tuple &outputs) const {
    for (nb::handle output : outputs)
      arguments.add(nb::none(), output);
    const std::vector<DLTensor> &views = arguments.views;
    spec_call_plan found;
    check(spec_plan_call(library, entry, views.data(), views.size(), &found));
    return found.workspace_bytes;
  }

  /// `allocate` returns an int32 array of a given shape, for the workspace.
  void call(const char *entry, Tensors &arguments, const nb::tuple &outputs,
            const nb::callable &allocate, uintptr_t stream) const {
    size_t bytes = plan(entry, arguments, outputs);
    spec_call_options options{nullptr, bytes, reinterpret_cast<void *>(stream),
                              nullptr};
    // Calling back into Python would take a fifth of a small call's time.
    alignas(64) char small[4096];
    nb::ndarray<> workspace;
    if (library->device.kind == SPEC_DEVICE_CPU && bytes <= sizeof(small)) {
      options.workspace = small;
    } else if (bytes != 0) {
      workspace = arguments.allocateBytes(allocate, bytes);
      options.workspace = workspace.data();
    }
    run(entry, arguments.views, options);
  }

  void run(const char *entry, const std::vector<DLTensor> &views,
           spec_call_options options) const {
    runUnlocked(options, [&] {
      return spec_call(library, entry, views.data(), views.size(), &options);
    });
  }

  /// Gives `options` its threads, and calls `launch` without the GIL.
  template <typename Launcher>
  void runUnlocked(spec_call_options &options, Launcher launch) const {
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

  const spec_library *get() const { return library; }

private:
  spec_library *library = nullptr;
};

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
    spec_call_options options{nullptr, 0, reinterpret_cast<void *>(stream),
                              nullptr};
    library.runUnlocked(options, [&] { return spec_run(call, &options); });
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

nb::dict getSimulatorCounts() {
  const spec_driver *simulator = spec_get_driver(/*simulated=*/true);
  if (simulator->failure[0])
    raiseError(PyExc_RuntimeError, simulator->failure);
  spec_sim_counters counters;
  simulator->sim_get_counters(&counters);
  nb::dict counts;
  counts["launches"] = counters.launches;
  counts["blocks"] = counters.blocks;
  counts["bytes_read"] = counters.global.bytes_read;
  counts["bytes_written"] = counters.global.bytes_written;
  counts["sectors_read"] = counters.global.sectors_read;
  counts["sectors_written"] = counters.global.sectors_written;
  counts["bank_conflicts"] = counters.bank_conflicts;
  counts["barriers"] = counters.barriers;
  counts["mma"] = counters.mma;
  return counts;
}
} // namespace

NB_MODULE(_native, m) {
  // A model that lives until exit keeps its launches, which is no leak.
  nb::set_leak_warnings(false);

  libraryError = PyErr_NewException("spec_kernels._native.LibraryError",
                                    PyExc_RuntimeError, nullptr);
  m.attr("LibraryError") = libraryError;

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

  nb::class_<Library>(m, "Library")
      .def(nb::init<const std::filesystem::path &, int, int>())
      .def("target", &Library::getTarget)
      .def("source", &Library::getSource)
      .def("entries", &Library::getEntries)
      .def("output_shapes", &Library::getOutputShapes)
      .def("plan", &Library::plan)
      .def("call", &Library::call);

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

  m.def("kernel_seconds", [] { return kernelTime.count(); });
  m.def("device_target", [](int kind, int index) {
    char name[32];
    check(spec_device_target(toDevice(kind, index), name, sizeof(name)));
    return std::string(name);
  });
  m.def("depth_for_batch",
        [](const std::vector<std::array<int64_t, 3>> &entries, int64_t batch) {
          std::vector<spec_depth_range> ranges;
          ranges.reserve(entries.size());
          for (auto [first, last, depth] : entries)
            ranges.push_back({first, last, depth});
          int64_t depth = 0;
          check(spec_depth_for_batch(ranges.data(), ranges.size(), batch,
                                     &depth));
          return depth;
        });
  m.def("view_in_numpy", viewInNumPy);
  m.def("simulator_counts", getSimulatorCounts);
}
