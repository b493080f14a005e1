//===- Padded.h - Runs that may pass the end of their row -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_PADDED_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_PADDED_H

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"

namespace mlir::spec {

inline constexpr int64_t kPanel = Packing::kPanelOutputs;
inline constexpr int64_t kGroup = Packing::kGroupInputs;

/// Reads the bits of `length` floats of a buffer's last dimension, with zeros
/// past its end. The last index is a multiple of `length`.
Expr loadPaddedBits(Expr buffer, ArrayRef<Expr> indices, int64_t length,
                    llvm::MaybeAlign alignment = std::nullopt);
/// The same, as f32s.
Expr loadPadded(Expr buffer, ArrayRef<Expr> indices, int64_t length,
                llvm::MaybeAlign alignment = std::nullopt);

/// Zeroes the elements from `end` on, in a run that starts at `column`. That is
/// a multiple of the run's length, and under `end`.
Expr clearPastEnd(Expr run, Expr column, int64_t end);

/// Writes those of `elements` that fit. The last index is a multiple of their
/// number, and in bounds.
void storeClipped(Expr elements, Value buffer, ArrayRef<Expr> indices);

Expr loadRun(Expr buffer, ArrayRef<Expr> indices, int64_t length,
             llvm::MaybeAlign alignment = std::nullopt);
void storeRun(Expr elements, Value buffer, ArrayRef<Expr> indices,
              llvm::MaybeAlign alignment = std::nullopt);

/// Returns the nearest integer to a float under 2^22, with ties to even.
Expr roundToInteger(Expr value);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_PADDED_H
