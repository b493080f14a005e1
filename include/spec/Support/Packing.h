//===- Packing.h - The layout of packed weights ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SUPPORT_PACKING_H
#define SPEC_SUPPORT_PACKING_H

#include "mlir/IR/BuiltinTypes.h"
#include "spec/Support/Limits.h"

namespace mlir::spec {

/// The sizes of one format of `!spec.packed`, which defines these terms.
class Packing {
public:
  static constexpr int64_t kPanelOutputs = spec::kPanelOutputs;
  static constexpr int64_t kGroupInputs = spec::kGroupInputs;
  static constexpr int64_t kWordBytes = 4;
  static constexpr int64_t kLineBytes = kPanelOutputs * kWordBytes;
  /// Keeps the inverse of a scale finite.
  static constexpr double kMinMagnitude = 0x1p-100;

  static bool isFormat(Type type) {
    return type.isF32() || type.isF16() || type.isBF16() ||
           type.isSignlessInteger(8) || type.isSignlessInteger(4);
  }

  explicit Packing(Type format) : format(format) {}

  Type getFormat() const { return format; }
  bool isQuantized() const { return format.isInteger(); }
  int64_t getBits() const { return format.getIntOrFloatBitWidth(); }
  /// The code that stands for 0.
  int64_t getZeroCode() const { return int64_t{1} << (getBits() - 1); }

  int64_t getNumLines() const { return getBits(); }
  int64_t getInputsPerWord() const { return kGroupInputs / getNumLines(); }
  /// Returns the input of a group that is in field `field` of line `line`.
  int64_t getInput(int64_t line, int64_t field) const {
    return getBits() == 4 ? 4 * line + field / 2 + field % 2 * kGroupInputs / 2
                          : line * getInputsPerWord() + field;
  }

  int64_t getScalesOffset() const { return getNumLines() * kLineBytes; }
  int64_t getBlockBytes() const {
    return getScalesOffset() + (isQuantized() ? 2 * kPanelOutputs : 0);
  }
  int64_t getBlockWords() const { return getBlockBytes() / kWordBytes; }

private:
  Type format;
};

} // namespace mlir::spec

#endif // SPEC_SUPPORT_PACKING_H
