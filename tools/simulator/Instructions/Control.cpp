//===- Control.cpp - Branches, exits and barriers -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Instructions/Instructions.h"
#include "Instructions/Lanewise.h"
#include "Machine/Block.h"

using namespace spec::sim;

static void decodeBranch(Decoder &decoder) {
  decoder.take("uni");
  decoder.builder.useLabel(decoder.parseLabel());
  decoder.setFlow(Flow::Branch);
}

/// Decodes a jump through a table as a chain of comparisons.
static void decodeIndexedBranch(Decoder &decoder) {
  decoder.expect("idx");
  decoder.take("uni");
  if (decoder.isGuarded())
    decoder.rejectForm("a guard is not supported");
  Operand index = decoder.parseSource(word);
  auto table = decoder.builder.jumpTables.find(decoder.parseLabel());
  if (table == decoder.builder.jumpTables.end())
    decoder.rejectForm("expected the name of a .branchtargets list");

  Operand matches = decoder.builder.createRegister(1);
  for (uint32_t entry = 0; entry < table->second.size(); ++entry) {
    emitLanewise(decoder, matches, {index},
                 perLane([=](uint32_t value) { return value == entry; }));
    decoder.emitBranch(matches, table->second[entry]);
  }
  decoder.setFlow(Flow::Effect);
  decoder.emit([](Warp &, LaneMask lanes) {
    fault(Status::IllegalInstruction, firstLane(lanes),
          "the index is beyond the list of targets");
  });
}

static void decodeExit(Decoder &decoder) { decoder.setFlow(Flow::Exit); }

static void decodeTrap(Decoder &decoder) {
  decoder.setFlow(Flow::Effect);
  decoder.emit([](Warp &, LaneMask lanes) {
    fault(Status::LaunchFailed, firstLane(lanes), "the kernel trapped");
  });
}

static void decodeWarpBarrier(Decoder &decoder) {
  decoder.expect("sync");
  decoder.waitFor(decoder.parseSource(word), Flow::WarpBarrier);
  decoder.emit([](Warp &warp, LaneMask lanes) {
    warp.block.races.synchronizeLanes(warp.index, lanes);
  });
}

static uint32_t readUniform(Warp &warp, LaneMask lanes, Operand operand) {
  const Lanes &values = warp.registers.readDefined(operand, lanes, "a barrier");
  auto value = uint32_t(values[firstLane(lanes)]);
  for (unsigned lane : EachLane(lanes))
    if (uint32_t(values[lane]) != value)
      fault(Status::IllegalInstruction, lane,
            "divergent barrier: its operands differ within the warp");
  return value;
}

namespace {

/// The operands that all forms of a block barrier have.
struct BarrierOperands {
  Arrival evaluate(Warp &warp, LaneMask lanes) const;

  Operand barrier;
  std::optional<Operand> threads;
  bool isAligned;
};

} // namespace

Arrival BarrierOperands::evaluate(Warp &warp, LaneMask lanes) const {
  Arrival arrival;
  arrival.isAligned = isAligned;
  arrival.barrier = readUniform(warp, lanes, barrier);
  if (arrival.barrier >= Block::barrierCount)
    fault(Status::IllegalInstruction, firstLane(lanes), "there is no barrier ",
          arrival.barrier);
  if (threads) {
    uint32_t count = readUniform(warp, lanes, *threads);
    if (!count || count % warpSize)
      fault(Status::IllegalInstruction, firstLane(lanes),
            "a barrier cannot wait for ", count, " threads");
    arrival.threads = count;
  }
  return arrival;
}

static void decodeBarrierReduction(Decoder &decoder, bool isAligned) {
  std::string_view operation = decoder.expect("popc and or");
  bool counts = operation == "popc", needsAll = operation == "and";
  bool hasThreads = decoder.countOperands() == 4;
  Operand result =
      decoder.parseResult(decoder.expectType(counts ? "u32" : "pred"));
  BarrierOperands operands = {decoder.parseSource(word), {}, isAligned};
  if (hasThreads)
    operands.threads = decoder.parseSource(word);
  Operand vote = decoder.parseCondition();

  decoder.emit([=](Warp &warp, LaneMask lanes) {
    Arrival arrival = operands.evaluate(warp, lanes);
    warp.registers.requireDefined(vote, lanes, "a barrier");
    arrival.votes = countOnes(warp.registers.readCondition(vote) & lanes);
    arrival.onRelease = [=, &warp](unsigned votes, unsigned threads) {
      bool holds = needsAll ? votes == threads : votes != 0;
      warp.registers.write(result, lanes, broadcast(counts ? votes : holds));
    };
    warp.block.arrive(warp, std::move(arrival));
  });
}

static void decodeBarrier(Decoder &decoder) {
  bool isShortForm = decoder.getOpcode() == "bar";
  if (isShortForm && decoder.take("warp"))
    return decodeWarpBarrier(decoder);
  decoder.take("cta");
  bool isAligned = isShortForm || decoder.take("aligned");
  decoder.waitForWholeWarp(Flow::BlockBarrier);
  std::string_view mode = decoder.expect("sync arrive red");
  if (mode == "red")
    return decodeBarrierReduction(decoder, isAligned);

  bool waits = mode == "sync";
  BarrierOperands operands = {decoder.parseSource(word), {}, isAligned};
  if (!waits || decoder.hasOperand())
    operands.threads = decoder.parseSource(word);
  decoder.emit([=](Warp &warp, LaneMask lanes) {
    Arrival arrival = operands.evaluate(warp, lanes);
    arrival.waits = waits;
    warp.block.arrive(warp, std::move(arrival));
  });
}

OpcodeTable spec::sim::getControlOpcodes() {
  return {{"bra", decodeBranch},     {"brx", decodeIndexedBranch},
          {"ret", decodeExit},       {"exit", decodeExit},
          {"trap", decodeTrap},      {"bar", decodeBarrier},
          {"barrier", decodeBarrier}};
}
