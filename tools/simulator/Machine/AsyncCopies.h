//===- AsyncCopies.h - A warp's unfinished cp.async -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_MACHINE_ASYNCCOPIES_H
#define SPEC_SIMULATOR_MACHINE_ASYNCCOPIES_H

#include "Machine/Memory.h"

namespace spec::sim {

/// Holds back the data of each lane's copies until the lane waits for them.
class AsyncCopies {
public:
  void clear() {
    for (Queue &queue : queues) {
      queue.copies.clear();
      queue.openGroup = 0;
    }
  }

  void start(Memory &memory, unsigned thread, const Location &destination,
             const Payload &payload) {
    memory.store(thread, destination, Payload(), Touch::CopyStart);
    Queue &queue = queues[thread % warpSize];
    queue.copies.push_back({queue.openGroup, destination, payload});
  }

  void commit(unsigned thread) { ++queues[thread % warpSize].openGroup; }

  /// Completes all but the `pending` groups that were committed last.
  void wait(Memory &memory, unsigned thread, uint64_t pending) {
    Queue &queue = queues[thread % warpSize];
    auto copy = queue.copies.begin();
    for (;
         copy != queue.copies.end() && copy->group + pending < queue.openGroup;
         ++copy)
      memory.store(thread, copy->destination, copy->payload, Touch::CopyEnd);
    queue.copies.erase(queue.copies.begin(), copy);
  }

private:
  struct Copy {
    uint64_t group;
    Location destination;
    Payload payload;
  };
  struct Queue {
    std::vector<Copy> copies;
    uint64_t openGroup = 0;
  };

  std::array<Queue, warpSize> queues;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_MACHINE_ASYNCCOPIES_H
