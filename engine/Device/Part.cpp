//===- Part.cpp - The compiled parts of a step ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Device/Part.h"

#include "Support/Error.h"
#include "library.h"

using namespace spec::engine;

Part::Part(const spec_library *library) : library(library) {
  const spec_table *table = library->table;
  if (table->entries.count != 1)
    fail(SPEC_ERROR_LIBRARY, "a part of a step must have one entry point");
  const auto &own = *SPEC_RECORDS(spec_table_entry, table, table->entries);
  entry = spec_text(table, own.name);
  for (uint32_t i = 0; i < own.arguments.count; ++i)
    names.emplace_back(spec_text(
        table,
        SPEC_RECORDS(spec_table_argument, table, own.arguments)[i].name));
}

static const Tensor *findArgument(const std::string &name,
                                  const Arguments &arguments,
                                  const Constants *constants) {
  for (const auto &[own, tensor] : arguments)
    if (own == name && tensor)
      return &tensor;
  if (!constants)
    return nullptr;
  auto found = constants->tensors.find(name);
  return found == constants->tensors.end() ? nullptr : &found->second;
}

std::vector<DLTensor> Part::arrange(const Arguments &arguments,
                                    const Constants *constants,
                                    DLDevice device) const {
  std::vector<DLTensor> views;
  views.reserve(names.size());
  for (const std::string &name : names) {
    const Tensor *tensor = findArgument(name, arguments, constants);
    if (!tensor)
      fail(SPEC_ERROR_LIBRARY, "'", entry, "' takes '", name,
           "', which the model lacks");
    views.push_back(tensor->describe(device));
  }
  return views;
}

void Part::runOnHost(const Arguments &arguments) const {
  std::vector<DLTensor> views = arrange(arguments, nullptr, {kDLCPU, 0});
  spec_call_plan plan;
  check(spec_plan_call(library, entry, views.data(), views.size(), &plan));
  hostWorkspace.resize(std::max(hostWorkspace.size(),
                                plan.workspace_bytes / sizeof(uint64_t) + 1));
  spec_threads alone = spec_openmp_threads(1);
  spec_call_options options = {hostWorkspace.data(), plan.workspace_bytes,
                               /*stream=*/nullptr, &alone};
  check(spec_call(library, entry, views.data(), views.size(), &options));
}

const Part &Parts::get(const std::string &name, int32_t size) {
  std::pair key(name, size);
  auto found = loaded.find(key);
  if (found == loaded.end())
    found = loaded.emplace(key, Part(load(name, size))).first;
  return found->second;
}
