//===- Extensions.cpp - The functions of spec/simulator.h -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/simulator.h"

#include "Driver/State.h"

#include <algorithm>

using namespace spec::sim;

int spec_sim_declare_tensor(const spec_sim_tensor *tensor) {
  return int(enter([&](ProcessState &) {
    ThreadState &thread = ThreadState::get();
    Region region = Region::fromTensor(require(tensor));
    if (tensor->flags & SPEC_SIM_POISONED)
      region.defined = thread.definedBytes;
    auto isWritable = [](const Region &other) { return other.isWritable; };
    std::vector<Region> &tensors = thread.tensors;
    auto place =
        region.isWritable
            ? std::partition_point(tensors.begin(), tensors.end(), isWritable)
            : tensors.end();
    tensors.insert(place, std::move(region));
  }));
}

void spec_sim_clear_tensors() {
  ThreadState &thread = ThreadState::get();
  thread.tensors.clear();
  *thread.definedBytes = {};
}

const char *spec_sim_last_error() {
  return ThreadState::get().lastError.c_str();
}

void spec_sim_get_counters(spec_sim_counters *counters) {
  enter([&](ProcessState &process) { require(counters) = process.counters; });
}

void spec_sim_get_tensor_traffic(const char *name, spec_sim_traffic *traffic) {
  enter([&](ProcessState &process) {
    auto found = process.trafficByName.find(&require(name));
    require(traffic) = found == process.trafficByName.end() ? spec_sim_traffic()
                                                            : found->second;
  });
}

void spec_sim_reset_counters() {
  enter([](ProcessState &process) {
    process.counters = {};
    process.trafficByName.clear();
  });
}

void spec_sim_set_seed(uint64_t seed) {
  enter([&](ProcessState &process) { process.settings.orderSeed = seed; });
}

void spec_sim_set_perturbation(uint64_t seed) {
  enter(
      [&](ProcessState &process) { process.settings.perturbationSeed = seed; });
}

int spec_sim_set_device(const char *name) {
  return int(enter([&](ProcessState &process) {
    process.settings.device = &Device::get(&require(name));
  }));
}

void spec_sim_set_max_steps(uint64_t steps) {
  enter([&](ProcessState &process) {
    process.settings.maxStepsPerBlock = steps;
  });
}
