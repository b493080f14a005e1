//===- Context.cpp - The device and its primary context -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/Driver.h"
#include "Driver/State.h"

using namespace spec::sim;

static void requireDevice(int device) {
  if (device != 0)
    fail(Status::InvalidDevice, "there is no device ", device);
}

static void requireContext(const ProcessState &process,
                           const Context *context) {
  if (context != &process.context || !context->references)
    fail(Status::InvalidContext, "the context is unknown or released");
}

Status spec::sim::cuInit(unsigned flags) {
  return enter([&](ProcessState &process) {
    if (flags)
      fail(Status::InvalidValue, "the flags of cuInit must be 0");
    process.isInitialized = true;
  });
}

Status spec::sim::cuDeviceGet(int *device, int ordinal) {
  return enterInitialized([&](ProcessState &) {
    requireDevice(ordinal);
    require(device) = ordinal;
  });
}

Status spec::sim::cuDeviceGetCount(int *count) {
  return enterInitialized([&](ProcessState &) { require(count) = 1; });
}

Status spec::sim::cuDeviceGetAttribute(int *value, DeviceAttribute attribute,
                                       int device) {
  return enterInitialized([&](ProcessState &process) {
    requireDevice(device);
    require(value) = process.settings.device->getAttribute(attribute);
  });
}

Status spec::sim::cuDevicePrimaryCtxRetain(Context **context, int device) {
  return enterInitialized([&](ProcessState &process) {
    requireDevice(device);
    require(context) = &process.context;
    ++process.context.references;
  });
}

Status spec::sim::cuDevicePrimaryCtxRelease_v2(int device) {
  return enterInitialized([&](ProcessState &process) {
    requireDevice(device);
    requireContext(process, &process.context);
    if (--process.context.references == 0) {
      process.context = {};
      process.registerStorage = std::vector<Lanes>();
    }
  });
}

Status spec::sim::cuCtxGetCurrent(Context **context) {
  return enterInitialized([&](ProcessState &process) {
    require(context) =
        ThreadState::get().contextDepth ? &process.context : nullptr;
  });
}

Status spec::sim::cuCtxSetCurrent(Context *context) {
  return enterInitialized([&](ProcessState &process) {
    if (context)
      requireContext(process, context);
    // It replaces the top of the stack, or with null pops it.
    unsigned &depth = ThreadState::get().contextDepth;
    depth = std::max(depth, 1u) - !context;
  });
}

Status spec::sim::cuCtxGetDevice(int *device) {
  return enterContext([&](ProcessState &) { require(device) = 0; });
}

Status spec::sim::cuCtxPushCurrent_v2(Context *context) {
  return enterInitialized([&](ProcessState &process) {
    requireContext(process, context);
    ++ThreadState::get().contextDepth;
  });
}

Status spec::sim::cuCtxPopCurrent_v2(Context **context) {
  return enterInitialized([&](ProcessState &process) {
    unsigned &depth = ThreadState::get().contextDepth;
    if (!depth)
      fail(Status::InvalidContext, "the thread has no current context");
    --depth;
    if (context)
      *context = &process.context;
  });
}
