//===- DeviceRun.cpp - Runs an entry point through the runtime ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "DeviceRun.h"

#include "cuda/driver.h"
#include "mlir/IR/TypeUtilities.h"
#include "spec/Target/Compiler.h"
#include "spec/library_format.h"
#include "llvm/Support/Format.h"

#include <chrono>
#include <cstring>

using namespace mlir;
using namespace mlir::spec;
using llvm::Error;
using llvm::Expected;
using reference::Array;

Error spec::toError(spec_result result) {
  return result == SPEC_OK
             ? Error::success()
             : llvm::createStringError(StringRef(spec_last_error()));
}

Expected<Library> spec::openLibrary(StringRef path, spec_device device) {
  spec_library *library = nullptr;
  if (Error error =
          toError(spec_library_open(path.str().c_str(), device, &library)))
    return error;
  return Library(library);
}

static std::vector<char> encode(const Array &array, Type element) {
  size_t width = element.getIntOrFloatBitWidth() / 8;
  std::vector<char> bytes;
  auto append = [&](uint64_t bits) {
    llvm::append_range(bytes, ArrayRef(reinterpret_cast<char *>(&bits), width));
  };
  for (double value : array.reals)
    append(reference::encodeReal(value, element));
  for (int64_t value : array.integers)
    append(value);
  return bytes;
}

static Array decode(ArrayRef<char> bytes, ArrayRef<int64_t> shape,
                    Type element) {
  Array array{SmallVector<int64_t>(shape), {}, {}};
  unsigned width = element.getIntOrFloatBitWidth() / 8;
  for (; !bytes.empty(); bytes = bytes.drop_front(width)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), width);
    if (isa<FloatType>(element))
      array.reals.push_back(reference::decodeReal(word, element));
    else
      array.integers.push_back(llvm::SignExtend64(word, 8 * width));
  }
  return array;
}

namespace {
/// A call's buffers, with a copy on the GPU if it runs there. Driver errors are
/// sticky, as the driver's own are: `takeError` reports the first.
class Memory {
public:
  struct Buffer {
    MutableArrayRef<char> host;
    CUdeviceptr gpu = 0;
  };

  explicit Memory(spec_device device) {
    if (device.kind != SPEC_DEVICE_CUDA)
      return;
    driver = spec_get_driver(/*simulated=*/false);
    CUcontext context = nullptr;
    check(driver->cuDeviceGet(&gpu, device.index));
    check(driver->cuDevicePrimaryCtxRetain(&context, gpu));
    check(driver->cuCtxPushCurrent_v2(context));
  }
  Memory(const Memory &) = delete;

  ~Memory() {
    if (!driver)
      return;
    for (const Buffer &buffer : buffers)
      if (buffer.gpu)
        driver->cuMemFree_v2(buffer.gpu);
    CUcontext context = nullptr;
    driver->cuCtxPopCurrent_v2(&context);
    driver->cuDevicePrimaryCtxRelease_v2(gpu);
  }

  /// Returns the address that kernels use for `bytes`.
  void *add(ArrayRef<char> bytes, bool staysOnHost = false) {
    // The simulator's sector counts depend on having cuMemAlloc's alignment.
    auto *copy = static_cast<char *>(arena.Allocate(bytes.size(), 256));
    llvm::copy(bytes, copy);
    Buffer &buffer = buffers.emplace_back(Buffer{{copy, bytes.size()}});
    if (!driver || staysOnHost || buffer.host.empty())
      return buffer.host.data();
    check(driver->cuMemAlloc_v2(&buffer.gpu, buffer.host.size()));
    check(driver->cuMemcpyHtoD_v2(buffer.gpu, buffer.host.data(),
                                  buffer.host.size()));
    return reinterpret_cast<void *>(buffer.gpu);
  }

  ArrayRef<char> fetch(size_t index) {
    Buffer &buffer = buffers[index];
    if (buffer.gpu)
      check(driver->cuMemcpyDtoH_v2(buffer.host.data(), buffer.gpu,
                                    buffer.host.size()));
    return buffer.host;
  }

  void synchronize() {
    if (driver)
      check(driver->cuCtxSynchronize());
  }

  Error takeError() {
    return failure.empty() ? Error::success()
                           : llvm::createStringError("CUDA failed: " + failure);
  }

private:
  void check(CUresult result) {
    if (result != SPEC_CUDA_SUCCESS && failure.empty())
      failure = spec_describe_driver_error(driver, result);
  }

  const spec_driver *driver = nullptr;
  CUdevice gpu = 0;
  llvm::BumpPtrAllocator arena;
  std::vector<Buffer> buffers;
  std::string failure;
};
} // namespace

/// Prints the median time of a call, from batches of about a millisecond.
static Error printTime(raw_ostream &os,
                       function_ref<Error(int)> callRepeatedly) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kSamples = 101;
  std::vector<double> samples;
  int calls = 1;
  for (auto stop = Clock::now() + std::chrono::seconds(2);
       samples.empty() || (samples.size() < kSamples && Clock::now() < stop);) {
    auto start = Clock::now();
    if (Error error = callRepeatedly(calls))
      return error;
    std::chrono::duration<double, std::micro> elapsed = Clock::now() - start;
    if (samples.empty() && elapsed.count() < 1000)
      calls *= 2;
    else
      samples.push_back(elapsed.count() / calls);
  }
  llvm::sort(samples);
  os << llvm::format("time: %.2f us (median of %zu; least %.2f us)\n",
                     samples[samples.size() / 2], samples.size(),
                     samples.front());
  return Error::success();
}

static void printCounts(raw_ostream &os, const EntryPoint &entry) {
  const spec_driver *simulator = spec_get_driver(/*simulated=*/true);
  spec_sim_counters counts;
  simulator->sim_get_counters(&counts);
  os << "blocks: " << counts.blocks
     << "\nbytes read: " << counts.global.bytes_read
     << "\nbytes written: " << counts.global.bytes_written
     << "\nsectors read: " << counts.global.sectors_read
     << "\nbank conflicts: " << counts.bank_conflicts << "\n";
  for (const EntryPoint::Argument &input : entry.inputs) {
    spec_sim_traffic traffic;
    simulator->sim_get_tensor_traffic(input.name.c_str(), &traffic);
    if (!input.isScalar() && !input.listLength)
      os << "bytes read from " << input.name << ": " << traffic.bytes_read
         << "\n";
  }
}

Expected<std::vector<Array>> spec::runOnDevice(const Library &library,
                                               spec_device device,
                                               const EntryPoint &entry,
                                               const reference::Inputs &inputs,
                                               raw_ostream *benchmark) {
  std::string name = entry.getName().str();
  Memory memory(device);
  SmallVector<DLTensor> tensors;
  auto addTensor = [&](ArrayRef<char> bytes, ArrayRef<int64_t> shape,
                       Type type) {
    bool onGPU = device.kind == SPEC_DEVICE_CUDA && !shape.empty();
    tensors.push_back({memory.add(bytes, !onGPU),
                       {onGPU ? kDLCUDA : kDLCPU, device.index},
                       static_cast<int>(shape.size()),
                       getDataType(getElementTypeOrSelf(type)),
                       const_cast<int64_t *>(shape.data()),
                       /*strides=*/nullptr,
                       /*byte_offset=*/0});
  };
  // The first tensor of each input, and then that of the outputs.
  SmallVector<size_t> firsts{0};
  for (auto [array, input] : llvm::zip_equal(inputs.arrays, entry.inputs)) {
    std::vector<char> bytes = encode(array, getElementTypeOrSelf(input.type));
    size_t count = std::max<int64_t>(1, input.listLength);
    size_t size = bytes.size() / count;
    for (size_t index : llvm::seq(count))
      addTensor(ArrayRef(bytes).slice(index * size, size),
                ArrayRef(array.shape).drop_front(input.listLength != 0),
                input.type);
    firsts.push_back(tensors.size());
  }

  // The tensors point to these shapes, until the last call.
  std::vector<std::array<int64_t, SPEC_MAX_RANK>> shapes(entry.outputs.size());
  std::vector<DLTensor> blanks(shapes.size());
  for (auto [blank, shape] : llvm::zip_equal(blanks, shapes))
    blank.shape = shape.data();
  if (Error error = toError(
          spec_describe_outputs(library.get(), name.c_str(), tensors.data(),
                                tensors.size(), blanks.data(), blanks.size())))
    return error;
  for (auto [blank, output] : llvm::zip_equal(blanks, entry.outputs)) {
    ArrayRef<int64_t> shape(blank.shape, blank.ndim);
    addTensor(std::vector<char>(llvm::product_of(shape) * blank.dtype.bits / 8),
              shape, output.type);
  }
  if (Error error = memory.takeError())
    return error;

  spec_call_plan plan;
  if (Error error = toError(spec_plan_call(
          library.get(), name.c_str(), tensors.data(), tensors.size(), &plan)))
    return error;
  spec_call_options options{};
  // These bytes are NaNs, which show up a read of what nothing has written.
  options.workspace =
      memory.add(std::vector<char>(plan.workspace_bytes, '\xff'));
  options.workspace_bytes = plan.workspace_bytes;
  auto callRepeatedly = [&](int times) {
    spec_result result = SPEC_OK;
    for (int i = 0; i < times && result == SPEC_OK; ++i)
      result = spec_call(library.get(), name.c_str(), tensors.data(),
                         tensors.size(), &options);
    memory.synchronize();
    return llvm::joinErrors(toError(result), memory.takeError());
  };
  if (Error error = callRepeatedly(1))
    return error;

  // Timing repeats the call, which may update its arguments again.
  std::vector<Array> outputs;
  for (auto [index, blank, output] : llvm::enumerate(blanks, entry.outputs))
    outputs.push_back(decode(memory.fetch(firsts.back() + index),
                             ArrayRef(blank.shape, blank.ndim),
                             getElementTypeOrSelf(output.type)));
  for (auto [index, input] : llvm::enumerate(entry.inputs)) {
    if (!input.isUpdated())
      continue;
    std::vector<char> bytes;
    for (size_t tensor : llvm::seq(firsts[index], firsts[index + 1]))
      llvm::append_range(bytes, memory.fetch(tensor));
    outputs.push_back(decode(bytes, inputs.arrays[index].shape,
                             getElementTypeOrSelf(input.type)));
  }
  if (Error error = memory.takeError())
    return error;

  if (benchmark) {
    *benchmark << "target: " << spec_library_target(library.get())
               << "\ndepth: " << plan.depth << "\nlaunches: " << plan.launches
               << "\nworkspace bytes: " << plan.workspace_bytes << "\n";
    if (device.kind == SPEC_DEVICE_SIM)
      printCounts(*benchmark, entry);
    else if (Error error = printTime(*benchmark, callRepeatedly))
      return error;
  }
  return outputs;
}
