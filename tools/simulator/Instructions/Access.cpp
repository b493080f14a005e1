//===- Access.cpp - What all memory instructions share --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Instructions/Access.h"

using namespace spec::sim;

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "kernels and the host must agree on the order of bytes");

Lanes Access::getAddresses(Warp &warp, LaneMask lanes) const {
  Lanes addresses =
      warp.registers.readDefined(address.base, lanes, "an address");
  for (uint64_t &value : addresses)
    value = (value + address.offset) & lowBits(address.base.bits);
  return addresses;
}

Locations Access::locate(Warp &warp, LaneMask lanes) const {
  Memory &memory = warp.block.memory;
  Lanes addresses = getAddresses(warp, lanes);
  Locations locations;
  for (unsigned lane : EachLane(lanes))
    locations[lane] = memory.locate(warp.getThread(lane), space,
                                    addresses[lane], size, direction);
  memory.count(locations, lanes, direction);
  return locations;
}

Payloads Access::load(Warp &warp, LaneMask lanes, Touch touch) const {
  Locations locations = locate(warp, lanes);
  Payloads payloads;
  for (unsigned lane : EachLane(lanes))
    payloads[lane] =
        warp.block.memory.load(warp.getThread(lane), locations[lane], touch);
  return payloads;
}

void Access::loadPart(Warp &warp, LaneMask lanes, Touch touch,
                      const Lanes &usedBytes, Payloads &payloads) const {
  Memory &memory = warp.block.memory;
  lanes = lanesWhere(
      lanes, [&](unsigned lane) { return usedBytes[lane] & lowBits(size); });
  Lanes addresses = getAddresses(warp, lanes);
  Locations locations;
  for (unsigned lane : EachLane(lanes)) {
    if (addresses[lane] % size)
      fault(Status::MisalignedAddress, lane, "misaligned ", size,
            "-byte read of address ", toHex(addresses[lane]));
    unsigned thread = warp.getThread(lane);
    Location &location = locations[lane];
    for (unsigned byte = 0; byte < size; ++byte) {
      if (!(usedBytes[lane] >> byte & 1))
        continue;
      location =
          memory.locate(thread, space, addresses[lane] + byte, 1, direction);
      Payload part = memory.load(thread, location, touch);
      payloads[lane].data.insert(byte, 1, part.data.extract(0));
      payloads[lane].poison.insert(byte, 1, part.poison.extract(0));
    }
    location.address -= location.address % size;
    location.size = size;
  }
  memory.count(locations, lanes, direction);
}

Payloads spec::sim::gatherPayloads(const Warp &warp, LaneMask lanes,
                                   const std::vector<Operand> &sources,
                                   unsigned bytes) {
  Payloads payloads;
  unsigned offset = 0;
  for (Operand source : sources) {
    const Lanes &values = warp.registers.read(source);
    Poison poison = warp.registers.getPoison(source);
    for (unsigned lane : EachLane(lanes)) {
      payloads[lane].data.insert(offset, bytes, values[lane]);
      payloads[lane].poison.insert(offset, bytes, poison[lane]);
    }
    offset += bytes;
  }
  return payloads;
}

void spec::sim::scatterPayloads(Warp &warp, LaneMask lanes,
                                const Payloads &payloads,
                                const std::vector<Operand> &results,
                                Type type) {
  Type element = {type.kind, type.totalBits()};
  unsigned offset = 0;
  for (Operand result : results) {
    Lanes values;
    Poison poison;
    for (unsigned lane : EachLane(lanes)) {
      values[lane] = element.extend(payloads[lane].data.extract(offset));
      poison.set(lane, element.extend(payloads[lane].poison.extract(offset)));
    }
    warp.registers.write(result, lanes, values, poison);
    offset += element.bits / 8;
  }
}
