//===- ExpertGroups.h - Sorts a block's choices by expert -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_EXPERTGROUPS_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_EXPERTGROUPS_H

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"

namespace mlir::spec {

/// A *pair* is a row and one of its choices, and is numbered row by row. Sorted
/// by expert, each pair has a *place*. A *piece* is a range of places that
/// share an expert, and that one pass over its weights serves.
class ExpertGroups {
public:
  struct Piece {
    Expr expert, firstPlace, size;
  };

  /// Builds a job that sorts `numPairs` pairs. `readExpert` must give an
  /// expert.
  ExpertGroups(Request &request, int64_t numExperts, Expr numPairs,
               int64_t maxPairs, int64_t maxPieceSize,
               function_ref<Expr(Expr pair)> readExpert);

  int64_t getMaxPieces() const { return maxPieces; }
  Expr countPieces() const;
  Piece getPiece(Expr number) const;
  Expr getPlace(Expr pair) const;
  Expr getPair(Expr place) const;

private:
  /// Fills `places` and `pairs`, and notes each expert's range of places.
  void sort(Expr experts, Expr numPairs, Expr starts, Expr sizes);
  void cutPieces(Expr starts, Expr sizes);

  kernel::Builder &b;
  int64_t numExperts, maxPieceSize, maxPieces;
  Expr places, pairs, pieces, numPieces;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_EXPERTGROUPS_H
