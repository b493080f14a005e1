//===- Options.cpp - The command line of spec-plan ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Options.h"

#include "spec/Support/Limits.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Format.h"

#include <numeric>

using namespace llvm;
using namespace mlir::spec;
using namespace mlir::spec::planner;

static constexpr int64_t kMaxDepth = 128, kMaxRates = 32, kMaxBatch = 16384;

static cl::OptionCategory category("spec-plan options");

namespace {
template <typename T>
struct Flag : cl::opt<T> {
  Flag(StringRef name, StringRef value, StringRef help, const T &initial = T())
      : cl::opt<T>(name, cl::value_desc(value), cl::desc(help),
                   cl::init(initial), cl::cat(category)) {}

  bool isGiven() const { return this->getNumOccurrences() > 0; }
};
} // namespace

static cl::opt<std::string> modelPath(
    cl::Positional,
    cl::desc("[<config.json, a model's folder, or its name on the Hub>]"),
    cl::cat(category));
static cl::list<double> acceptance(
    "acceptance", cl::CommaSeparated, cl::value_desc("rates"),
    cl::desc("The chance that a draft is accepted if those before it are; "
             "for trees, a rate for each child"),
    cl::cat(category));
static cl::list<int64_t>
    batches("batches", cl::CommaSeparated, cl::value_desc("numbers"),
            cl::desc("Batch sizes (default: the powers of two up to 512)"),
            cl::cat(category));
static Flag<int64_t> depth("depth", "number",
                           "The drafts of a chain (default: the best)");
static Flag<int64_t> maxDepth("max-depth", "number",
                              "The greatest depth to try (default: 32)", 32);
static Flag<int64_t> maxDrafts("max-drafts", "number",
                               "The most drafts of a tree (default: 63)", 63);
static Flag<std::string> draft("draft", "drafter",
                               "ngram (the default), self, mtp, eagle, or "
                               "another model's config.json or folder",
                               "ngram");
static Flag<std::string>
    draftName("draft-name", "name",
              "What to call the drafter (default: --draft)");
static Flag<double>
    draftCost("draft-cost", "ratio",
              "In place of --draft: a draft's time over a plain step's");
static Flag<double> draftOperations(
    "draft-operations", "ratio",
    "A draft's operations over a plain step's (default: --draft-cost)");
static Flag<std::string> draftWeights(
    "draft-weights", "type",
    "The drafter's weights (default: its config's; int4 for self)");
static Flag<int64_t>
    draftVocabulary("draft-vocabulary", "number",
                    "The tokens that mtp or eagle scores (default: all)");
static Flag<std::string>
    weights("weights", "type",
            "f32, f16, bf16, fp8, int8, int4 or fp4 (default: the config's)");
static Flag<std::string>
    kv("kv", "type", "The cache's type (default: the config's, or bf16)");
static Flag<int64_t>
    context("context", "tokens",
            "The length of each sequence so far (default: 1024)", 1024);
static Flag<bool>
    snapshots("state-snapshots", "",
              "The engine saves a recurrent state after every draft");
static Flag<std::string> deviceName(
    "device", "name",
    "rtx4090, a100, h100, h200, b200, or a file from 'spec-kernels measure'");
static Flag<double> bandwidth("bandwidth", "GB/s", "The device's bandwidth");
static Flag<double> tflops("tflops", "TFLOP/s",
                           "The device's dense arithmetic");
static Flag<double> memory("memory", "GiB", "The device's memory");
static Flag<double>
    overhead("overhead", "ms",
             "What the target's pass takes beyond its kernels (default: 0)");
static Flag<bool> printsJson("json", "", "Print the plan as JSON");

[[noreturn]] static void fail(const Twine &message) {
  errs() << "spec-plan: error: " << message << "\n";
  exit(1);
}

template <typename T>
static T check(Expected<T> value, const Twine &prefix) {
  if (!value)
    fail(prefix + toString(value.takeError()));
  return std::move(*value);
}

static void checkRange(StringRef name, double value, double least,
                       double most) {
  if (value >= least && value <= most)
    return;
  std::string range;
  raw_string_ostream(range)
      << format("%.10g to %.10g, not %.10g", least, most, value);
  fail("--" + name + " must be from " + range);
}

template <typename T>
static T getInRange(const Flag<T> &flag, double least, double most) {
  checkRange(flag.ArgStr, flag.getValue(), least, most);
  return flag.getValue();
}

/// An option that would have no effect is a mistake.
static void refuse(ArrayRef<const cl::Option *> options, const Twine &reason) {
  for (const cl::Option *option : options)
    if (option->getNumOccurrences() > 0)
      fail("--" + option->ArgStr + " " + reason);
}

static Device readDevice() {
  Device device;
  if (deviceName.isGiven())
    device = check(Device::get(deviceName), "--device: ");
  else if (!bandwidth.isGiven() || !tflops.isGiven())
    fail("name a --device, or give both --bandwidth and --tflops");
  if (device.profile)
    refuse({&bandwidth, &tflops}, "cannot change a measured device");
  if (bandwidth.isGiven() || tflops.isGiven()) {
    device.name += device.name.empty() ? "your device" : " at your rates";
    device.source = "the command line";
  }
  if (bandwidth.isGiven())
    device.bandwidth = 1e9 * getInRange(bandwidth, 0.01, 1e6);
  if (tflops.isGiven())
    device.flops32 = device.flops16 = device.flops8 =
        1e12 * getInRange(tflops, 1e-4, 1e6);
  if (memory.isGiven())
    device.memoryBytes = kGiB * getInRange(memory, 0.01, 1e6);
  return device;
}

static std::optional<Format> readFormat(const Flag<std::string> &flag) {
  if (!flag.isGiven())
    return std::nullopt;
  return check(Format::get(flag.getValue()), "--" + flag.ArgStr + ": ");
}

/// `flag` is the option that would change the weights' formats.
static void checkTimings(const Deployment &served, const cl::Option &flag) {
  const Device &device = served.device;
  Weights all = served.model.getWeights();
  for (auto [format, count] : all.parts)
    if (device.profile && !device.profile->findLinear(format))
      fail("'" + device.source + "' has no timings of " + format.name +
           " weights; measure them, or name another type with --" +
           flag.ArgStr);
}

static Deployment readTarget() {
  Model model = check(Model::read(modelPath, readFormat(weights)), "");
  Format cache = readFormat(kv).value_or(
      model.cacheFormat.value_or(cantFail(Format::get("bf16"))));
  Deployment served{std::move(model),
                    readDevice(),
                    cache,
                    getInRange(context, 0, kMaxContext),
                    getInRange(overhead, 0, 1e6) / 1000,
                    snapshots};
  checkTimings(served, weights);
  return served;
}

static Drafter readDrafter(const std::optional<Deployment> &target) {
  bool isHead = draft == "mtp" || draft == "eagle";
  if (!isHead)
    refuse({&draftVocabulary}, "needs --draft=mtp or --draft=eagle");
  if (draftCost.isGiven()) {
    refuse({&draft, &draftWeights}, "cannot go with --draft-cost");
    double ratio = getInRange(draftCost, 0, 1000);
    return {"a cost ratio", std::nullopt, 0, ratio,
            draftOperations.isGiven() ? getInRange(draftOperations, 0, 1000)
                                      : ratio};
  }
  refuse({&draftOperations}, "needs --draft-cost");
  if (draft == "ngram") {
    refuse({&draftWeights}, "needs a --draft that has weights");
    return {draft, std::nullopt};
  }
  if (!target)
    fail("--draft=" + draft + " needs the target's config.json");

  Deployment served = *target;
  served.overheadSeconds = 0;
  std::optional<Format> format = readFormat(draftWeights);
  if (isHead) {
    int64_t all = target->model.vocabulary;
    served.model = target->model.getDraftHead(
        draftVocabulary.isGiven() ? getInRange(draftVocabulary, 1, all) : all);
    if (format)
      served.model.convertTo(*format);
  } else if (draft == "self") {
    served.model.convertTo(format.value_or(cantFail(Format::get("int4"))));
  } else {
    served.model = check(Model::read(draft, format),
                         "--draft is ngram, self, mtp, eagle or a config: ");
  }
  checkTimings(served, draftWeights);
  double bytes = served.getWeightBytes();
  const Weights &head = served.model.head;
  bool sharesHead = isHead && !draftVocabulary.isGiven() &&
                    head.getMainFormat() == target->model.head.getMainFormat();
  if (sharesHead)
    bytes -= head.getBytes();
  return {draftName.isGiven() ? draftName : draft, std::move(served), bytes};
}

static std::vector<double> readAcceptance() {
  if (acceptance.empty())
    fail("give the chance that a draft is accepted if those before it are, "
         "as in --acceptance=0.8");
  if (acceptance.size() > kMaxRates)
    fail("--acceptance takes at most " + Twine(kMaxRates) + " rates");
  for (double rate : acceptance)
    checkRange("acceptance", rate, 0, 1);
  if (std::accumulate(acceptance.begin(), acceptance.end(), 0.0) > 1 + 1e-9)
    fail("the rates of --acceptance must sum to at most 1: each is the chance "
         "that a node's first, second, ... child is the accepted one");
  return {acceptance.begin(), acceptance.end()};
}

static std::vector<int64_t> readBatches() {
  if (modelPath.empty())
    return {1};
  if (batches.empty())
    return {1, 2, 4, 8, 16, 32, 64, 128, 256, 512};
  std::vector<int64_t> sizes(batches.begin(), batches.end());
  for (int64_t size : sizes)
    checkRange("batches", size, 1, kMaxBatch);
  sort(sizes);
  sizes.erase(unique(sizes), sizes.end());
  return sizes;
}

Options planner::parseOptions(int argc, char **argv) {
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter(
      [](raw_ostream &os) { os << "spec-plan " SPEC_VERSION "\n"; });
  cl::ParseCommandLineOptions(
      argc, argv, "Predicts whether speculation will help, and how deep\n");

  Question question;
  question.acceptance = readAcceptance();
  if (modelPath.empty())
    refuse({std::addressof(batches), &weights, &kv, &context, &snapshots,
            &deviceName, &bandwidth, &tflops, &memory, &overhead},
           "needs a model's config.json");
  else
    question.target = readTarget();
  question.drafter = readDrafter(question.target);
  if (depth.isGiven()) {
    refuse({&maxDepth}, "cannot go with --depth");
    question.depth = getInRange(depth, 0, kMaxDepth);
  }
  question.maxDepth = getInRange(maxDepth, 0, kMaxDepth);
  question.maxTreeDrafts = getInRange(maxDrafts, 0, kMaxDrafts);
  question.batches = readBatches();
  return {std::move(question), printsJson};
}
