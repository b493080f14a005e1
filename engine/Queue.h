//===- Queue.h - Says which requests run ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_QUEUE_H
#define SPEC_ENGINE_QUEUE_H

#include "Drafter/Drafter.h"

#include <list>
#include <mutex>

namespace spec::engine {

/// Requests start in the order in which they came. When pages run out, the
/// youngest goes back to wait, so the oldest always ends.
class Queue {
public:
  /// `drafter` may be null.
  Queue(Model &target, Drafter *drafter, int32_t maxBatch,
        Statistics &statistics)
      : target(target), drafter(drafter), maxBatch(maxBatch),
        statistics(statistics) {}

  // Any thread may call these.
  void submit(Request request);
  void cancel(int64_t id);
  bool isBusy() const;

  /// Ends what has been cancelled, or wants no token.
  std::vector<Emission> receive();
  /// Starts the requests that there is room for.
  void admit();
  /// Gives each running sequence a slot for its root.
  void makeRoom();
  /// Returns a piece for each sequence that reads some of its backlog now, of
  /// up to `rows` in all.
  std::vector<Piece> choosePrompts(int32_t rows);

  /// Ends the sequences whose emissions are their last.
  void end(const std::vector<Emission> &emissions);
  /// Leaves the pages of all running sequences to the cache.
  void releaseAll();
  Sequence &find(int64_t id);

  /// The oldest comes first.
  std::list<Sequence> running;
  std::list<Sequence> waiting;

private:
  void release(Sequence &sequence);
  void countCached(Sequence &sequence, int32_t before);

  Model &target;
  Drafter *drafter;
  int32_t maxBatch;
  Statistics &statistics;
  int64_t turn = 0;

  mutable std::mutex mutex;
  std::list<Sequence> submitted;
  std::vector<int64_t> cancelled;
  int64_t numUnended = 0;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_QUEUE_H
