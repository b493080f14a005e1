//===- main.cpp - Serves a toy model with step.mlir -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Requests join and leave while the scheduler sets their depths. Each step on a
// GPU is one graph launch. The same requests are then decoded plainly, with no
// graphs, and must get the same tokens.
//
//   step-example libstep.so libweights.so cpu|cuda|sim

#include "Step.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <numeric>

using Tokens = std::vector<int32_t>;

namespace {
struct Request {
  /// The step before which it arrives.
  int arrival;
  /// A cold request is easy to draft for, and a hot one is hard.
  float temperature;
  size_t finalLength;
  /// The prompt is one token, so there is nothing to prefill.
  Tokens tokens;
  Tokens pages = {};
  /// The drafts that its latest step verified, and the tokens that it emitted.
  int32_t depth = 0, count = 0;
  int32_t status = SPEC_REQUEST_OK;
};

class Server {
public:
  Server(Device &device, Step &step, bool speculates);
  void serve(std::vector<Request> &requests);

private:
  void join(Request &request, int place);
  void runStep();
  void collect();

  Device &device;
  Step &step;
  bool speculates;
  /// By rows, and by whether the drafter runs.
  std::map<std::pair<int, bool>, Device::Work> graphs;
  std::vector<Request *> places = std::vector<Request *>(kBatch);
  std::deque<int32_t> freePages = std::deque<int32_t>(kBatch * kPagesEach);
  int numLive = 0, lastBest = 0;
};
} // namespace

/// The rows that have a graph, and what a pass on them costs. The toy model is
/// too small to be memory bound, so these are made up: measure your own.
static const std::map<int, float> kPassCosts = {
    {kBatch, 1.0}, {2 * kBatch, 1.4}, {kMaxRows, 2.6}};
constexpr float kDraftingCost = 0.35;

Server::Server(Device &device, Step &step, bool speculates)
    : device(device), step(step), speculates(speculates) {
  std::iota(freePages.begin(), freePages.end(), 0);
  Device::Work plain = step.bind(kBatch, /*levels=*/0);
  graphs[{kBatch, false}] = speculates ? device.capture(plain) : plain;
  if (speculates)
    for (auto [rows, cost] : kPassCosts)
      graphs[{rows, true}] = device.capture(step.bind(rows, kLevels));
}

void Server::join(Request &request, int place) {
  places[place] = &request;
  ++numLive;
  for (; request.pages.size() < kPagesEach; freePages.pop_front())
    request.pages.push_back(freePages.front());
  auto set = [&](const Tensor &tensor, const auto &values) {
    device.write(tensor.row(place), values);
  };
  set(step.history, request.tokens);
  set(step.pages, request.pages);
  set(step.seeds, Tokens{request.tokens[0]});
  set(step.temperatures, std::vector{request.temperature});
  // The estimate forgets the place's last request.
  set(step.record, std::vector<float>(2));
}

void Server::runStep() {
  Tokens limits(kBatch, -1), lengths(kBatch), maxNew(kBatch);
  Tokens depths(kBatch), counts(kBatch);
  for (int place = 0; place < kBatch; ++place) {
    if (const Request *request = places[place]) {
      limits[place] = kDrafts;
      lengths[place] = request->tokens.size() - 1;
      maxNew[place] = request->finalLength - request->tokens.size();
      depths[place] = request->depth;
      counts[place] = request->count;
    }
  }
  device.write(step.limits, limits);
  device.write(step.lengths, lengths);
  device.write(step.maxNew, maxNew);
  device.write(step.lastDepths, depths);
  device.write(step.lastCounts, counts);

  // A step costs what its graph does, which makes a staircase.
  std::vector<float> costs(step.cost.count(), INFINITY);
  for (int drafts = 0; numLive + drafts <= kMaxRows; ++drafts)
    costs[drafts] = kPassCosts.lower_bound(numLive + drafts)->second +
                    (drafts ? kDraftingCost : 0);
  device.write(step.cost, costs);

  // The step before this one picks the graph, and its spare rows go to drafts.
  bool drafts = speculates && lastBest > 0;
  int wanted = std::min<int>(numLive + (drafts ? lastBest : 0), kMaxRows);
  int rows = kPassCosts.lower_bound(wanted)->first;
  device.write(step.budget, Tokens{drafts ? rows - numLive : 0});
  graphs.at({rows, drafts})();
}

void Server::collect() {
  lastBest = device.read(step.best)[0];
  Tokens depths = device.read(step.depths), counts = device.read(step.counts);
  Tokens emitted = device.read(step.tokens), status = device.read(step.status);
  for (int place = 0; place < kBatch; ++place) {
    Request *request = places[place];
    if (speculates)
      printf(request ? "  %d/%d" : "    .", counts[place], depths[place] + 1);
    if (!request)
      continue;
    auto first = emitted.begin() + place * (kDrafts + 1);
    request->tokens.insert(request->tokens.end(), first, first + counts[place]);
    request->depth = depths[place];
    request->count = counts[place];
    request->status = status[place];
    if (request->status == SPEC_REQUEST_OK &&
        request->tokens.size() < request->finalLength)
      continue;
    for (int32_t page : request->pages)
      freePages.push_front(page);
    places[place] = nullptr;
    --numLive;
  }
  if (speculates)
    printf("\n");
}

void Server::serve(std::vector<Request> &requests) {
  auto next = requests.begin();
  int steps = 0;
  for (; numLive > 0 || next != requests.end(); ++steps) {
    for (int place = 0; place < kBatch; ++place)
      if (!places[place] && next != requests.end() && next->arrival <= steps)
        join(*next++, place);
    runStep();
    collect();
  }
  printf("%s: %d steps\n", speculates ? "speculative" : "plain", steps);
}

/// A trickle, a burst, a straggler, and a prompt that is not in the vocabulary.
static std::vector<Request> makeRequests() {
  std::vector<Request> requests;
  for (int arrival : {0, 2, 6, 6, 6, 6, 6, 6, 6, 7, 7, 18}) {
    int number = requests.size();
    size_t length = arrival < 6 || arrival > 7 ? 36 : 10 + number;
    requests.push_back({arrival, number % 2 ? 3.0F : 0.1F, length, {number}});
  }
  requests.push_back({20, 1.0F, 10, {kVocabulary}});
  return requests;
}

int main(int argc, char **argv) {
  std::string kind = argc == 4 ? argv[3] : "";
  if (kind != "cpu" && kind != "cuda" && kind != "sim")
    fail("usage: step-example libstep.so libweights.so cpu|cuda|sim");
  if (kind == "sim")
    setenv("SPEC_CUDA_DRIVER", "libspec_simulator.so", /*replace=*/1);
  Device device(kind != "cpu");
  const spec_library *library = device.open(argv[1]);
  Step step(device, library, device.open(argv[2]));
  printf("Tokens emitted / rows verified at each step, on %s:\n",
         spec_library_target(library));

  std::vector<Request> requests = makeRequests(), plain = requests;
  Server(device, step, /*speculates=*/true).serve(requests);
  Server(device, step, /*speculates=*/false).serve(plain);
  int served = 0;
  for (size_t number = 0; number < requests.size(); ++number) {
    if (requests[number].tokens != plain[number].tokens)
      fail("request " + std::to_string(number) +
           " differs from plain decoding");
    if (requests[number].status == SPEC_REQUEST_OK)
      ++served;
    else
      printf("Request %zu failed with status %d, after %zu tokens.\n", number,
             requests[number].status, requests[number].tokens.size() - 1);
  }
  printf("All %d requests got the tokens of plain decoding.\n", served);
  return EXIT_SUCCESS;
}
