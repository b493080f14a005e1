//===- Formulas.cpp - Arithmetic on each element of a tensor --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Evaluation.h"
#include "ScalarOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

/// Returns the element of an input that belongs to the result's at `indices`.
static Scalar readInput(const Array &array, Type type, ArrayRef<int64_t> dims,
                        ArrayRef<int64_t> indices, int64_t request = 0) {
  int64_t place = 0;
  for (auto [dim, size] : llvm::zip_equal(dims, array.shape))
    place = place * size + (dim == kRequestDim ? request : indices[dim]);
  double error = array.tolerances.empty() ? 0 : array.tolerances[place];
  if (isa<FloatType>(type))
    return Approx{array.reals[place], error};
  return {APInt(type.getIntOrFloatBitWidth(), array.integers[place],
                /*isSigned=*/true, /*implicitTrunc=*/true),
          error > 0};
}

/// Returns the result's element at `indices`. `read` gives an input's.
static Scalar evaluateFormula(FormulaOpInterface op, ArrayRef<int64_t> indices,
                              function_ref<Scalar(BlockArgument)> read) {
  llvm::SmallDenseMap<Value, Scalar, 16> values;
  for (BlockArgument argument : op.getBody()->getArguments())
    values[argument] = read(argument);
  for (Operation &inner : op.getBody()->without_terminator()) {
    auto operands = llvm::map_to_vector(
        inner.getOperands(), [&](Value value) { return values.at(value); });
    auto index = dyn_cast<IndexOp>(inner);
    values[inner.getResult(0)] =
        index ? Scalar(APInt(64, indices[index.getDim()]).trunc(32))
              : evaluateScalarOp(&inner, operands);
  }
  return values.at(op.getBody()->back().getOperand(0));
}

static void evaluateElementwise(ElementwiseOp op, const Environment &values,
                                Batch &batch) {
  Array &result = batch.written.at(op.getResult());
  SmallVector<int64_t> indices(result.shape.size());
  auto read = [&](BlockArgument argument) {
    unsigned input = argument.getArgNumber();
    return readInput(*values.lookup(op.getInputs()[input]), argument.getType(),
                     op.getOperandDims(input), indices);
  };
  result = {result.shape, {}, {}};
  for (int64_t place : llvm::seq(llvm::product_of(result.shape))) {
    for (size_t dim : llvm::reverse(llvm::seq(indices.size()))) {
      indices[dim] = place % result.shape[dim];
      place /= result.shape[dim];
    }
    Scalar element = evaluateFormula(op, indices, read);
    if (isa<FloatType>(op.getType().getElementType())) {
      result.reals.push_back(element.real.value);
      result.tolerances.push_back(element.real.error);
    } else {
      result.integers.push_back(element.integer.getSExtValue());
      result.tolerances.push_back(element.isUnsure ? INFINITY : 0);
    }
  }
}

static const DefinedWhole<ElementwiseOp, evaluateElementwise>
    kElementwiseReference;

static void applyFormula(MapLogitsOp op, const RowPlace &place, Row &logits) {
  const Request &request = place.request;
  SmallVector<int64_t> indices =
      request.getRowIndices(op.getType().getRank(), place.row);
  int64_t &id = indices.emplace_back();
  auto read = [&](BlockArgument argument) {
    unsigned input = argument.getArgNumber();
    if (input == 0)
      return Scalar(logits[id]);
    return readInput(request.get(op.getInputs()[input]), argument.getType(),
                     op.getOperandDims(input), indices, request.getIndex());
  };
  for (id = 0; id < static_cast<int64_t>(logits.size()); ++id)
    logits[id] = evaluateFormula(op, indices, read).real;
}

static const DefinedOnRow<MapLogitsOp, applyFormula> kMapLogitsReference;
