//===- MapLogits.cpp - A formula as a logit processor ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Processors.h"
#include "spec/Conversion/SpecToKernel/Formula.h"

using namespace mlir;
using namespace mlir::spec;

namespace {
struct MapLogitsLowering
    : ProcessorLoweringInterface::ExternalModel<MapLogitsLowering,
                                                MapLogitsOp> {
  Logits buildRow(Operation *operation, Request &request, const Logits &logits,
                  Expr row, Expr) const {
    auto op = cast<MapLogitsOp>(operation);
    kernel::Builder &b = request.getBuilder();
    int64_t lastDim = op.getType().getRank() - 1;
    Exprs place = b.wrap(request.locateRow(op.getResult(), row));

    auto read = [&](unsigned number) {
      Value input = op.getInputs()[number];
      // They were widened from this type, so nothing is rounded.
      if (number == 0)
        return logits.values.to(getElementTypeOrSelf(input));
      SmallVector<int64_t> dims = op.getOperandDims(number);
      Exprs own = llvm::map_to_vector(dims, [&](int64_t dim) {
        return dim == kRequestDim ? request.getIndex() : place[dim];
      });
      if (dims.empty())
        return request.getBuffer(input);
      if (dims.back() != lastDim)
        return b.load(request.getBuffer(input), own);
      return request.readRowAt(input, ArrayRef(own).drop_back());
    };
    auto getIndex = [&](int64_t dim) {
      return dim == lastDim ? row::iota(b.i32(0), logits.getLength())
                            : place[dim];
    };
    Type element = op.getType().getElementType();
    Expr results = buildFormula(
        b, op, kernel::withElements(logits.values.getType(), element),
        {read, getIndex});

    // Narrow results are keys, as they would be if they came from memory.
    Logits mapped = logits.withNewOrder(results.toF32());
    if (!element.isF32())
      mapped.keys = results;
    return mapped;
  }
};
} // namespace

static const Attachment<MapLogitsOp, MapLogitsLowering> kMapLogitsLowering;
