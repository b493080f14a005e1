//===- Resources.cpp - Streams, memory, modules and launches --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/Driver.h"
#include "Driver/State.h"
#include "Machine/Counters.h"

using namespace spec::sim;

//===----------------------------------------------------------------------===//
// Streams, which are always idle because launches are synchronous
//===----------------------------------------------------------------------===//

static void requireStream(const Context &context, Stream *stream) {
  if (!isDefaultStream(stream))
    requireOwned(context.streams, stream, "stream");
}

/// A graph holds only launches. Anything that would wait for them, or allocate,
/// breaks every capture.
static void requireNoCapture(Context &context, const char *action) {
  bool isCapturing = false;
  for (const auto &[handle, stream] : context.streams)
    if (stream->capture)
      isCapturing = stream->isCaptureBroken = true;
  if (isCapturing)
    fail(Status::StreamCaptureUnsupported, "cannot ", action,
         " while a stream is being captured");
}

Status spec::sim::cuCtxSynchronize() {
  return enterContext(
      [](ProcessState &process) { requireNoCapture(process.context, "wait"); });
}

Status spec::sim::cuStreamCreate(Stream **stream, unsigned flags) {
  return enterContext([&](ProcessState &process) {
    Stream *&handle = require(stream);
    if (flags > 1)
      fail(Status::InvalidValue, "unknown stream flags ", flags);
    handle = adopt(process.context.streams, std::make_unique<Stream>());
  });
}

Status spec::sim::cuStreamDestroy_v2(Stream *stream) {
  return enterInitialized([&](ProcessState &process) {
    Owned<Stream> &streams = process.context.streams;
    streams.erase(&requireOwned(streams, stream, "stream"));
  });
}

Status spec::sim::cuStreamSynchronize(Stream *stream) {
  return enterContext([&](ProcessState &process) {
    requireStream(process.context, stream);
    requireNoCapture(process.context, "wait");
  });
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

static const Region &requireAllocated(const Context &context,
                                      DevicePointer pointer, size_t size) {
  const Region *region = findRegion(context.regions, pointer);
  if (!region || size > region->end - pointer)
    fail(Status::InvalidValue, "no allocation holds the ", size, " bytes at ",
         toHex(pointer));
  return *region;
}

Status spec::sim::cuMemAlloc_v2(DevicePointer *pointer, size_t size) {
  return enterContext([&](ProcessState &process) {
    requireNoCapture(process.context, "allocate");
    DevicePointer &address = require(pointer);
    if (!size)
      fail(Status::InvalidValue, "cannot allocate 0 bytes");
    std::unique_ptr<Allocation> allocation = Allocation::create(size);
    address = allocation->region.begin;
    process.context.regions[address] = &allocation->region;
    process.context.allocations[address] = std::move(allocation);
  });
}

Status spec::sim::cuMemFree_v2(DevicePointer pointer) {
  return enterContext([&](ProcessState &process) {
    requireNoCapture(process.context, "free");
    if (pointer && !process.context.allocations.erase(pointer))
      fail(Status::InvalidValue, "no allocation starts at ", toHex(pointer));
    process.context.regions.erase(pointer);
  });
}

Status spec::sim::cuMemcpyHtoD_v2(DevicePointer to, const void *from,
                                  size_t size) {
  return enterContext([&](ProcessState &process) {
    requireNoCapture(process.context, "copy");
    if (!size)
      return;
    const Region &region = requireAllocated(process.context, to, size);
    std::memcpy(reinterpret_cast<void *>(to),
                &require(static_cast<const char *>(from)), size);
    if (region.defined)
      region.defined->insert(to, size);
  });
}

Status spec::sim::cuMemcpyDtoH_v2(void *to, DevicePointer from, size_t size) {
  return enterContext([&](ProcessState &process) {
    requireNoCapture(process.context, "copy");
    if (!size)
      return;
    requireAllocated(process.context, from, size);
    std::memcpy(&require(static_cast<char *>(to)),
                reinterpret_cast<const void *>(from), size);
  });
}

/// An idle stream has nothing for a copy to wait for.
static Status checkStream(Stream *stream) {
  return enterContext(
      [&](ProcessState &process) { requireStream(process.context, stream); });
}

Status spec::sim::cuMemcpyHtoDAsync_v2(DevicePointer to, const void *from,
                                       size_t size, Stream *stream) {
  Status status = checkStream(stream);
  return status == Status::Success ? cuMemcpyHtoD_v2(to, from, size) : status;
}

Status spec::sim::cuMemcpyDtoHAsync_v2(void *to, DevicePointer from,
                                       size_t size, Stream *stream) {
  Status status = checkStream(stream);
  return status == Status::Success ? cuMemcpyDtoH_v2(to, from, size) : status;
}

Status spec::sim::cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from,
                                       size_t size, Stream *stream) {
  return enterContext([&](ProcessState &process) {
    requireStream(process.context, stream);
    requireNoCapture(process.context, "copy");
    if (!size)
      return;
    const Region &source = requireAllocated(process.context, from, size);
    const Region &target = requireAllocated(process.context, to, size);
    std::memcpy(reinterpret_cast<void *>(to),
                reinterpret_cast<const void *>(from), size);
    for (size_t i = 0; target.defined && i < size; ++i)
      if (!source.defined || source.defined->contains(from + i))
        target.defined->insert(to + i, 1);
  });
}

//===----------------------------------------------------------------------===//
// Modules and launches
//===----------------------------------------------------------------------===//

static void requireKernel(const ProcessState &process, const Kernel *handle) {
  unsigned architecture = process.settings.device->architecture;
  for (const auto &[module, owner] : process.context.modules) {
    for (const Kernel &kernel : module->kernels) {
      if (&kernel != handle)
        continue;
      if (module->architecture > architecture)
        fail(Status::NoBinaryForGpu, "kernel '", kernel.name, "' is for sm_",
             module->architecture, ", but the device is now sm_", architecture);
      return;
    }
  }
  fail(Status::InvalidHandle, "the function is unknown or unloaded");
}

Status spec::sim::cuModuleLoadData(Module **module, const void *image) {
  return enterContext([&](ProcessState &process) {
    Module *&handle = require(module);
    std::string_view text = &require(static_cast<const char *>(image));
    constexpr std::string_view elfMagic = "\177ELF",
                               fatbinMagic = "\x50\xed\x55\xba";
    if (text.substr(0, 4) == elfMagic || text.substr(0, 4) == fatbinMagic)
      fail(Status::NoBinaryForGpu, "the simulator runs PTX, not machine code");
    handle = adopt(process.context.modules,
                   Module::load(text, *process.settings.device));
    for (const std::unique_ptr<Allocation> &variable : handle->variables)
      process.context.regions[variable->region.begin] = &variable->region;
  });
}

Status spec::sim::cuModuleUnload(Module *module) {
  return enterContext([&](ProcessState &process) {
    Context &context = process.context;
    for (const auto &variable :
         requireOwned(context.modules, module, "module").variables)
      context.regions.erase(variable->region.begin);
    context.modules.erase(module);
  });
}

Status spec::sim::cuModuleGetFunction(Kernel **kernel, Module *module,
                                      const char *name) {
  return enterContext([&](ProcessState &process) {
    for (Kernel &candidate :
         requireOwned(process.context.modules, module, "module").kernels) {
      if (candidate.name == &require(name)) {
        require(kernel) = &candidate;
        return;
      }
    }
    fail(Status::NotFound, "the module has no kernel '", &require(name), "'");
  });
}

Status spec::sim::cuFuncSetAttribute(Kernel *kernel,
                                     FunctionAttribute attribute, int value) {
  return enterContext([&](ProcessState &process) {
    requireKernel(process, kernel);
    if (attribute == FunctionAttribute::MaxDynamicSharedSizeBytes) {
      int limit =
          process.settings.device->maxSharedWithOptIn() - kernel->shared.size;
      if (value < 0 || value > limit)
        fail(Status::InvalidValue, "kernel '", kernel->name, "' can have ",
             limit, " bytes of dynamic shared memory, not ", value);
      kernel->maxDynamicSharedBytes = value;
    } else if (attribute != FunctionAttribute::PreferredSharedMemoryCarveout) {
      fail(Status::InvalidValue, "function attribute ", int(attribute),
           " cannot be set");
    } else if (value < -1 || value > 100) {
      fail(Status::InvalidValue, "a carve-out is a percentage, or -1");
    }
  });
}

/// Returns the graph that takes the work of `stream`, or null if that runs now.
static Graph *findCapture(Context &context, Stream *stream) {
  if (isDefaultStream(stream)) {
    requireNoCapture(context, "use a default stream");
    return nullptr;
  }
  return stream->capture ? &*stream->capture : nullptr;
}

void spec::sim::submit(ProcessState &process, Stream *stream, Fill call) {
  requireStream(process.context, stream);
  GlobalMemory global(ThreadState::get().tensors, process.context.regions);
  GlobalMemory::Span span =
      global.find(call.address, sizeof(uint32_t), /*writes=*/true);
  if (!span.region || call.address % sizeof(uint32_t) != 0 ||
      call.count > (span.end - call.address) / sizeof(uint32_t))
    fail(Status::InvalidValue, "cannot set ", call.count, " words at ",
         global.describe(call.address));
  if (Graph *graph = findCapture(process.context, stream)) {
    graph->calls.emplace_back(call);
    return;
  }
  std::fill_n(reinterpret_cast<uint32_t *>(call.address), call.count,
              call.value);
  if (span.region->defined)
    span.region->defined->insert(call.address, call.count * sizeof(uint32_t));
  // On a GPU it is a kernel too.
  ++process.counters.launches;
}

Status spec::sim::cuMemsetD32Async(DevicePointer to, unsigned value,
                                   size_t count, Stream *stream) {
  return enterContext([&](ProcessState &process) {
    submit(process, stream, Fill{to, count, value});
  });
}

void spec::sim::submit(ProcessState &process, Stream *stream, KernelCall call) {
  requireKernel(process, call.kernel);
  requireStream(process.context, stream);
  std::vector<void *> arguments;
  arguments.reserve(call.parameters.size());
  for (std::vector<uint8_t> &parameter : call.parameters)
    arguments.push_back(parameter.empty() ? nullptr : parameter.data());
  GlobalMemory global(ThreadState::get().tensors, process.context.regions);
  Launch launch = {*call.kernel,    process.settings, global,
                   call.grid,       call.block,       call.dynamicSharedBytes,
                   arguments.data()};
  launch.validate();

  if (Graph *graph = findCapture(process.context, stream)) {
    graph->calls.emplace_back(std::move(call));
    return;
  }
  process.counters += launch.run(process.registerStorage);
  for (const auto &[region, traffic] : global.traffic)
    process.trafficByName[region->name] += traffic;
}

Status spec::sim::cuLaunchKernel(Kernel *kernel, unsigned gridX, unsigned gridY,
                                 unsigned gridZ, unsigned blockX,
                                 unsigned blockY, unsigned blockZ,
                                 unsigned sharedBytes, Stream *stream,
                                 void **arguments, void **extra) {
  return enterContext([&](ProcessState &process) {
    requireKernel(process, kernel);
    if (extra)
      fail(Status::NotSupported,
           "pass the parameters in kernelParams, not in extra");

    KernelCall call = {kernel,
                       {gridX, gridY, gridZ},
                       {blockX, blockY, blockZ},
                       sharedBytes,
                       {}};
    for (const Layout::Variable &parameter : kernel->parameters.variables) {
      const auto *value =
          arguments ? static_cast<uint8_t *>(*arguments++) : nullptr;
      call.parameters.emplace_back(value,
                                   value ? value + parameter.size : value);
    }
    submit(process, stream, std::move(call));
  });
}
