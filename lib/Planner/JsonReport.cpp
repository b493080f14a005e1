//===- JsonReport.cpp - Prints a plan for programs ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Planner/Report.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace mlir::spec;
using namespace mlir::spec::planner;

/// Fields may be added within a version.
static constexpr int64_t kPlanVersion = 1;

/// A path need not be UTF-8, and JSON must be.
static std::string toUTF8(const std::string &text) {
  return json::isUTF8(text) ? text : json::fixUTF8(text);
}

static void writeStep(json::OStream &out, const Question &question,
                      const Step &step) {
  out.attribute("depth", step.tree.getDepth());
  out.attribute("speedup", step.speedup);
  out.attribute("operations", step.operations);
  out.attribute("tokens_per_step", step.tree.tokens);
  out.attribute("wasted_tokens", step.getWastedTokens());
  if (!question.target)
    return;
  out.attribute("step_seconds", step.cost.seconds);
  out.attribute("seconds_per_token", step.getSecondsPerToken());
  out.attribute("tokens_per_second", step.getTokensPerSecond());
  out.attribute("flops_per_token", step.getFlopsPerToken());
  out.attribute("step_bytes", step.cost.bytes);
  out.attribute("bandwidth_utilisation",
                step.getBandwidthShare(question.target->device));
  out.attribute("memory_bytes", step.memoryBytes);
  out.attribute("fits", step.fits);
}

static void writeBatch(json::OStream &out, const Question &question,
                       const BatchPlan &plan) {
  out.attribute("batch", plan.chain.batch);
  writeStep(out, question, plan.chain);
  out.attributeObject("tree", [&] {
    out.attribute("attribute", plan.tree.tree.toAttribute());
    out.attribute("parents", plan.tree.tree.parents);
    writeStep(out, question, plan.tree);
  });
  out.attributeArray("depths", [&] {
    for (const Step &step : plan.chains)
      out.object([&] { writeStep(out, question, step); });
  });
}

static void writeModel(json::OStream &out, const Deployment &served) {
  Weights weights = served.model.getWeights();
  out.attribute("model_type", served.model.type);
  out.attribute("weights", weights.getCount());
  out.attribute("active_weights", served.model.getActiveWeights());
  out.attribute("weight_type", weights.getMainFormat().name);
  out.attributeArray("weight_types", [&] {
    for (const Weights::Part &part : weights.parts)
      out.value(json::Object{{"type", part.format.name},
                             {"bits", 8 * part.format.bytes},
                             {"weights", part.count}});
  });
  out.attribute("weight_bytes", served.getWeightBytes());
  out.attribute("kv_type", served.kv.name);
  out.attribute("sequence_bytes", served.getSequenceBytes(1));
}

static void writeDeployment(json::OStream &out, const Deployment &target,
                            const Plan &plan) {
  out.attributeObject("model", [&] { writeModel(out, target); });
  out.attribute("context", target.context);
  out.attributeObject("device", [&] {
    out.attribute("name", toUTF8(target.device.name));
    out.attribute("source", toUTF8(target.device.source));
    out.attribute("measured", target.device.profile.has_value());
    out.attribute("bytes_per_second", target.device.bandwidth);
    out.attribute("flops_per_second",
                  target.device.getFlops(target.getMainFormat()));
    out.attribute("memory_bytes", target.device.memoryBytes);
  });
  out.attribute("ridge_rows", target.getRidge());
  out.attribute("stops_paying_at_batch", plan.stopsPayingAt);
  out.attribute("out_of_memory_at_batch", plan.outOfMemoryAt);
  out.attributeArray("num_speculative_tokens_per_batch_size", [&] {
    for (const DepthRange &range : plan.depthRanges)
      out.value({range.first, range.last, range.depth});
  });
}

void planner::printJson(raw_ostream &os, const Question &question,
                        const Plan &plan) {
  json::OStream out(os, /*IndentSize=*/2);
  out.object([&] {
    out.attribute("plan_version", kPlanVersion);
    out.attribute("kind", "prediction");
    writeStep(out, question, plan.batches.front().chain);
    out.attribute("notes", getNotes(question, plan));
    out.attribute("acceptance", question.acceptance);
    out.attributeObject("drafter", [&] {
      const Drafter &drafter = question.drafter;
      out.attribute("name", toUTF8(drafter.name));
      if (drafter.deployment)
        return writeModel(out, *drafter.deployment);
      out.attribute("time_ratio", drafter.timeRatio);
      out.attribute("operations_ratio", drafter.operationsRatio);
    });
    if (question.target)
      writeDeployment(out, *question.target, plan);
    out.attributeArray("batches", [&] {
      for (const BatchPlan &each : plan.batches)
        out.object([&] { writeBatch(out, question, each); });
    });
  });
  os << "\n";
}
