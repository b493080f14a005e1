//===- Device.cpp - The modelled GPU and the settings of a run ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Device.h"

#include "Bits.h"

#include <charconv>
#include <cstdlib>

using namespace spec::sim;

const Device &Device::get(std::string_view name) {
  static constexpr Device devices[] = {
      {80, 108, 2048, 32, 164 * 1024, 8, 1},   // A100
      {86, 84, 1536, 16, 100 * 1024, 8, 1},    // A40
      {89, 142, 1536, 24, 100 * 1024, 8, 1},   // L40S
      {90, 132, 2048, 32, 228 * 1024, 16, 2},  // H100 SXM
      {100, 148, 2048, 32, 228 * 1024, 16, 2}, // B200
      {120, 170, 1536, 24, 100 * 1024, 16, 2}, // RTX 5090
  };
  std::string known;
  for (const Device &device : devices) {
    if (name == concat("sm_", device.architecture))
      return device;
    known += concat(" sm_", device.architecture);
  }
  fail(Status::InvalidValue, "unknown device '", name, "'; choose from", known);
}

unsigned Device::getAttribute(DeviceAttribute attribute) const {
  switch (attribute) {
  case DeviceAttribute::MaxThreadsPerBlock:
    return maxThreadsPerBlock;
  case DeviceAttribute::MaxBlockDimX:
    return maxBlock.x;
  case DeviceAttribute::MaxBlockDimY:
    return maxBlock.y;
  case DeviceAttribute::MaxBlockDimZ:
    return maxBlock.z;
  case DeviceAttribute::MaxGridDimX:
    return maxGrid.x;
  case DeviceAttribute::MaxGridDimY:
    return maxGrid.y;
  case DeviceAttribute::MaxGridDimZ:
    return maxGrid.z;
  case DeviceAttribute::MaxSharedMemoryPerBlock:
    return maxSharedWithoutOptIn;
  case DeviceAttribute::WarpSize:
    return warpSize;
  case DeviceAttribute::MaxRegistersPerBlock:
  case DeviceAttribute::MaxRegistersPerMultiprocessor:
    return 64 * 1024;
  case DeviceAttribute::MultiprocessorCount:
    return multiprocessors;
  case DeviceAttribute::MaxThreadsPerMultiprocessor:
    return threadsPerMultiprocessor;
  case DeviceAttribute::ComputeCapabilityMajor:
    return architecture / 10;
  case DeviceAttribute::ComputeCapabilityMinor:
    return architecture % 10;
  case DeviceAttribute::MaxSharedMemoryPerMultiprocessor:
    return sharedPerMultiprocessor;
  case DeviceAttribute::MaxSharedMemoryPerBlockOptin:
    return maxSharedWithOptIn();
  case DeviceAttribute::MaxBlocksPerMultiprocessor:
    return blocksPerMultiprocessor;
  case DeviceAttribute::ReservedSharedMemoryPerBlock:
    return reservedSharedPerBlock;
  }
  fail(Status::InvalidValue, "device attribute ", int(attribute),
       " is not modelled");
}

static std::string_view getVariable(const char *name) {
  const char *text = std::getenv(name);
  return text ? text : "";
}

static void readVariable(const char *name, uint64_t &value) {
  std::string_view text = getVariable(name);
  if (text.empty())
    return;
  const char *first = text.data(), *last = first + text.size();
  auto [end, error] = std::from_chars(first, last, value);
  if (error != std::errc() || end != last)
    fail(Status::InvalidValue, name, " must be an unsigned integer, not '",
         text, "'");
}

Settings Settings::fromEnvironment() {
  Settings settings;
  if (std::string_view name = getVariable("SPEC_SIM_DEVICE"); !name.empty())
    settings.device = &Device::get(name);
  readVariable("SPEC_SIM_SEED", settings.orderSeed);
  readVariable("SPEC_SIM_PERTURB", settings.perturbationSeed);
  readVariable("SPEC_SIM_MAX_STEPS", settings.maxStepsPerBlock);
  return settings;
}
