//===- LoweringInterfaces.h - How a step op lowers ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_SPECTOKERNEL_LOWERINGINTERFACES_H
#define SPEC_CONVERSION_SPECTOKERNEL_LOWERINGINTERFACES_H

#include "spec/Conversion/SpecToKernel/Request.h"
#include "spec/Conversion/SpecToKernel/Tuner.h"
#include "spec/Dialect/Spec/IR/Attachment.h"

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h.inc"

namespace mlir::spec {

namespace detail {
template <typename OpTy, auto Build>
struct RowModel
    : RowLoweringInterface::ExternalModel<RowModel<OpTy, Build>, OpTy> {
  void buildRowProgram(Operation *op, Request &request) const {
    Build(request, cast<OpTy>(op));
  }
};

template <typename OpTy, auto Build, auto Differs>
struct TileModel
    : TileLoweringInterface::ExternalModel<TileModel<OpTy, Build, Differs>,
                                           OpTy> {
  void buildTileProgram(Operation *op, Request &request, Tuner &tuner) const {
    Build(request, cast<OpTy>(op), tuner);
  }
  bool lowersDifferently(Operation *op, const Target &target,
                         const Target &lower) const {
    return Differs(cast<OpTy>(op), target, lower);
  }
};

template <typename OpTy>
bool neverDiffers(OpTy, const Target &, const Target &) {
  return false;
}
} // namespace detail

/// Each makes a function the lowering of an op:
///
///     static const LowersToTiles<EmbedOp, lowerEmbed> kEmbedLowering;
template <typename OpTy, void (*Build)(Request &, OpTy)>
using LowersToRows = Attachment<OpTy, detail::RowModel<OpTy, Build>>;

template <typename OpTy, void (*Build)(Request &, OpTy, Tuner &),
          bool (*Differs)(OpTy, const Target &, const Target &) =
              detail::neverDiffers<OpTy>>
using LowersToTiles = Attachment<OpTy, detail::TileModel<OpTy, Build, Differs>>;

} // namespace mlir::spec

#endif // SPEC_CONVERSION_SPECTOKERNEL_LOWERINGINTERFACES_H
