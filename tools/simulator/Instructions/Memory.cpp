//===- Memory.cpp - Loads, stores, atomics and fences ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "FloatFormat.h"
#include "Instructions/Access.h"
#include "Instructions/Instructions.h"

using namespace spec::sim;

static constexpr std::string_view dataTypes =
    "b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64";

/// Drops the modifiers that only steer caches.
static void takeCacheHints(Decoder &decoder) {
  decoder.take("L1::evict_normal L1::evict_unchanged L1::evict_first "
               "L1::evict_last L1::no_allocate");
  decoder.take("L2::64B L2::128B L2::256B");
}

static unsigned takeVectorLength(Decoder &decoder, Type type) {
  std::string_view vector = decoder.takeAny("v2 v4 v8");
  unsigned length = vector.empty() ? 1 : vector.back() - '0';
  if (length * type.bits > 8 * Payload::maxSize)
    decoder.rejectForm("the vector is too long");
  if (length * type.bits > 128)
    decoder.requireArchitecture(100);
  return length;
}

//===----------------------------------------------------------------------===//
// Ordering
//===----------------------------------------------------------------------===//

static void emitRelease(Decoder &decoder) {
  decoder.emit([](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes))
      warp.block.races.release(warp.getThread(lane));
  });
}

static void emitAcquire(Decoder &decoder) {
  decoder.emit([](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes))
      warp.block.races.acquire(warp.getThread(lane));
  });
}

/// Emits `access` between the fences that its semantics ask for. The race
/// detector does not tell scopes apart, so the narrow one orders nothing.
static void emitOrdered(Decoder &decoder, std::string_view semantics,
                        Action access) {
  bool orders = decoder.takeAny("cta gpu sys") != "cta";
  decoder.setFlow(Flow::Effect);
  if (orders && (semantics == "release" || semantics == "acq_rel"))
    emitRelease(decoder);
  decoder.emit(std::move(access));
  if (orders && (semantics == "acquire" || semantics == "acq_rel"))
    emitAcquire(decoder);
}

static void decodeFence(Decoder &decoder) {
  std::string_view semantics = decoder.takeAny("sc acq_rel acquire release");
  decoder.setFlow(Flow::Effect);
  if (decoder.expect("cta gl gpu sys") == "cta")
    return;
  if (semantics != "release")
    emitAcquire(decoder);
  if (semantics != "acquire")
    emitRelease(decoder);
}

//===----------------------------------------------------------------------===//
// Loads and stores
//===----------------------------------------------------------------------===//

/// Every lane reads the same parameter, so one read serves them all.
static Action loadParameter(Access access, Operand result, Type type) {
  return [=](Warp &warp, LaneMask lanes) {
    Memory &memory = warp.block.memory;
    unsigned thread = warp.getThread(firstLane(lanes));
    uint64_t address = warp.registers.read(access.address.base).front() +
                       access.address.offset;
    Location location = memory.locate(thread, access.space, address,
                                      access.size, access.direction);
    uint64_t value = memory.load(thread, location, Touch::Read).data.extract(0);
    warp.registers.write(result, lanes, broadcast(type.extend(value)));
  };
}

/// Compilers widen loads over bytes that the program never asked for. Those may
/// be out of bounds or racy, so they are not read, and give poison.
static Payloads loadUsedBytes(Warp &warp, LaneMask lanes, const Access &access,
                              Touch touch, uint32_t usedBytes) {
  Payloads payloads;
  for (Payload &payload : payloads)
    for (uint64_t &word : payload.poison.words)
      word = ~uint64_t(0);
  access.loadPart(warp, lanes, touch, broadcast(usedBytes), payloads);
  return payloads;
}

static void decodeLoad(Decoder &decoder) {
  Space space =
      decoder.takeSpace("global const shared shared::cta local param");
  std::string_view semantics = decoder.takeAny("weak volatile relaxed acquire");
  Touch touch = semantics.empty() || semantics == "weak" ? Touch::Read
                                                         : Touch::StrongRead;
  if (space == Space::Global && decoder.take("nc"))
    touch = Touch::CachedRead;
  decoder.take("ca cg cs lu cv");
  takeCacheHints(decoder);
  Type type = decoder.expectType(dataTypes);
  unsigned length = takeVectorLength(decoder, type);
  std::vector<Operand> results =
      decoder.parseResults(length, type, Fit::AtLeast);
  Access access = {space, decoder.parseAddress(space), length * type.bits / 8,
                   Direction::Read};

  if (space == Space::Parameter && access.address.base.isConstant &&
      length == 1)
    return decoder.emit(loadParameter(access, results.front(), type));
  std::optional<uint32_t> usedBytes = decoder.builder.usedBytes;
  emitOrdered(decoder, semantics, [=](Warp &warp, LaneMask lanes) {
    scatterPayloads(warp, lanes,
                    usedBytes
                        ? loadUsedBytes(warp, lanes, access, touch, *usedBytes)
                        : access.load(warp, lanes, touch),
                    results, type);
  });
}

static void decodeStore(Decoder &decoder) {
  Space space = decoder.takeSpace("global shared shared::cta local");
  std::string_view semantics = decoder.takeAny("weak volatile relaxed release");
  Touch touch = semantics.empty() || semantics == "weak" ? Touch::Write
                                                         : Touch::StrongWrite;
  decoder.take("wb cg cs wt");
  takeCacheHints(decoder);
  Type type = decoder.expectType(dataTypes);
  unsigned length = takeVectorLength(decoder, type);
  Access access = {space, decoder.parseAddress(space), length * type.bits / 8,
                   Direction::Write};
  std::vector<Operand> sources =
      decoder.parseSources(length, type, Fit::AtLeast);

  emitOrdered(decoder, semantics, [=](Warp &warp, LaneMask lanes) {
    Locations locations = access.locate(warp, lanes);
    LaneMask global = lanesWhere(
        lanes, [&](unsigned lane) { return locations[lane].region; });
    for (Operand source : sources)
      warp.registers.requireDefined(source, global, "global memory");
    Payloads payloads = gatherPayloads(warp, lanes, sources, type.bits / 8);
    for (unsigned lane : EachLane(lanes))
      warp.block.memory.store(warp.getThread(lane), locations[lane],
                              payloads[lane], touch);
  });
}

static void decodePrefetch(Decoder &decoder) {
  Space space = decoder.takeSpace("global local");
  decoder.expect("L1 L2");
  // A prefetch changes nothing, and never faults.
  decoder.parseAddress(space);
}

//===----------------------------------------------------------------------===//
// Atomics
//===----------------------------------------------------------------------===//

static uint64_t addFloats(Type type, uint64_t a, uint64_t b,
                          bool flushesSubnormals) {
  FloatFormat format = {type.element(), Rounding::Nearest, flushesSubnormals};
  Reals terms = format.decode({a, b, a >> type.bits % 64, b >> type.bits % 64});
  Lanes sums = format.encode({terms[0] + terms[1], terms[2] + terms[3]});
  return type.isPair ? sums[0] | sums[1] << type.bits : sums[0];
}

/// The value that replaces `old`, given the operands `b` and `c`.
static uint64_t update(std::string_view operation, Type type, Space space,
                       uint64_t old, uint64_t b, uint64_t c) {
  if (type.isFloat())
    return addFloats(type, old, b, type.bits == 32 && space == Space::Global);
  if (operation == "exch")
    return b;
  if (operation == "cas")
    return type.rank(old) == type.rank(b) ? c : old;
  if (operation == "inc")
    return type.rank(old) >= type.rank(b) ? 0 : old + 1;
  if (operation == "dec")
    return !type.rank(old) || type.rank(old) > type.rank(b) ? b : old - 1;
  return reduceIntegers(operation, type, old, b);
}

static std::string_view getAtomicTypes(std::string_view operation) {
  if (operation == "add")
    return "u32 s32 u64 f16 f16x2 bf16 bf16x2 f32 f64";
  if (operation == "inc" || operation == "dec")
    return "u32";
  if (operation == "min" || operation == "max")
    return "u32 s32 u64 s64";
  return operation == "cas" ? "b16 b32 b64" : "b32 b64";
}

static void decodeAtomic(Decoder &decoder) {
  bool returnsOld = decoder.getOpcode() == "atom";
  Space space = decoder.takeSpace("global shared shared::cta");
  std::string_view semantics =
      decoder.takeAny("relaxed acquire release acq_rel");
  std::string operation(
      decoder.expect(returnsOld ? "add inc dec min max and or xor exch cas"
                                : "add inc dec min max and or xor"));
  Type type = decoder.expectType(getAtomicTypes(operation));
  if (type.isFloat() && type.bits == 16)
    decoder.expect("noftz");
  std::vector<Operand> results;
  if (returnsOld)
    results.push_back(decoder.parseResult(type));
  Access access = {space, decoder.parseAddress(space), type.totalBits() / 8,
                   Direction::ReadAndWrite};
  Operand b = decoder.parseSource(type);
  Operand c = operation == "cas" ? decoder.parseSource(type) : b;

  emitOrdered(decoder, semantics, [=](Warp &warp, LaneMask lanes) {
    Memory &memory = warp.block.memory;
    Locations locations = access.locate(warp, lanes);
    const Lanes &bs = warp.registers.readDefined(b, lanes, "an atomic");
    const Lanes &cs = warp.registers.readDefined(c, lanes, "an atomic");
    Payloads old;
    for (unsigned lane : EachLane(lanes)) {
      old[lane] =
          memory.load(warp.getThread(lane), locations[lane], Touch::StrongRead);
      if (old[lane].poison.extract(0) && operation != "exch")
        fault(Status::LaunchFailed, lane,
              "an atomic updates memory that holds poison");
      Payload next;
      next.data.insert(0, access.size,
                       update(operation, type, locations[lane].space,
                              old[lane].data.extract(0), bs[lane], cs[lane]));
      memory.store(warp.getThread(lane), locations[lane], next,
                   Touch::StrongWrite);
    }
    scatterPayloads(warp, lanes, old, results, type);
  });
}

OpcodeTable spec::sim::getMemoryOpcodes() {
  return {{"ld", decodeLoad},           {"st", decodeStore},
          {"prefetch", decodePrefetch}, {"atom", decodeAtomic},
          {"red", decodeAtomic},        {"fence", decodeFence},
          {"membar", decodeFence}};
}
