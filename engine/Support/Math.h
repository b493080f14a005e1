//===- Math.h - Rounding --------------------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_SUPPORT_MATH_H
#define SPEC_ENGINE_SUPPORT_MATH_H

#include <cstdint>

namespace spec::engine {

constexpr int64_t divideUp(int64_t count, int64_t unit) {
  return (count + unit - 1) / unit;
}

constexpr int64_t roundUp(int64_t count, int64_t unit) {
  return divideUp(count, unit) * unit;
}

/// A size that follows a text's length is rounded so, and then seldom changes.
constexpr int64_t roundUpToPowerOfTwo(int64_t count) {
  int64_t power = 1;
  while (power < count)
    power *= 2;
  return power;
}

} // namespace spec::engine

#endif // SPEC_ENGINE_SUPPORT_MATH_H
