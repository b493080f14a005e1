//===- Path.h - Reads the path that a rule has accepted -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_PATH_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_PATH_H

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"

namespace mlir::spec {

/// A request's row of a `[B, N]` path, whose rows may be up to `lastRow`.
struct Path {
  auto tie() { return std::tie(length, last, isSound); }

  static Path scan(Request &request, Value path, Expr lastRow);

  /// Whether a step that took this path can have emitted `count` tokens.
  Expr fits(Expr count) const {
    return isSound & kernel::isWithin(count.toI64() - length.toI64(), 0, 1);
  }

  /// i32s. An empty path's last row is the root's.
  Expr length, last;
  /// Whether it holds increasing rows, and then only -1.
  Expr isSound;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_PATH_H
