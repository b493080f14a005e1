//===- Compaction.h - Scatters from a packed list -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_DIALECT_ROW_TRANSFORMS_COMPACTION_H
#define SPEC_LIB_DIALECT_ROW_TRANSFORMS_COMPACTION_H

#include "Tiles.h"

namespace mlir::row {

/// Builds a scatter for one lane in two halves. The first lists the elements
/// under the mask, and the second computes values and indices from that list.
/// Fails, and builds nothing, unless those follow from f32 rows that the mask
/// needs anyway.
LogicalResult buildCompactScatter(kernel::Builder &b, ScatterOp op,
                                  Tile::Options options);

} // namespace mlir::row

#endif // SPEC_LIB_DIALECT_ROW_TRANSFORMS_COMPACTION_H
