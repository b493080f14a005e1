//===- Step.cpp - Links parts into the program of a step ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Device/Step.h"

#include "Support/Error.h"

using namespace spec::engine;

/// Beyond so many calls or graphs, all are forgotten. Each takes up to a few
/// hundred kilobytes.
constexpr size_t kMaxKept = 1024;

Step::Step(std::shared_ptr<Device> device, Stopwatch &stopwatch)
    : device(device), stopwatch(stopwatch), inputs(device), temporaries(device),
      results(std::move(device)) {}

void Step::restart() {
  for (Arena *arena : {&inputs, &temporaries, &results})
    arena->restart();
  if (std::max(boundCalls.size(), graphs.size()) > kMaxKept) {
    graphs.clear();
    boundCalls.clear();
  }
}

Step::BoundCall Step::bind(const Part &part, const Arguments &arguments,
                           const Constants *constants) {
  std::vector<DLTensor> views =
      part.arrange(arguments, constants, device->getPlace());
  spec_call_plan plan;
  check(spec_plan_call(part.library, part.entry, views.data(), views.size(),
                       &plan));
  size_t largest = workspaces.empty() ? 0 : workspaces.back().size();
  if (workspaces.empty() || plan.workspace_bytes > largest)
    workspaces.emplace_back(device,
                            std::max(plan.workspace_bytes, 2 * largest));
  spec_bound_call *call = nullptr;
  check(spec_bind(part.library, part.entry, views.data(), views.size(),
                  workspaces.back().data(), workspaces.back().size(), &call));
  return {call, spec_unbind};
}

void Step::call(const Part &part, const Arguments &arguments,
                const Constants *constants) {
  auto add = [&](const auto &value) {
    key.append(reinterpret_cast<const char *>(&value), sizeof(value));
  };
  key.clear();
  add(reinterpret_cast<uintptr_t>(&part));
  add(constants ? constants->version : 0);
  for (const auto &argument : arguments)
    add(argument.second);
  auto found = boundCalls.find(key);
  if (found == boundCalls.end())
    found = boundCalls.emplace(key, bind(part, arguments, constants)).first;
  calls.push_back(found->second.get());
  phases.push_back(phase);
}

void Step::gather(const Part &part, const std::vector<int32_t> &ids,
                  const Tensor &table, const Tensor &rows) {
  call(part, {{"ids", put(ids)}, {"table", table}, {"y", rows}});
}

/// A capture costs more than the launches, so a list that never recurs, such as
/// most of those that read a prompt, gets none.
void Step::launchAsGraph() {
  auto runEach = [&] {
    for (const spec_bound_call *call : calls)
      check(spec_run(call, &device->options));
  };
  auto [graph, isNew] = graphs.try_emplace(calls);
  if (isNew)
    return runEach();
  if (!graph->second)
    graph->second = device->capture(runEach);
  graph->second();
}

void Step::launch() {
  if (calls.empty())
    return;
  inputs.upload();
  stopwatch.lap(Host);
  if (device->isHost()) {
    for (size_t i = 0; i < calls.size(); ++i) {
      check(spec_run(calls[i], &device->options));
      kernelSeconds += stopwatch.lap(phases[i]);
    }
  } else {
    launchAsGraph();
    kernelSeconds += stopwatch.lap(Wait);
  }
  calls.clear();
  phases.clear();
}

void Step::wait() {
  launch();
  stopwatch.lap(Host);
  inputs.upload();
  results.download();
  kernelSeconds += stopwatch.lap(Wait);
}

std::vector<int32_t> Step::fetch(const Tensor &tensor) {
  wait();
  std::vector<int32_t> values(tensor.getSpan() / sizeof(int32_t));
  device->download(values.data(), tensor.data, tensor.getSpan());
  for (int64_t i = 0; i < tensor.shape[0]; ++i)
    values[i] = values[i * tensor.strides[0]];
  values.resize(tensor.shape[0]);
  return values;
}
