//===- Engine.h - The loop of generation ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_ENGINE_H
#define SPEC_ENGINE_ENGINE_H

#include "Queue.h"
#include "Scheduler/Scheduler.h"
#include "Setup.h"

namespace spec::engine {

/// Any thread may call the members from `submit` to `getStatistics` while
/// another calls `run`.
class Engine {
public:
  Engine(Resources resources, Options options, Callbacks callbacks = {},
         Legacy legacy = {});
  Engine(const Engine &) = delete;

  /// Loads now what requests with these `Extras` would load when they start.
  void prepare(uint32_t extras) { verifier.prepare(extras); }
  /// Loads now all that any request could, so that none finds a part missing.
  void prepareAll() {
    prepare(0);
    prepare(kInFull | kTopLogprobs);
  }
  void setThreads(const spec_threads *threads) {
    device->options.threads = threads;
  }

  /// Throws for a request that could never run. Its id must be new.
  void submit(Request request);
  void cancel(int64_t id) { queue.cancel(id); }
  bool isBusy() const { return queue.isBusy(); }
  /// Returns the most tokens that a prompt and its answer can have together.
  int32_t getMaxLength() const;
  size_t countMaskWords() const { return verifier.countMaskWords(); }
  Statistics getStatistics() const;

  /// Runs one step. If that throws, the engine is of no more use.
  std::vector<Emission> run();

  /// Copies the target's hidden states of a running sequence, from a position
  /// on. Only a head or the host's drafter has them kept.
  void loadHidden(int64_t id, int32_t first, const Tensor &rows);
  Step &getStep() { return step; }

  /// Ends all requests, and trims the caches to what may stay.
  Legacy retire();

private:
  // Assembly.cpp
  std::unique_ptr<Model> makeTarget();
  std::unique_ptr<Model> makeDraftModel();
  std::unique_ptr<Drafter> makeDrafter();
  bool sharesCache() const;
  Budget divideMemory() const;

  /// What a step is to do.
  struct Work {
    Batch batch;
    /// Those of the sequences that are not in the batch.
    std::vector<Piece> prompts;
    /// The rows before the roots, in both.
    int32_t promptRows = 0;
    /// The rows with which the drafter catches up.
    int32_t backlogRows = 0;
  };

  Work plan();
  void chooseDepths(Work &work);
  Drawn draft(Work &work);
  void advance(const Work &work, std::vector<Emission> &emissions);
  void account(const Work &work, const std::vector<Emission> &emissions);
  void publishStatistics();

  Resources resources;
  Options options;
  Callbacks callbacks;
  Legacy legacy;
  const Recipe &recipe;

  std::shared_ptr<Device> device;
  Parts parts;
  Stopwatch stopwatch;
  Statistics statistics;
  Step step;
  Sampler sampler;
  std::unique_ptr<Model> target, draftModel;
  std::unique_ptr<Drafter> drafter;
  std::optional<Scheduler> scheduler;
  Verifier verifier;
  Queue queue;
  Budget budget;

  mutable std::mutex mutex;
  Statistics published;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_ENGINE_H
