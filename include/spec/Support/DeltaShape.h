//===- DeltaShape.h - The sizes of a gated delta net's layer --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SUPPORT_DELTASHAPE_H
#define SPEC_SUPPORT_DELTASHAPE_H

#include "spec/Support/Limits.h"
#include "llvm/Support/MathExtras.h"

namespace mlir::spec {

/// The sizes that `spec.tree_delta_rule` defines, and where the parts of a
/// row's channels and of its record start.
struct DeltaShape {
  /// The value heads that share a key head.
  int64_t getGroup() const { return valueHeads / keyHeads; }

  int64_t getKeyChannel() const { return keyHeads * keySize; }
  int64_t getValueChannel() const { return 2 * getKeyChannel(); }
  int64_t getNumChannels() const {
    return getValueChannel() + valueHeads * valueSize;
  }

  // A record starts with the row's normalised keys.
  int64_t getDeltasField() const { return keyHeads * keySize; }
  /// The row's channels before the convolution.
  int64_t getInputsField() const {
    return getDeltasField() + valueHeads * valueSize;
  }
  int64_t getDecaysField() const { return getInputsField() + getNumChannels(); }
  /// The number of the parent's record, or -1.
  int64_t getParentField() const { return getDecaysField() + valueHeads; }
  /// In a state's first record, how many of its records are valid.
  int64_t getCountField() const { return getParentField() + 1; }
  int64_t getRecordSize() const {
    return llvm::divideCeilSigned(getCountField() + 1, kRecordStep) *
           kRecordStep;
  }

  int64_t keyHeads, valueHeads, keySize, valueSize;
  /// W-1: the rows of a convolution's state.
  int64_t lag;
};

} // namespace mlir::spec

#endif // SPEC_SUPPORT_DELTASHAPE_H
