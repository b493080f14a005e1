//===- Memory.cpp - Checked access to every state space -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Machine/Memory.h"

#include "Error.h"
#include "Machine/Counters.h"

#include <algorithm>

using namespace spec::sim;

Memory::Memory(const Launch &launch, RaceDetector &races,
               spec_sim_counters &counters)
    : launch(launch), races(races), counters(counters) {
  const Kernel &kernel = launch.kernel;
  parameters.layout = kernel.parameters;
  parameters.data.resize(kernel.parameters.size);
  void *const *argument = launch.arguments;
  for (const Layout::Variable &parameter : kernel.parameters.variables)
    std::copy_n(static_cast<const uint8_t *>(*argument++), parameter.size,
                parameters.data.begin() + parameter.offset);

  shared.layout = kernel.shared;
  if (kernel.dynamicShared) {
    Layout::Variable &dynamic = shared.layout.variables[*kernel.dynamicShared];
    dynamic.offset = shared.layout.size;
    dynamic.size = launch.dynamicSharedBytes;
    shared.layout.size += dynamic.size;
  }
  shared.data.resize(shared.layout.size);

  local.layout = kernel.local;
  local.data.resize(kernel.local.size * launch.block.volume());
}

void Memory::startBlock() {
  for (Arena *arena : {&shared, &local})
    arena->poison.assign(arena->data.size(), 0xff);
}

Memory::Arena &Memory::getArena(Space space) {
  if (space == Space::Parameter)
    return parameters;
  return space == Space::Shared ? shared : local;
}

static bool isInRegion(Space space) {
  return space == Space::Global || space == Space::Constant;
}

std::string Memory::describe(const Location &location, bool writes) {
  std::string access =
      concat(location.size, "-byte ", writes ? "write to " : "read of ");
  if (isInRegion(location.space))
    return access + launch.global.describe(location.address);

  const char *space = location.space == Space::Shared  ? "shared"
                      : location.space == Space::Local ? "local"
                                                       : "parameter";
  const Layout::Variable *variable =
      getArena(location.space).layout.findNear(location.address);
  if (!variable)
    return concat(access, space, " address ", toHex(location.address));
  return concat(access, "byte ", int64_t(location.address - variable->address),
                " of ", space, " '", variable->name, "' (", variable->size,
                " bytes)");
}

bool Memory::locateInRegion(Location &location, bool writes) {
  if (!lastSpan.holds(location.address, location.size) ||
      (writes && !lastSpan.region->isWritable))
    lastSpan = launch.global.find(location.address, location.size, writes);
  location.data = reinterpret_cast<uint8_t *>(location.address);
  location.region = lastSpan.region;
  if (!location.region)
    return false;
  location.canRace = lastSpan.isMutable && !location.region->allowsRaces;
  return true;
}

bool Memory::locateInArena(Location &location, unsigned thread) {
  Arena &arena = getArena(location.space);
  const Layout::Variable *variable = arena.layout.findNear(location.address);
  if (!variable)
    return false;
  uint64_t offset = location.address - variable->address;
  if (offset >= variable->size || location.size > variable->size - offset)
    return false;

  offset += variable->offset;
  if (location.space == Space::Local)
    offset += thread * arena.layout.size;
  location.data = &arena.data[offset];
  location.poison = arena.poison.empty() ? nullptr : &arena.poison[offset];
  location.canRace = location.space == Space::Shared;
  return true;
}

Location Memory::locate(unsigned thread, Space space, uint64_t address,
                        unsigned size, Direction direction) {
  if (space == Space::Generic) {
    space = getSpaceOf(address);
    address -= getWindow(space);
  }
  Location location = {space, address, size, nullptr, nullptr, nullptr, false};
  bool writes = direction != Direction::Read;
  unsigned lane = thread % warpSize;
  if (address & (size - 1))
    fault(Status::MisalignedAddress, lane, "misaligned ",
          describe(location, writes));
  if (isInRegion(space) ? locateInRegion(location, writes)
                        : locateInArena(location, thread))
    return location;

  if (isInRegion(space) && locateInRegion(location, /*writes=*/false))
    fault(Status::IllegalAddress, lane, describe(location, writes),
          ", which is read-only");
  fault(Status::IllegalAddress, lane, "out-of-bounds ",
        describe(location, writes));
}

void Memory::count(const Locations &locations, LaneMask lanes,
                   Direction direction) {
  auto lanesIn = [&](Space space) {
    return lanesWhere(
        lanes, [&](unsigned lane) { return locations[lane].space == space; });
  };
  if (LaneMask inShared = lanesIn(Space::Shared))
    counters.bank_conflicts += countBankConflicts(locations, inShared);

  for (LaneMask rest = lanesIn(Space::Global); rest;) {
    const Region *region = locations[firstLane(rest)].region;
    LaneMask inRegion = lanesWhere(
        rest, [&](unsigned lane) { return locations[lane].region == region; });
    spec_sim_traffic traffic = countTraffic(locations, inRegion, direction);
    counters.global += traffic;
    launch.global.traffic[region] += traffic;
    rest &= ~inRegion;
  }
}

void Memory::checkRaces(unsigned thread, const Location &location,
                        Touch touch) {
  if (std::optional<std::string> other =
          races.record(thread, getWindow(location.space) + location.address,
                       location.size, touch, location.space == Space::Shared))
    fault(Status::LaunchFailed, thread % warpSize, "the ",
          describe(location, isWrite(touch)), " races with ", *other);
}

Payload Memory::load(unsigned thread, const Location &location, Touch touch) {
  if (location.canRace)
    checkRaces(thread, location, touch);
  Payload payload;
  std::memcpy(payload.data.words, location.data, location.size);
  if (location.poison)
    std::memcpy(payload.poison.words, location.poison, location.size);
  else if (location.region && location.region->defined)
    for (unsigned byte = 0; byte < location.size; ++byte)
      if (!location.region->defined->contains(location.address + byte))
        payload.poison.insert(byte, 1, 0xff);
  return payload;
}

void Memory::store(unsigned thread, const Location &location,
                   const Payload &payload, Touch touch) {
  if (touch == Touch::Write &&
      !std::memcmp(location.data, payload.data.words, location.size))
    touch = Touch::RedundantWrite;
  if (location.canRace)
    checkRaces(thread, location, touch);
  std::memcpy(location.data, payload.data.words, location.size);
  if (location.poison)
    std::memcpy(location.poison, payload.poison.words, location.size);
  else if (location.region->defined)
    location.region->defined->insert(location.address, location.size);
}
