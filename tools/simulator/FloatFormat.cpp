//===- FloatFormat.cpp - Floats to and from register bits -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "FloatFormat.h"

#include <algorithm>
#include <cmath>

using namespace spec::sim;

static uint64_t signOf(Type type) { return uint64_t(1) << (type.bits - 1); }

static uint64_t infinityOf(Type type) {
  return lowBits(type.bits - 1) & ~lowBits(fractionBits(type));
}

static double decodeSingle(uint64_t bits) {
  return bitCast<float>(uint32_t(bits));
}

double spec::sim::decodeFloat(uint64_t bits, Type type) {
  if (type.bits == 64)
    return bitCast<double>(bits);
  if (type.bits == 32)
    return decodeSingle(bits);
  if (type.kind == Type::BFloat)
    return decodeSingle(bits << 16);

  uint64_t exponent = bits >> 10 & 31;
  uint64_t fraction = bits & lowBits(10);
  double magnitude = double(fraction) * 0x1p-24;
  if (exponent == 31)
    magnitude = fraction ? NAN : INFINITY;
  else if (exponent)
    magnitude = decodeSingle((exponent + 127 - 15) << 23 | fraction << 13);
  return bits & signOf(type) ? -magnitude : magnitude;
}

uint64_t spec::sim::encodeScaled(bool negative, uint64_t magnitude,
                                 int exponent, Type type, Rounding rounding) {
  uint64_t sign = negative ? signOf(type) : 0;
  if (!magnitude)
    return sign;

  bool nearest = rounding == Rounding::Nearest;
  bool outward = rounding == (negative ? Rounding::Down : Rounding::Up);
  int leading =
      std::max(int(bitWidth(magnitude)) - 1 + exponent, minExponent(type));
  int dropped = leading - int(fractionBits(type)) - exponent;
  uint64_t kept = outward;
  if (dropped <= 0) {
    kept = magnitude << -dropped;
  } else if (dropped < 64) {
    uint64_t rest = magnitude & lowBits(dropped);
    uint64_t half = uint64_t(1) << (dropped - 1);
    kept = magnitude >> dropped;
    kept += nearest ? rest + (kept & 1) > half : outward && rest;
  }

  // The leading bit of `kept` carries into the exponent field.
  uint64_t bits =
      (uint64_t(leading - minExponent(type)) << fractionBits(type)) + kept;
  return sign | std::min(bits, infinityOf(type) - !(nearest || outward));
}

uint64_t spec::sim::encodeFloat(double value, Type type, Rounding rounding) {
  if (type.bits == 64)
    return bitCast<uint64_t>(value);
  if (std::isnan(value))
    return lowBits(type.bits - 1);
  if (std::isinf(value))
    return infinityOf(type) | (value < 0 ? signOf(type) : 0);
  int exponent;
  double fraction = std::frexp(std::fabs(value), &exponent);
  return encodeScaled(std::signbit(value), uint64_t(fraction * 0x1p53),
                      exponent - 53, type, rounding);
}

static void flushSubnormals(Lanes &lanes, Type type) {
  uint64_t exponentField = infinityOf(type);
  uint64_t sign = signOf(type);
  for (uint64_t &bits : lanes)
    bits = bits & exponentField ? bits : bits & sign;
}

static Reals decodeAll(const Lanes &lanes, Type type) {
  Reals values;
  // The common case has a loop of its own, which vectorizes.
  if (type.bits == 32)
    std::transform(lanes.begin(), lanes.end(), values.begin(), decodeSingle);
  else
    std::transform(lanes.begin(), lanes.end(), values.begin(),
                   [&](uint64_t bits) { return decodeFloat(bits, type); });
  return values;
}

Reals FloatFormat::decode(const Lanes &lanes) const {
  if (!flushesSubnormals)
    return decodeAll(lanes, type);
  Lanes flushed = lanes;
  flushSubnormals(flushed, type);
  return decodeAll(flushed, type);
}

Lanes FloatFormat::encode(Reals values) const {
  if (saturates)
    for (double &value : values)
      value = value > 0 ? std::min(value, 1.0) : 0;
  if (rectifies)
    for (double &value : values)
      value = value <= 0 ? 0 : value;
  if (staysFinite) {
    double largest = decodeFloat(infinityOf(type) - 1, type);
    for (double &value : values)
      value = std::clamp(value, -largest, largest);
  }

  Lanes lanes;
  if (type.bits == 32 && rounding == Rounding::Nearest) {
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      auto single = float(values[lane]);
      lanes[lane] = std::isnan(single) ? 0x7fffffff : bitCast<uint32_t>(single);
    }
  } else {
    for (unsigned lane = 0; lane < warpSize; ++lane)
      lanes[lane] = encodeFloat(values[lane], type, rounding);
  }
  if (flushesSubnormals)
    flushSubnormals(lanes, type);
  return lanes;
}
