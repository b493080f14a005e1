//===- Conversion.cpp - Changes of type and of address space --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Instructions/Instructions.h"
#include "Instructions/Lanewise.h"
#include "Machine/Memory.h"

#include <algorithm>
#include <cmath>

using namespace spec::sim;

static double roundToIntegral(double value, Rounding rounding) {
  if (rounding == Rounding::TowardZero)
    return std::trunc(value);
  if (rounding == Rounding::Down)
    return std::floor(value);
  return rounding == Rounding::Up ? std::ceil(value) : std::nearbyint(value);
}

static __int128_t getValue(Type type, uint64_t bits) {
  return __int128_t(type.rank(bits)) - type.signBit();
}

static uint64_t saturate(Type type, __int128_t value) {
  __int128_t lowest = -__int128_t(type.signBit());
  return std::clamp(value, lowest, lowest + lowBits(type.bits));
}

static Computation convertIntegerToFloat(Decoder &decoder, Type from, Type to) {
  Rounding rounding = parseRounding(decoder.expect("rn rz rm rp"));
  // No integer is subnormal.
  decoder.take("ftz");
  return perLane([=](uint64_t bits) {
    __int128_t value = getValue(from, bits);
    return encodeScaled(value < 0, value < 0 ? -value : value, 0, to, rounding);
  });
}

static Computation convertFloatToInteger(Decoder &decoder, Type from, Type to) {
  Rounding rounding = parseRounding(decoder.expect("rni rzi rmi rpi"));
  FloatFormat source = {from};
  source.flushesSubnormals = from.bits == 32 && decoder.take("ftz");
  // The conversion saturates with or without the modifier.
  decoder.take("sat");
  uint64_t ofNaN = from.bits == 64 || to.bits == 64
                       ? to.extend(uint64_t(1) << (to.bits - 1))
                       : 0;
  return [=](const Inputs &in) {
    Reals values = source.decode(in[0]);
    Lanes out;
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      double value =
          std::clamp(roundToIntegral(values[lane], rounding), -0x1p65, 0x1p65);
      out[lane] = std::isnan(value) ? ofNaN : saturate(to, __int128_t(value));
    }
    return out;
  };
}

static Computation convertFloatToFloat(Decoder &decoder, Type from, Type to) {
  FloatFormat source = {from}, target = {to};
  std::string_view integral;
  if (to.bits < from.bits)
    target.rounding = parseRounding(decoder.expect("rn rz rm rp"));
  else if (to.kind != from.kind && to.bits == from.bits)
    target.rounding = parseRounding(decoder.takeAny("rn rz rm rp"));
  else if (to.bits == from.bits)
    integral = decoder.takeAny("rni rzi rmi rpi");
  if (decoder.take("ftz")) {
    source.flushesSubnormals = from.bits == 32;
    target.flushesSubnormals = to.bits == 32;
  }
  target.saturates = decoder.take("sat");
  target.rectifies = to.bits == 16 && decoder.take("relu");
  target.staysFinite = to.bits == 16 && decoder.take("satfinite");

  return [source, target, toIntegral = !integral.empty(),
          rounding = parseRounding(integral)](const Inputs &in) {
    Reals values = source.decode(in[0]);
    if (toIntegral)
      for (double &value : values)
        value = roundToIntegral(value, rounding);
    return target.encode(values);
  };
}

static void decodeConvertPair(Decoder &decoder, Type to) {
  Type from = decoder.expectType("f32");
  Computation convert = convertFloatToFloat(decoder, from, to.element());
  Operand result = decoder.parseResult(to);
  Operand high = decoder.builder.createRegister(to.bits);
  Operand low = decoder.builder.createRegister(to.bits);
  emitLanewise(decoder, high, {decoder.parseSource(from)}, convert);
  emitLanewise(decoder, low, {decoder.parseSource(from)}, convert);
  emitPack(decoder, result, {low, high});
}

static void decodeConvert(Decoder &decoder) {
  constexpr std::string_view types =
      "u8 u16 u32 u64 s8 s16 s32 s64 f16 bf16 f32 f64";
  Type to = decoder.expectType(concat(types, " f16x2 bf16x2"));
  if (to.isPair)
    return decodeConvertPair(decoder, to);
  Type from = decoder.expectType(types);

  Computation convert;
  unsigned bitwise = 0;
  if (from.isFloat() && to.isFloat()) {
    convert = convertFloatToFloat(decoder, from, to);
  } else if (from.isFloat()) {
    convert = convertFloatToInteger(decoder, from, to);
  } else if (to.isFloat()) {
    convert = convertIntegerToFloat(decoder, from, to);
  } else if (decoder.take("sat")) {
    convert =
        perLane([=](uint64_t a) { return saturate(to, getValue(from, a)); });
  } else {
    convert = perLane([=](uint64_t a) { return to.extend(from.extend(a)); });
    bitwise = 1;
  }
  Operand result = decoder.parseResult(to, Fit::AtLeast);
  emitLanewise(decoder, result, {decoder.parseSource(from, Fit::AtLeast)},
               std::move(convert), bitwise);
}

static uint64_t expectWindow(Decoder &decoder) {
  Space space = decoder.takeSpace("global const shared shared::cta local");
  if (space == Space::Generic)
    decoder.rejectForm("expected .global, .const, .shared or .local");
  return getWindow(space);
}

static void decodeConvertAddress(Decoder &decoder) {
  bool leavesGeneric = decoder.take("to");
  uint64_t window = expectWindow(decoder);
  uint64_t offset = leavesGeneric ? -window : window;
  decodeElementwise(
      decoder, decoder.expectType("u64"), 1,
      perLane([=](uint64_t address) { return address + offset; }));
}

static void decodeIsInSpace(Decoder &decoder) {
  uint64_t window = expectWindow(decoder);
  auto isInside = [=](uint64_t address) {
    return getWindow(getSpaceOf(address)) == window;
  };
  decodeLanewise(decoder, Type::predicate(), {Type::untyped(64)},
                 perLane(isInside));
}

OpcodeTable spec::sim::getConversionOpcodes() {
  return {{"cvt", decodeConvert},
          {"cvta", decodeConvertAddress},
          {"isspacep", decodeIsInSpace}};
}
