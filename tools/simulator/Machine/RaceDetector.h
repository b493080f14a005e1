//===- RaceDetector.h - Finds unordered accesses ----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_MACHINE_RACEDETECTOR_H
#define SPEC_SIMULATOR_MACHINE_RACEDETECTOR_H

#include "Machine/Launch.h"

namespace spec::sim {

/// What an access does, as far as races go.
enum class Touch : uint8_t {
  None,
  Read,
  /// An `ld.global.nc`, which may miss any write of the same launch.
  CachedRead,
  Write,
  /// A write that leaves the memory as it was.
  RedundantWrite,
  /// Atomic, volatile or relaxed accesses, which do not race with one another.
  StrongRead,
  StrongWrite,
  /// A `cp.async` claims its destination, and later fills it.
  CopyStart,
  CopyEnd,
};

inline bool isWrite(Touch touch) {
  return touch != Touch::Read && touch != Touch::CachedRead &&
         touch != Touch::StrongRead;
}

/// Checks that any two accesses to a byte, of which one writes, are ordered by
/// program order, by barriers, or by a release and an acquire. The verdict does
/// not depend on which of the two the simulator happened to run first.
class RaceDetector {
public:
  /// For each warp, the time before which its accesses are known to be over.
  using Clock = std::array<uint32_t, maxWarpsPerBlock>;

  explicit RaceDetector(const Launch &launch) : launch(launch) {}

  void startBlock(uint64_t index);

  /// Records an aligned access by `thread` to a generic address. Describes the
  /// access that it races with, if there is one.
  std::optional<std::string> record(unsigned thread, uint64_t address,
                                    unsigned size, Touch touch, bool isShared);

  void arrive(unsigned warp, Clock &barrier);
  void depart(unsigned warp, const Clock &barrier);
  void synchronizeLanes(unsigned warp, LaneMask lanes);

  /// The halves of a fence. The thread's later strong writes publish what came
  /// before a release; an acquire takes in what its earlier strong reads saw.
  void release(unsigned thread);
  void acquire(unsigned thread);

private:
  struct Event {
    uint32_t time = 0;
    uint16_t thread = 0;
    Touch touch = Touch::None;
  };
  /// Of all unordered reads it keeps two that are far apart, so that no writer
  /// can be close to both.
  struct History {
    Event write;
    std::array<Event, 2> reads;
  };
  /// Has one History per granule, which is as large as its smallest access.
  struct Page {
    static constexpr unsigned size = 512;
    unsigned granule = size;
    std::vector<History> histories = std::vector<History>(1);
  };
  struct Release {
    uint32_t blockStart;
    Event fence;
    Clock clock;
  };
  /// The first `count` releases of some address, as seen at `event`.
  struct Observation {
    size_t count = 0;
    Event event;
  };
  using Observations = std::map<std::pair<unsigned, uint64_t>, Observation>;

  Page &getPage(uint64_t address, unsigned size);
  const Event *findConflict(const History &history, Event event,
                            bool isShared) const;
  void addRead(History &history, Event event, bool isShared) const;
  void trackHandOver(Event event, uint64_t address);
  bool precedes(Event earlier, unsigned thread, bool isShared) const;
  bool precedesInBlock(Event earlier, unsigned thread) const;
  bool wasAcquired(Event earlier, unsigned thread) const;
  std::string describe(Event earlier, Event event) const;

  const Launch &launch;
  /// Advances with every synchronization, and is never reset.
  uint32_t now = 0;
  uint32_t blockStart = 0;
  /// The index of each block so far, by its starting time.
  std::vector<std::pair<uint32_t, uint64_t>> blocks;
  std::array<Clock, maxWarpsPerBlock> clocks = {};
  /// For each warp, when each proper subset of its lanes last met.
  std::array<std::map<LaneMask, uint32_t>, maxWarpsPerBlock> laneMeetings;

  std::unordered_map<uint64_t, Page> pages;
  std::pair<uint64_t, Page *> lastPage = {0, nullptr};

  /// By thread, and by the address that published them.
  std::map<unsigned, Release> pendingReleases;
  std::map<uint64_t, std::vector<Release>> releases;
  /// By thread and address.
  Observations observed, acquired;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_MACHINE_RACEDETECTOR_H
