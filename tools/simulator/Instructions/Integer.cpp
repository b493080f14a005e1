//===- Integer.cpp - Integer arithmetic -----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Instructions/Instructions.h"
#include "Instructions/Lanewise.h"
#include "Machine/Warp.h"

#include <algorithm>

using namespace spec::sim;

static constexpr std::string_view scalarTypes = "u16 u32 u64 s16 s32 s64";
static constexpr std::string_view scalarOrPairTypes =
    "u16 u32 u64 s16 s32 s64 u16x2 s16x2";
static constexpr std::string_view carryingTypes = "u32 u64 s32 s64";

/// Beside its value, the flag records whether a subtraction wrote it.
static constexpr uint64_t isBorrow = 2;

/// The PTX ISA lets an addition read a borrow, and a subtraction a carry, as it
/// is. GPUs invert it, so no result of such a pair is right for both.
static void emitFlagCheck(Decoder &decoder, bool subtracts) {
  decoder.emit(
      [=, flag = decoder.builder.getCarry()](Warp &warp, LaneMask lanes) {
        const RegisterFile &registers = warp.registers;
        for (unsigned lane : EachLane(lanes & ~registers.mayBePoisoned(flag)))
          if (bool(registers.read(flag)[lane] & isBorrow) != subtracts)
            fault(Status::IllegalInstruction, lane,
                  subtracts ? "a subtraction reads the carry of an addition"
                            : "an addition reads the borrow of a subtraction",
                  ", on which GPUs and the PTX ISA disagree");
      });
}

/// Emits a sum or difference that reads or writes the carry flag.
static void emitCarrying(Decoder &decoder, Operand result, Operand a, Operand b,
                         bool subtracts, bool readsCarry, bool writesCarry) {
  KernelBuilder &builder = decoder.builder;
  if (readsCarry)
    emitFlagCheck(decoder, subtracts);
  std::vector<Operand> sources = {
      a, b, readsCarry ? builder.getCarry() : builder.getConstant(0, 1)};
  unsigned bits = result.bits;
  auto compute = [=](uint64_t a, uint64_t b, uint64_t flag) {
    __uint128_t left = a & lowBits(bits);
    __uint128_t right = __uint128_t(b & lowBits(bits)) + (flag & 1);
    return subtracts ? left - right : left + right;
  };
  auto computeFlag = [=](uint64_t a, uint64_t b, uint64_t flag) {
    return (compute(a, b, flag) >> bits & 1) | (subtracts ? isBorrow : 0);
  };
  Operand sum = builder.createRegister(bits);
  emitLanewise(decoder, sum, sources, perLane(compute));
  if (writesCarry)
    emitLanewise(decoder, builder.getCarry(), sources, perLane(computeFlag));
  emitExtract(decoder, result, sum, 0);
}

static void decodeAddOrSubtract(Decoder &decoder) {
  bool subtracts = decoder.getOpcode().front() == 's';
  bool readsCarry = decoder.getOpcode().back() == 'c';
  if (bool writesCarry = decoder.take("cc"); readsCarry || writesCarry) {
    Type type = decoder.expectType(carryingTypes);
    Operand result = decoder.parseResult(type);
    Operand a = decoder.parseSource(type), b = decoder.parseSource(type);
    return emitCarrying(decoder, result, a, b, subtracts, readsCarry,
                        writesCarry);
  }

  if (decoder.take("sat")) {
    auto saturating = [=](uint64_t a, uint64_t b) {
      int64_t left = int32_t(a), right = int32_t(b);
      return std::clamp<int64_t>(subtracts ? left - right : left + right,
                                 INT32_MIN, INT32_MAX);
    };
    return decodeElementwise(decoder, decoder.expectType("s32"), 2,
                             perLane(saturating));
  }
  Type type = decoder.expectType(subtracts ? scalarTypes : scalarOrPairTypes);
  decodeElementwise(
      decoder, type, 2,
      subtracts ? perLane([](uint64_t a, uint64_t b) { return a - b; })
                : perLane([](uint64_t a, uint64_t b) { return a + b; }));
}

static uint64_t multiplyHigh(Type type, uint64_t a, uint64_t b) {
  if (type.bits < 64)
    return type.extend(a) * type.extend(b) >> type.bits;
  if (type.isSigned())
    return __int128_t(int64_t(a)) * int64_t(b) >> 64;
  return __uint128_t(a) * b >> 64;
}

static void decodeCarryingMultiply(Decoder &decoder, bool readsCarry,
                                   bool writesCarry) {
  bool isHigh = decoder.expect("lo hi") == "hi";
  Type type = decoder.expectType(carryingTypes);
  Operand result = decoder.parseResult(type);
  Operand product = decoder.builder.createRegister(type.bits);
  emitLanewise(decoder, product,
               {decoder.parseSource(type), decoder.parseSource(type)},
               perLane([=](uint64_t a, uint64_t b) {
                 return isHigh ? multiplyHigh(type, a, b) : a * b;
               }));
  emitCarrying(decoder, result, product, decoder.parseSource(type),
               /*subtracts=*/false, readsCarry, writesCarry);
}

/// Decodes `mad` and `madc`, and `mul` as a `mad` of zero.
static void decodeMultiply(Decoder &decoder) {
  bool readsCarry = decoder.getOpcode() == "madc";
  bool writesCarry = decoder.getOpcode() != "mul" && decoder.take("cc");
  if (readsCarry || writesCarry)
    return decodeCarryingMultiply(decoder, readsCarry, writesCarry);

  std::string_view part = decoder.expect("lo hi wide");
  Type type =
      decoder.expectType(part == "wide" ? "u16 u32 s16 s32" : scalarTypes);
  Type resultType = part == "wide" ? Type{type.kind, 2 * type.bits} : type;
  Operand result = decoder.parseResult(resultType);
  std::vector<Operand> sources = {decoder.parseSource(type),
                                  decoder.parseSource(type)};
  sources.push_back(decoder.getOpcode() == "mad"
                        ? decoder.parseSource(resultType)
                        : decoder.builder.getConstant(0, 64));
  auto high = [=](uint64_t a, uint64_t b, uint64_t c) {
    return multiplyHigh(type, a, b) + c;
  };
  auto low = [=](uint64_t a, uint64_t b, uint64_t c) {
    return type.extend(a) * type.extend(b) + c;
  };
  emitLanewise(decoder, result, std::move(sources),
               part == "hi" ? perLane(high) : perLane(low));
}

static uint64_t divide(Type type, uint64_t a, uint64_t b) {
  if (!type.isSigned())
    return a / b;
  // The host would trap on the lowest number over -1.
  return int64_t(b) == -1 ? -a : uint64_t(int64_t(a) / int64_t(b));
}

static void decodeIntegerDivide(Decoder &decoder) {
  bool givesRemainder = decoder.getOpcode() == "rem";
  Type type = decoder.expectType(scalarTypes);
  Operand result = decoder.parseResult(type);
  Operand dividend = decoder.parseSource(type);
  Operand divisor = decoder.parseSource(type);
  // Division by zero is unspecified, so it yields a register nothing writes.
  Operand undefined = decoder.builder.createRegister(type.bits);
  auto compute = [=](uint64_t unspecified, uint64_t a, uint64_t b) {
    a = type.extend(a);
    b = type.extend(b);
    if (!b)
      return unspecified;
    uint64_t quotient = divide(type, a, b);
    return givesRemainder ? a - quotient * b : quotient;
  };
  emitLanewise(decoder, result, {undefined, dividend, divisor},
               perLane(compute), /*bitwise=*/1);
}

static void decodeIntegerMinOrMax(Decoder &decoder) {
  bool isMin = decoder.getOpcode() == "min";
  bool rectifies = decoder.take("relu");
  Type type = decoder.expectType(rectifies ? "s32 s16x2" : scalarOrPairTypes);
  auto choose = [=](uint64_t a, uint64_t b) {
    uint64_t chosen = (type.rank(a) < type.rank(b)) == isMin ? a : b;
    return rectifies && (chosen & type.signBit()) ? 0 : chosen;
  };
  decodeElementwise(decoder, type, 2, perLane(choose));
}

static void decodeIntegerNegate(Decoder &decoder) {
  bool always = decoder.getOpcode() == "neg";
  Type type = decoder.expectType("s16 s32 s64");
  auto negate = [=](uint64_t a) {
    return always || (a & type.signBit()) ? -a : a;
  };
  decodeElementwise(decoder, type, 1, perLane(negate));
}

static void decodeDotProduct(Decoder &decoder) {
  Type left = {decoder.expectType("u32 s32").kind, 8};
  Type right = {decoder.expectType("u32 s32").kind, 8};
  auto accumulate = [=](uint64_t a, uint64_t b, uint64_t sum) {
    for (unsigned shift = 0; shift < 32; shift += 8)
      sum += left.extend(a >> shift) * right.extend(b >> shift);
    return sum;
  };
  decodeElementwise(decoder, Type::untyped(32), 3, perLane(accumulate));
}

uint64_t spec::sim::reduceIntegers(std::string_view operation, Type type,
                                   uint64_t a, uint64_t b) {
  if (operation == "add")
    return a + b;
  if (operation == "min" || operation == "max")
    return (type.rank(a) < type.rank(b)) == (operation == "min") ? a : b;
  if (operation == "and")
    return a & b;
  return operation == "or" ? a | b : a ^ b;
}

OpcodeTable spec::sim::getIntegerOpcodes() {
  return {{"add", decodeAddOrSubtract},   {"addc", decodeAddOrSubtract},
          {"sub", decodeAddOrSubtract},   {"subc", decodeAddOrSubtract},
          {"mul", decodeMultiply},        {"mad", decodeMultiply},
          {"div", decodeIntegerDivide},   {"rem", decodeIntegerDivide},
          {"min", decodeIntegerMinOrMax}, {"max", decodeIntegerMinOrMax},
          {"neg", decodeIntegerNegate},   {"abs", decodeIntegerNegate},
          {"madc", decodeMultiply},       {"dp4a", decodeDotProduct}};
}
