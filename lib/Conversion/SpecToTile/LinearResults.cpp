//===- LinearResults.cpp - What a linear op does with its sums ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Activations.h"
#include "Elementwise.h"
#include "Linear.h"
#include "Padded.h"
#include "Runs.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::kInfinity;
using kernel::select;

namespace {
/// The results of one panel.
struct Panel {
  /// Returns a run of a row of y. `column` counts from the panel's start.
  Expr compute(Expr row, Expr column, int64_t length) {
    auto addBias = [&](int64_t layer, Value bias) {
      Expr sums = read(layer, row, column, length);
      return bias ? sums + loadPadded(request.getBuffer(bias), start + column,
                                      length)
                  : sums;
    };
    Expr y = addBias(0, op.getBias());
    if (op.getActivation())
      y = activate(*op.getActivation(), y);
    if (op.getUp())
      y = y * addBias(1, op.getUpBias());
    return y.to(op.getType().getElementType());
  }

  /// Returns a row's greatest result, and the first output that has it.
  std::pair<Expr, Expr> findArgMax(Expr row, int64_t run) {
    kernel::Builder &b = row.getBuilder();
    Expr offsets = b.make<arith::ConstantOp>(
        b.getI32VectorAttr(llvm::to_vector(llvm::seq<int32_t>(run))));
    auto visit = [&](Expr i, const Exprs &best) {
      Expr ids = offsets + (start + i * run);
      Expr values = compute(row, i * run, run).toF32();
      // As +inf, a NaN shows in the maximum.
      values = select(values < kInfinity, values, kInfinity);
      Expr wins = values > best[0];
      wins = wins & (ids < getVocabulary(op.getY()));
      return Exprs{select(wins, values, best[0]), select(wins, ids, best[1])};
    };
    Expr lowest =
        b.constant(kernel::withF32Elements(offsets.getType()), -kInfinity);
    Exprs best =
        b.repeat(b.i32(kPanel / run), {lowest, offsets + start}, visit);

    Expr peak =
        kernel::fold(best[0], [](Expr x, Expr y) { return kernel::max(x, y); });
    Expr ids = select(kernel::equal(best[0], peak), best[1], INT32_MAX);
    return {peak, kernel::fold(ids, [](Expr x, Expr y) {
              return kernel::minUnsigned(x, y);
            })};
  }

  Request &request;
  LinearOp op;
  Expr start;
  ReadSums read;
};
} // namespace

/// A formula that shares a function with the op is the only user of y.
static ElementwiseOp findEpilogue(LinearOp op) {
  return op->use_empty() ? ElementwiseOp()
                         : dyn_cast<ElementwiseOp>(*op->user_begin());
}

void spec::finishPanel(Request &request, LinearOp op, const RowBlock &block,
                       Expr number, const LinearOptions &options,
                       ReadSums read) {
  kernel::Builder &b = request.getBuilder();
  Panel panel{request, op, number * kPanel, read};
  int64_t run = options.outputRun;
  if (op.getArgmax()) {
    Expr y = request.getBuffer(op.getY());
    int64_t numPanels = op.getWeight().getType().getNumPanels();
    tile::threads(block.getCount(), [&](Expr row) {
      // A GPU's thread reads 16 bytes at once, or rows would meet in a bank.
      auto [peak, id] = panel.findArgMax(row, std::max<int64_t>(4, run));
      storeElement(peak.bitcast(b.getI32Type()), y, block.locate(row, number));
      storeElement(id, y, block.locate(row, number + numPanels));
    });
    return;
  }
  tile::threads(block.getCount() * (kPanel / run), [&](Expr item) {
    kernel::Division place = kernel::divide(item, kPanel / run);
    Expr row = place.quotient, column = place.remainder * run;
    b.when(panel.start + column < getVocabulary(op.getY()), [&] {
      Expr y = panel.compute(row, column, run);
      Exprs indices = block.locate(row, panel.start + column);
      if (ElementwiseOp epilogue = findEpilogue(op))
        writeFormulaRun(request, epilogue, {indices, run, op.getY(), y},
                        options.target);
      else
        storeClipped(y, request.getBuffer(op.getY()), indices);
    });
  });
}
