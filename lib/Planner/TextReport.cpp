//===- TextReport.cpp - Prints a plan for people --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Planner/Report.h"
#include "llvm/Support/Format.h"

using namespace llvm;
using namespace mlir::spec;
using namespace mlir::spec::planner;

template <typename... Values>
static std::string print(const char *pattern, Values... values) {
  std::string text;
  raw_string_ostream(text) << format(pattern, values...);
  return text;
}

static std::string printCount(double count) {
  return count >= 1e9 ? print("%.1fB", count / 1e9)
                      : print("%.1fM", count / 1e6);
}

static std::string printBytes(double bytes) {
  return bytes >= kGiB ? print("%.1f GiB", bytes / kGiB)
                       : print("%.1f MiB", bytes / (1 << 20));
}

std::vector<std::string> planner::getNotes(const Question &question,
                                           const Plan &plan) {
  std::vector<std::string> notes;
  const std::optional<Deployment> &drafter = question.drafter.deployment;
  for (const std::optional<Deployment> *served : {&question.target, &drafter})
    if (*served && !(*served)->model.isChecked())
      notes.push_back("The model_type '" + (*served)->model.type +
                      "' is not one that the planner knows, and is read as if "
                      "it were Llama's. Check its number of weights.");
  if (notes.size() == 2 && notes.front() == notes.back())
    notes.pop_back();
  if (drafter && drafter->model.vocabulary != question.target->model.vocabulary)
    notes.push_back("The drafter's vocab_size is not the target's. Check that "
                    "they share a tokenizer.");
  if (plan.memoryLimitsDepthAt)
    notes.push_back("From batch " + std::to_string(*plan.memoryLimitsDepthAt) +
                    " the device's memory limits the depth.");
  if (plan.outOfMemoryAt) {
    const Deployment &target = *question.target;
    double capacity = *target.device.memoryBytes;
    std::string memory = " the device's " + printBytes(capacity);
    if (target.getWeightBytes() > capacity)
      notes.push_back("The model does not fit: its weights alone exceed" +
                      memory + ".");
    else
      notes.push_back("From batch " + std::to_string(*plan.outOfMemoryAt) +
                      " the weights and caches do not fit" + memory + ".");
  }
  if (!question.depth && question.maxDepth > 0 &&
      plan.batches.front().chain.tree.getDepth() == question.maxDepth)
    notes.emplace_back("The best depth is the greatest that was tried, which "
                       "--max-depth sets.");
  return notes;
}

static void printWeights(raw_ostream &os, const Deployment &served) {
  Weights weights = served.model.getWeights();
  os << printCount(weights.getCount()) << " weights";
  if (weights.parts.size() == 1)
    os << " in " << weights.getMainFormat().name;
  os << " (" << printBytes(weights.getBytes()) << "), "
     << printCount(served.model.getActiveWeights()) << " used by a token\n";
  if (weights.parts.size() > 1)
    for (auto [type, count] : weights.parts)
      os << "         " << printCount(count) << " in " << type.name
         << format(", at %.4g bits each\n", 8 * type.bytes);
}

static void printInputs(raw_ostream &os, const Question &question) {
  const Deployment &target = *question.target;
  const Device &device = target.device;
  os << "Predicted, from "
     << (device.profile ? "timings of single kernels"
                        : "the device's peak rates")
     << ". The model was not run.\n\nModel    ";
  if (!target.model.type.empty())
    os << target.model.type << ": ";
  printWeights(os, target);
  os << "Cache    " << printBytes(target.getSequenceBytes(1))
     << " a sequence of " << target.context << " tokens in " << target.kv.name
     << "\nDrafter  " << question.drafter.name << ": ";
  if (question.drafter.deployment)
    printWeights(os, *question.drafter.deployment);
  else
    os << format("%g of a plain step\n", question.drafter.timeRatio);
  os << "Device   " << device.name
     << format(": %.4g GB/s, %.4g TFLOP/s", device.bandwidth / 1e9,
               device.getFlops(target.getMainFormat()) / 1e12);
  if (device.memoryBytes)
    os << ", " << printBytes(*device.memoryBytes);
  os << "\nRidge    the pass turns compute bound at " << target.getRidge()
     << " rows, over all sequences\n\n";
}

static void printTable(raw_ostream &os, const Question &question,
                       const Plan &plan) {
  bool hasTrees = question.acceptance.size() > 1;
  os << "                       ms a token        tokens/s      FLOPs  wasted"
        "  bandwidth"
     << (hasTrees ? "     best tree" : "")
     << "\nbatch depth speed-up   plain   spec.    plain    spec.  a token  a "
        "step"
        " plain spec."
     << (hasTrees ? " drafts speed-up" : "") << "\n";
  const Device &device = question.target->device;
  for (const BatchPlan &each : plan.batches) {
    const Step &plain = each.chains.front(), &step = each.chain;
    os << format_decimal(step.batch, 5)
       << format_decimal(step.tree.getDepth(), 6)
       << format(" %7.2fx %7.2f %7.2f %8.0f %8.0f %7.2fx %7.2f %4.0f%% %4.0f%%",
                 step.speedup, 1000 * plain.getSecondsPerToken(),
                 1000 * step.getSecondsPerToken(), plain.getTokensPerSecond(),
                 step.getTokensPerSecond(), step.operations,
                 step.getWastedTokens(), 100 * plain.getBandwidthShare(device),
                 100 * step.getBandwidthShare(device));
    if (hasTrees)
      os << format_decimal(each.tree.tree.getNumDrafts(), 7)
         << format(" %7.2fx", each.tree.speedup);
    os << (step.fits ? "\n" : "  does not fit\n");
  }
}

static void printAdvice(raw_ostream &os, const Question &question,
                        const Plan &plan) {
  int64_t largest = question.batches.back();
  if (question.depth)
    os << "\nDepth " << *question.depth;
  else
    os << (question.acceptance.size() > 1 ? "\nA chain" : "\nSpeculation");
  if (!plan.stopsPayingAt)
    os << " still pays at batch " << largest << ".\n";
  else if (*plan.stopsPayingAt == 1)
    os << " pays at no batch up to " << largest << ".\n";
  else
    os << " stops paying at batch " << *plan.stopsPayingAt << ".\n";
  os << "For vLLM: \"num_speculative_tokens_per_batch_size\": [";
  for (const DepthRange &range : plan.depthRanges)
    os << (range.first == 1 ? "[" : ", [") << range.first << ", " << range.last
       << ", " << range.depth << "]";
  os << "]\n";
}

static void printFormula(raw_ostream &os, const Question &question,
                         const Step &step) {
  os << format("Predicted, if a pass costs the same at any depth and a draft "
               "costs %g of one.\n\n",
               question.drafter.timeRatio)
     << (question.depth ? "Depth          " : "Best depth     ")
     << step.tree.getDepth()
     << format("\nSpeed-up       %.2fx\nOperations     %.2fx\n"
               "Tokens a step  %.2f\nWasted a step  %.2f\n\n",
               step.speedup, step.operations, step.tree.tokens,
               step.getWastedTokens());
}

void planner::printText(raw_ostream &os, const Question &question,
                        const Plan &plan) {
  const BatchPlan &first = plan.batches.front();
  if (question.target) {
    printInputs(os, question);
    printTable(os, question, plan);
    printAdvice(os, question, plan);
  } else {
    printFormula(os, question, first.chain);
  }
  os << "Best tree";
  if (question.target)
    os << " at batch " << first.tree.batch;
  os << format(" (%.2fx): ", first.tree.speedup)
     << first.tree.tree.toAttribute() << "\n";
  for (const std::string &note : getNotes(question, plan))
    os << "Note: " << note << "\n";
}
