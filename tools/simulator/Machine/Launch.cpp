//===- Launch.cpp - One launch of a kernel --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Machine/Launch.h"

#include "Error.h"
#include "Machine/Block.h"

#include <cfenv>
#include <numeric>

using namespace spec::sim;

namespace {

/// Shields kernels from the caller's rounding and flushing modes, and the
/// caller from their exception flags.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment &) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

private:
  std::fenv_t saved;
};

} // namespace

Permutation::Permutation(uint64_t size, uint64_t seed) : size(size) {
  if (!seed)
    return;
  start = scramble(seed) % size;
  stride = scramble(~seed) % size;
  while (std::gcd(stride, size) != 1)
    ++stride;
}

static std::string toString(Dim3 point) {
  return concat("(", point.x, ", ", point.y, ", ", point.z, ")");
}

std::string Launch::describeThread(uint64_t blockIndex, unsigned thread) const {
  return concat("block ", toString(grid.pointAt(blockIndex)), ", thread ",
                toString(block.pointAt(thread)));
}

void Launch::validate() const {
  auto refuse = [&](const auto &...parts) {
    fail(Status::InvalidValue, "kernel '", kernel.name, "': ", parts...);
  };
  if (!grid.fitsIn(Device::maxGrid) || !grid.volume())
    refuse("the grid ", toString(grid), " is empty or exceeds ",
           toString(Device::maxGrid));
  if (!block.fitsIn(Device::maxBlock) || !block.volume() ||
      block.volume() > Device::maxThreadsPerBlock)
    refuse("the block ", toString(block), " is empty, or exceeds ",
           toString(Device::maxBlock), " or ", Device::maxThreadsPerBlock,
           " threads");
  if (const auto &limit = kernel.maxThreads;
      limit && block.volume() > limit->volume())
    refuse("the block ", toString(block), " exceeds .maxntid ",
           toString(*limit));
  if (const auto &required = kernel.requiredThreads;
      required && !(block.fitsIn(*required) && required->fitsIn(block)))
    refuse("the block ", toString(block), " differs from .reqntid ",
           toString(*required));

  unsigned sharedLimit = kernel.maxDynamicSharedBytes.value_or(
      Device::maxSharedWithoutOptIn - kernel.shared.size);
  if (dynamicSharedBytes > sharedLimit)
    refuse(dynamicSharedBytes,
           " bytes of dynamic shared memory exceed the limit of ", sharedLimit,
           "; opt in to more with cuFuncSetAttribute");

  for (size_t index = 0; index < kernel.parameters.variables.size(); ++index)
    if (!arguments || !arguments[index])
      refuse("parameter ", index, " has no value");
}

spec_sim_counters Launch::run(std::vector<Lanes> &registerStorage) const {
  DefaultFloatEnvironment environment;
  Block state(*this, registerStorage);
  Permutation order(grid.volume(), settings.orderSeed);
  for (uint64_t position = 0; position < grid.volume(); ++position)
    state.run(order[position]);
  state.counters.launches = 1;
  return state.counters;
}
