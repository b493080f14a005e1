//===- Type.h - PTX's fundamental types -------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_TYPE_H
#define SPEC_SIMULATOR_TYPE_H

#include "Bits.h"

#include <optional>
#include <string_view>

namespace spec::sim {

struct Type {
  enum Kind : uint8_t { Untyped, Unsigned, Signed, Float, BFloat, Predicate };

  /// Parses a name such as "u32" or "bf16x2".
  static std::optional<Type> parse(std::string_view name);

  static constexpr Type untyped(unsigned bits) { return {Untyped, bits}; }
  static constexpr Type predicate() { return {Predicate, 1}; }

  bool isFloat() const { return kind == Float || kind == BFloat; }
  bool isSigned() const { return kind == Signed; }
  unsigned totalBits() const { return isPair ? 2 * bits : bits; }
  Type element() const { return {kind, bits}; }

  /// The sign bit of a signed integer type, and otherwise zero.
  uint64_t signBit() const { return uint64_t(isSigned()) << (bits - 1); }

  /// Maps integers of this type to words that compare as they do.
  uint64_t rank(uint64_t value) const {
    return (value & lowBits(bits)) ^ signBit();
  }

  /// Extends an integer of this type to 64 bits.
  uint64_t extend(uint64_t value) const { return rank(value) - signBit(); }

  Kind kind;
  /// The width of one element.
  unsigned bits;
  bool isPair = false;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_TYPE_H
