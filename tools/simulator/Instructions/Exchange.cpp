//===- Exchange.cpp - Shuffles, votes and warp reductions -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Instructions/Instructions.h"
#include "Machine/Warp.h"

using namespace spec::sim;

namespace {

enum class ShuffleMode { Up, Down, Butterfly, Index };

struct Shuffle {
  void operator()(Warp &warp, LaneMask lanes) const;
  std::optional<unsigned> findSource(int lane, uint64_t selector,
                                     uint64_t bounds) const;

  ShuffleMode mode;
  Operand result;
  std::optional<Operand> inRange;
  Operand value, selectors, bounds;
};

} // namespace

/// The lane that `lane` reads, unless that lies outside its segment.
std::optional<unsigned> Shuffle::findSource(int lane, uint64_t selector,
                                            uint64_t bounds) const {
  int offset = selector % warpSize;
  int segmentBits = (bounds >> 8) % warpSize;
  int segment = lane & segmentBits;
  int limit = segment | (bounds % warpSize & ~segmentBits);
  int source = mode == ShuffleMode::Up     ? lane - offset
               : mode == ShuffleMode::Down ? lane + offset
               : mode == ShuffleMode::Butterfly
                   ? lane ^ offset
                   : segment | (offset & ~segmentBits);
  if (mode == ShuffleMode::Up ? source < limit : source > limit)
    return std::nullopt;
  return source;
}

void Shuffle::operator()(Warp &warp, LaneMask lanes) const {
  RegisterFile &registers = warp.registers;
  const Lanes &values = registers.read(value);
  const Lanes &selector = registers.read(selectors);
  const Lanes &bound = registers.read(bounds);
  // A lane outside the mask offers nothing defined.
  Poison offered = registers.getPoison(value);
  offered.fill(~lanes);
  LaneMask lost = registers.getPoison(selectors).getLanes() |
                  registers.getPoison(bounds).getLanes();

  Lanes received, found;
  Poison poison;
  poison.origin = offered.origin;
  for (unsigned lane : EachLane(lanes)) {
    std::optional<unsigned> source =
        findSource(lane, selector[lane], bound[lane]);
    found[lane] = source.has_value();
    received[lane] = values[source.value_or(lane)];
    poison.set(lane, offered[source.value_or(lane)]);
  }
  poison.fill(lost);
  registers.write(result, lanes, received, poison);
  if (inRange) {
    Poison unknown;
    unknown.fill(lost);
    registers.write(*inRange, lanes, found, unknown);
  }
}

static void decodeShuffle(Decoder &decoder) {
  decoder.expect("sync");
  std::string_view name = decoder.expect("up down bfly idx");
  ShuffleMode mode = name == "up"     ? ShuffleMode::Up
                     : name == "down" ? ShuffleMode::Down
                     : name == "bfly" ? ShuffleMode::Butterfly
                                      : ShuffleMode::Index;
  decoder.expect("b32");
  decoder.emit(Shuffle{mode, decoder.parseResult(word),
                       decoder.parseSecondResult(), decoder.parseSource(word),
                       decoder.parseSource(word), decoder.parseSource(word)});
  decoder.waitFor(decoder.parseSource(word));
}

/// Writes a result that depends on `source` in all of `lanes`.
static void writeCombined(Warp &warp, LaneMask lanes, Operand result,
                          const Lanes &values, Operand source) {
  Poison poison = warp.registers.getPoison(source);
  if (poison.getLanes() & lanes)
    poison.fill(lanes);
  warp.registers.write(result, lanes, values, poison);
}

static void decodeBallot(Decoder &decoder) {
  Operand result = decoder.parseResult(decoder.expectType("b32"));
  Operand vote = decoder.parseCondition();
  decoder.emit([=](Warp &warp, LaneMask lanes) {
    Poison poison = warp.registers.getPoison(vote);
    LaneMask unknown = poison.getLanes() & lanes;
    for (unsigned lane : EachLane(lanes))
      poison.set(lane, unknown);
    warp.registers.write(result, lanes,
                         broadcast(warp.registers.readCondition(vote) & lanes),
                         poison);
  });
}

static void decodeVote(Decoder &decoder) {
  decoder.expect("sync");
  std::string_view mode = decoder.expect("all any uni ballot");
  if (mode == "ballot") {
    decodeBallot(decoder);
  } else {
    Operand result = decoder.parseResult(decoder.expectType("pred"));
    Operand vote = decoder.parseCondition();
    bool ifNone = mode == "uni", ifSome = mode == "any";
    decoder.emit([=](Warp &warp, LaneMask lanes) {
      LaneMask ayes = warp.registers.readCondition(vote) & lanes;
      writeCombined(warp, lanes, result,
                    broadcast(ayes == lanes || (ayes ? ifSome : ifNone)), vote);
    });
  }
  decoder.waitFor(decoder.parseSource(word));
}

static void decodeMatch(Decoder &decoder) {
  decoder.expect("any");
  decoder.expect("sync");
  Type type = decoder.expectType("b32 b64");
  Operand result = decoder.parseResult(word);
  Operand source = decoder.parseSource(type);
  decoder.waitFor(decoder.parseSource(word));
  decoder.emit([=](Warp &warp, LaneMask lanes) {
    const Lanes &values = warp.registers.read(source);
    Lanes peers;
    for (unsigned lane : EachLane(lanes))
      peers[lane] = lanesWhere(lanes, [&](unsigned other) {
        return type.rank(values[other]) == type.rank(values[lane]);
      });
    writeCombined(warp, lanes, result, peers, source);
  });
}

static void decodeReduce(Decoder &decoder) {
  decoder.expect("sync");
  Type type = decoder.expectType("u32 s32 b32");
  std::string operation(decoder.expect(
      type.kind == Type::Untyped ? "and or xor" : "add min max"));
  Operand result = decoder.parseResult(type);
  Operand source = decoder.parseSource(type);
  decoder.waitFor(decoder.parseSource(word));
  decoder.emit([=](Warp &warp, LaneMask lanes) {
    const Lanes &values = warp.registers.read(source);
    uint64_t total = values[firstLane(lanes)];
    for (unsigned lane : EachLane(lanes & (lanes - 1)))
      total = reduceIntegers(operation, type, total, values[lane]);
    writeCombined(warp, lanes, result, broadcast(total), source);
  });
}

static void decodeActiveMask(Decoder &decoder) {
  Operand result = decoder.parseResult(decoder.expectType("b32"));
  decoder.emit([=](Warp &warp, LaneMask lanes) {
    warp.registers.write(result, lanes, broadcast(lanes));
  });
}

OpcodeTable spec::sim::getExchangeOpcodes() {
  return {{"shfl", decodeShuffle},
          {"vote", decodeVote},
          {"match", decodeMatch},
          {"redux", decodeReduce},
          {"activemask", decodeActiveMask}};
}
