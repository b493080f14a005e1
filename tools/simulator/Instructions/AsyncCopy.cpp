//===- AsyncCopy.cpp - cp.async and its waits -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Instructions/Access.h"
#include "Instructions/Instructions.h"

using namespace spec::sim;

/// Reads the first `sizes` bytes of each source; the rest are zero.
static Payloads loadSources(Warp &warp, LaneMask lanes, const Access &source,
                            Operand sizes) {
  const Lanes &counts =
      warp.registers.readDefined(sizes, lanes, "the size of a copy");
  Lanes usedBytes;
  LaneMask whole = 0;
  for (unsigned lane : EachLane(lanes)) {
    auto count = uint32_t(counts[lane]);
    if (count > source.size)
      fault(Status::IllegalInstruction, lane, "the source size ", count,
            " exceeds the copy size ", source.size);
    usedBytes[lane] = lowBits(count);
    whole |= count == source.size ? laneBit(lane) : 0;
  }
  Payloads payloads = source.load(warp, whole, Touch::Read);
  source.loadPart(warp, lanes & ~whole, Touch::Read, usedBytes, payloads);
  return payloads;
}

static void decodeCopy(Decoder &decoder) {
  bool bypassesL1 = decoder.expect("ca cg") == "cg";
  decoder.expect("shared shared::cta");
  decoder.expect("global");
  decoder.take("L2::64B L2::128B L2::256B");
  Address to = decoder.parseAddress(Space::Shared);
  Address from = decoder.parseAddress(Space::Global);
  unsigned size = decoder.parseImmediate(16);
  if (size != 16 && (bypassesL1 || (size != 4 && size != 8)))
    decoder.rejectForm(concat("it cannot copy ", size, " bytes"));
  Operand sourceSize = decoder.hasOperand()
                           ? decoder.parseSource(Type::untyped(32))
                           : decoder.builder.getConstant(size, 32);

  Access source = {Space::Global, from, size, Direction::Read};
  Access destination = {Space::Shared, to, size, Direction::Write};
  decoder.emit([=](Warp &warp, LaneMask lanes) {
    Payloads payloads = loadSources(warp, lanes, source, sourceSize);
    Locations locations = destination.locate(warp, lanes);
    for (unsigned lane : EachLane(lanes))
      warp.asyncCopies.start(warp.block.memory, warp.getThread(lane),
                             locations[lane], payloads[lane]);
  });
}

static void decodeAsync(Decoder &decoder) {
  decoder.expect("async");
  decoder.setFlow(Flow::Effect);
  std::string_view step = decoder.takeAny("commit_group wait_group wait_all");
  if (step.empty())
    return decodeCopy(decoder);

  if (step != "wait_group")
    decoder.emit([](Warp &warp, LaneMask lanes) {
      for (unsigned lane : EachLane(lanes))
        warp.asyncCopies.commit(warp.getThread(lane));
    });
  if (step == "commit_group")
    return;
  uint64_t pending =
      step == "wait_group" ? decoder.parseImmediate(lowBits(32)) : 0;
  decoder.emit([=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes))
      warp.asyncCopies.wait(warp.block.memory, warp.getThread(lane), pending);
  });
}

OpcodeTable spec::sim::getAsyncCopyOpcodes() { return {{"cp", decodeAsync}}; }
