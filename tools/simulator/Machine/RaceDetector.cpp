//===- RaceDetector.cpp - Finds unordered accesses ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Machine/RaceDetector.h"

#include "Error.h"

#include <algorithm>

using namespace spec::sim;

static bool isStrong(Touch touch) {
  return touch == Touch::StrongRead || touch == Touch::StrongWrite;
}

static void merge(RaceDetector::Clock &into, const RaceDetector::Clock &from) {
  for (size_t warp = 0; warp < into.size(); ++warp)
    into[warp] = std::max(into[warp], from[warp]);
}

//===----------------------------------------------------------------------===//
// Synchronization
//===----------------------------------------------------------------------===//

void RaceDetector::startBlock(uint64_t index) {
  blockStart = ++now;
  blocks.emplace_back(blockStart, index);
  pendingReleases.clear();
  observed.clear();
  acquired.clear();
}

void RaceDetector::arrive(unsigned warp, Clock &barrier) {
  synchronizeLanes(warp, allLanes);
  merge(barrier, clocks[warp]);
}

void RaceDetector::depart(unsigned warp, const Clock &barrier) {
  merge(clocks[warp], barrier);
}

void RaceDetector::synchronizeLanes(unsigned warp, LaneMask lanes) {
  if (lanes == allLanes) {
    clocks[warp][warp] = ++now;
    laneMeetings[warp].clear();
  } else {
    laneMeetings[warp][lanes] = ++now;
  }
}

void RaceDetector::release(unsigned thread) {
  pendingReleases[thread] = {
      blockStart, {++now, uint16_t(thread)}, clocks[thread / warpSize]};
}

void RaceDetector::acquire(unsigned thread) {
  for (auto seen = observed.lower_bound({thread, 0});
       seen != observed.end() && seen->first.first == thread;
       seen = observed.erase(seen)) {
    Observation &known = acquired[seen->first];
    if (seen->second.count > known.count)
      known = {seen->second.count, {now, uint16_t(thread)}};
  }
}

void RaceDetector::trackHandOver(Event event, uint64_t address) {
  if (auto published = releases.find(address); published != releases.end())
    observed[{event.thread, address}].count = published->second.size();
  auto pending = pendingReleases.find(event.thread);
  if (pending == pendingReleases.end() || !isWrite(event.touch))
    return;
  // An endless loop must run out of steps before it runs out of memory.
  constexpr size_t maxPerBlock = 1 << 16;
  std::vector<Release> &list = releases[address];
  if (list.size() < maxPerBlock ||
      list[list.size() - maxPerBlock].blockStart != blockStart)
    list.push_back(pending->second);
}

//===----------------------------------------------------------------------===//
// Order
//===----------------------------------------------------------------------===//

bool RaceDetector::precedesInBlock(Event earlier, unsigned thread) const {
  unsigned warp = thread / warpSize;
  unsigned otherWarp = earlier.thread / warpSize;
  if (earlier.thread == thread || earlier.time < clocks[warp][otherWarp])
    return true;
  if (warp != otherWarp)
    return false;
  LaneMask both =
      laneBit(thread % warpSize) | laneBit(earlier.thread % warpSize);
  for (auto [lanes, time] : laneMeetings[warp])
    if ((lanes & both) == both && earlier.time < time)
      return true;
  return false;
}

bool RaceDetector::wasAcquired(Event earlier, unsigned thread) const {
  for (const auto &[key, observation] : acquired) {
    if (!precedesInBlock(observation.event, thread))
      continue;
    // Blocks run one after another, so each one's releases are adjacent.
    auto first = releases.at(key.second).begin();
    auto next = std::partition_point(
        first, first + observation.count, [&](const Release &release) {
          return release.blockStart <= earlier.time;
        });
    for (auto release = next; release != first;) {
      if ((--release)->blockStart != next[-1].blockStart)
        break;
      if (earlier.time < release->clock[earlier.thread / warpSize] ||
          (earlier.thread == release->fence.thread &&
           earlier.time < release->fence.time))
        return true;
    }
  }
  return false;
}

bool RaceDetector::precedes(Event earlier, unsigned thread,
                            bool isShared) const {
  if (earlier.touch == Touch::None)
    return true;
  // An earlier block's shared memory was another memory.
  if (earlier.time < blockStart ? isShared : precedesInBlock(earlier, thread))
    return true;
  return !acquired.empty() && wasAcquired(earlier, thread);
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

RaceDetector::Page &RaceDetector::getPage(uint64_t address, unsigned size) {
  uint64_t number = address / Page::size;
  if (!lastPage.second || lastPage.first != number)
    lastPage = {number, &pages[number]};
  Page &page = *lastPage.second;
  if (size < page.granule) {
    std::vector<History> finer;
    finer.reserve(Page::size / size);
    for (const History &history : page.histories)
      finer.insert(finer.end(), page.granule / size, history);
    page = {size, std::move(finer)};
  }
  return page;
}

const RaceDetector::Event *RaceDetector::findConflict(const History &history,
                                                      Event event,
                                                      bool isShared) const {
  auto conflicts = [&](Event earlier) {
    return !(isStrong(earlier.touch) && isStrong(event.touch)) &&
           !precedes(earlier, event.thread, isShared);
  };
  const Event &write = history.write;
  bool isOwnBlock = write.time >= blockStart;
  if (event.touch == Touch::CopyEnd)
    return nullptr;
  if (write.touch == Touch::CopyStart && isOwnBlock)
    return &write;
  if (event.touch == Touch::CachedRead && write.touch != Touch::None)
    return &write;
  // Threads of a block often store the same value, and none can tell who won.
  bool isHarmless = event.touch == Touch::RedundantWrite && isOwnBlock;
  if (!isHarmless && conflicts(write))
    return &write;
  if (isWrite(event.touch))
    for (const Event &read : history.reads)
      if (conflicts(read) && (!isHarmless || !isWrite(read.touch)))
        return &read;
  return nullptr;
}

void RaceDetector::addRead(History &history, Event event, bool isShared) const {
  auto distanceTo = [&](Event read) {
    if (precedes(read, event.thread, isShared))
      return 0;
    if (read.time < blockStart)
      return 3;
    return read.thread / warpSize == event.thread / warpSize ? 1 : 2;
  };
  auto &[latest, farthest] = history.reads;
  if (distanceTo(latest) > distanceTo(farthest))
    farthest = latest;
  latest = event;
}

std::optional<std::string> RaceDetector::record(unsigned thread,
                                                uint64_t address, unsigned size,
                                                Touch touch, bool isShared) {
  Event event = {now, uint16_t(thread), touch};
  Page &page = getPage(address, size);
  unsigned shift = bitWidth(page.granule) - 1;
  History *first = &page.histories[address % Page::size >> shift];
  for (History *history = first; history != first + (size >> shift);
       ++history) {
    if (const Event *earlier = findConflict(*history, event, isShared))
      return describe(*earlier, event);
    // A store of another value would still race with the write being replaced.
    if (touch == Touch::RedundantWrite &&
        !precedes(history->write, thread, isShared))
      addRead(*history, history->write, isShared);
    if (isWrite(touch))
      history->write = event;
    else
      addRead(*history, event, isShared);
  }
  if (isStrong(touch))
    trackHandOver(event, address);
  return std::nullopt;
}

std::string RaceDetector::describe(Event earlier, Event event) const {
  auto next = std::partition_point(
      blocks.begin(), blocks.end(),
      [&](const auto &block) { return block.first <= earlier.time; });
  std::string other = launch.describeThread(next[-1].second, earlier.thread);
  if (earlier.touch == Touch::CopyStart)
    return concat("a cp.async that ", other, " has not waited for");
  if (event.touch == Touch::CachedRead)
    return concat("a write by ", other, ", which a non-coherent load may miss");
  return concat(isWrite(earlier.touch) ? "a write" : "a read", " by ", other,
                earlier.time < blockStart ? "; nothing orders the two blocks"
                                          : "; no barrier lies between them");
}
