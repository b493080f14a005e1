//===- Planner.cpp - Fuzzes model configs and device profiles -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// An input is read as both. What is accepted must give a plan in valid JSON.

#include "spec/Planner/Report.h"
#include "llvm/Support/JSON.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace mlir::spec::planner;

/// Returns the path of a file in memory that holds `data`.
static std::string store(const uint8_t *data, size_t size) {
  static int file = memfd_create("input", 0);
  if (ftruncate(file, 0) != 0 ||
      pwrite(file, data, size, 0) != static_cast<ssize_t>(size))
    llvm::report_fatal_error("cannot store the input");
  return "/proc/self/fd/" + std::to_string(file);
}

static Model getSmallModel() {
  Model model;
  Weights weights;
  weights.add(cantFail(Format::get("int4")), 4096);
  model.hiddenSize = model.vocabulary = 64;
  model.head = weights;
  Layer &layer = model.layers.emplace_back();
  layer.weights = weights;
  Attention &attention = layer.attention.emplace();
  attention.heads = attention.kvHeads = 1;
  attention.keySize = attention.valueSize = 64;
  attention.cached = 128;
  layer.calls = 6;
  return model;
}

static void plan(const Model &model, const Device &device) {
  Format format = cantFail(Format::get("int4"));
  if (device.profile && !device.profile->findLinear(format))
    return;
  Deployment target{model, device, format, 1000, 0, false};
  Deployment head = target;
  head.model = model.getDraftHead(model.vocabulary);
  Question question{target, {"mtp", head}, {0.8}, {}, 2, 2, {1, 2}};
  Plan plan = makePlan(question);

  printText(llvm::nulls(), question, plan);
  std::string json;
  llvm::raw_string_ostream os(json);
  printJson(os, question, plan);
  cantFail(llvm::json::parse(json));
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::string path = store(data, size);
  auto model = expectedToOptional(Model::read(path));
  if (model)
    plan(*model, cantFail(Device::get("h100")));
  auto device = expectedToOptional(Device::get(path));
  if (device)
    plan(getSmallModel(), *device);
  // Refused files would soon crowd the others out of the corpus.
  return model || device ? 0 : -1;
}
