//===- FloatFormat.h - Floats to and from register bits ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Every float is computed on as a double. That is exact for the narrow types:
// a double has over twice their precision, so rounding a sum, product, quotient
// or root first to double and then to them equals rounding it once.
//
//===----------------------------------------------------------------------===//

#ifndef SPEC_SIMULATOR_FLOATFORMAT_H
#define SPEC_SIMULATOR_FLOATFORMAT_H

#include "Type.h"

namespace spec::sim {

enum class Rounding { Nearest, TowardZero, Down, Up };

using Reals = std::array<double, warpSize>;

inline unsigned fractionBits(Type type) {
  if (type.bits == 16)
    return type.kind == Type::BFloat ? 7 : 10;
  return type.bits == 32 ? 23 : 52;
}

/// The exponent of the smallest normal number.
inline int minExponent(Type type) {
  return 2 - (1 << (type.bits - fractionBits(type) - 2));
}

double decodeFloat(uint64_t bits, Type type);
uint64_t encodeFloat(double value, Type type, Rounding rounding);

/// Rounds magnitude * 2^exponent to `type`.
uint64_t encodeScaled(bool negative, uint64_t magnitude, int exponent,
                      Type type, Rounding rounding);

/// A float type, with the modifiers that act on entering and leaving it.
struct FloatFormat {
  Reals decode(const Lanes &lanes) const;
  Lanes encode(Reals values) const;

  Type type;
  Rounding rounding = Rounding::Nearest;
  bool flushesSubnormals = false;
  /// .sat clamps to [0, 1].
  bool saturates = false;
  /// .relu clamps to [0, inf].
  bool rectifies = false;
  /// .satfinite clamps to the finite numbers.
  bool staysFinite = false;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_FLOATFORMAT_H
