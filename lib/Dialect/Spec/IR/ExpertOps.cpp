//===- ExpertOps.cpp - Mixtures of experts --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;

static LogicalResult verifyCounts(Operation *op, int64_t chosen,
                                  int64_t experts) {
  // X1
  if (experts > kMaxExperts)
    return op->emitOpError("takes at most ")
           << kMaxExperts << " experts, not " << experts;
  if (int64_t most = std::min(experts, kMaxChosenExperts); chosen > most)
    return op->emitOpError("can choose at most ")
           << most << " of " << experts << " experts, not " << chosen;
  return success();
}

LogicalResult RouteOp::verify() {
  return verifyCounts(*this, getExperts().getType().getDimSize(1),
                      getLogits().getType().getDimSize(1));
}

//===----------------------------------------------------------------------===//
// GroupedLinearOp
//===----------------------------------------------------------------------===//

int64_t GroupedLinearOp::getNumPanels() {
  return llvm::divideCeilSigned(getType().getDimSize(2),
                                Packing::kPanelOutputs);
}

int64_t GroupedLinearOp::getNumExperts() {
  return getWeight().getType().getNumPanels() /
         (getNumMatrices() * getNumPanels());
}

ArrayRef<int64_t> GroupedLinearOp::getRowShape() {
  return getType().getShape().take_front();
}

LogicalResult GroupedLinearOp::verify() {
  // X2
  PackedType weight = getWeight().getType();
  if (getX().getType().getShape().back() != weight.getNumInputs())
    return emitOpError("has weights of ")
           << weight.getNumInputs() << " inputs, but 'x' is "
           << getX().getType();
  int64_t each = getNumMatrices() * getNumPanels() * Packing::kPanelOutputs;
  if (weight.getNumOutputs() % each != 0)
    return emitOpError("needs weights with ")
           << each << " outputs for each expert, padding included, but has "
           << weight;
  // X3
  if (getBias() && getGated())
    return emitOpError("is gated, so it takes no bias");
  if (getBias() && getBias().getType().getDimSize(0) != getNumExperts())
    return emitOpError("has ") << getNumExperts() << " experts, but 'bias' is "
                               << getBias().getType();
  return verifyCounts(*this, getNumChosen(), getNumExperts());
}

//===----------------------------------------------------------------------===//
// CombineOp
//===----------------------------------------------------------------------===//

LogicalResult CombineOp::verify() {
  // X4
  ArrayRef<int64_t> x = getX().getType().getShape();
  if (ShapedType::isDynamic(x[2]) || x[1] < 1 || x[1] > kMaxChosenExperts)
    return emitOpError("needs 1 to ")
           << kMaxChosenExperts << " results of a static size for each row, "
           << "but 'x' is " << getX().getType();
  if (getWeights().getType().getShape() != x.drop_back() ||
      getType().getShape() != ArrayRef({x[0], x[2]}))
    return emitOpError("needs weights of [B, K] and a result of [B, X] for an "
                       "'x' of [B, K, X]");
  return success();
}

Value CombineOp::buildFormula(ImplicitLocOpBuilder &b) {
  auto sliceAt = [&](TypedValue<RankedTensorType> whole, int64_t k) -> Value {
    RankedTensorType type = whole.getType();
    SmallVector<OpFoldResult> offsets(type.getRank(), b.getIndexAttr(0));
    SmallVector<OpFoldResult> strides(type.getRank(), b.getIndexAttr(1));
    auto sizes = tensor::getMixedSizes(b, b.getLoc(), whole);
    offsets[1] = b.getIndexAttr(k);
    sizes[1] = b.getIndexAttr(1);
    RankedTensorType part = RankedTensorType::Builder(type).dropDim(1);
    return tensor::ExtractSliceOp::create(b, part, whole, offsets, sizes,
                                          strides);
  };
  SmallVector<Value> inputs;
  SmallVector<Attribute> dims;
  for (int64_t k : llvm::seq(getX().getType().getDimSize(1))) {
    inputs.append({sliceAt(getX(), k), sliceAt(getWeights(), k)});
    dims.append({b.getDenseI64ArrayAttr({0, 1}), b.getDenseI64ArrayAttr({0})});
  }
  auto formula = ElementwiseOp::create(b, getType(), inputs);
  formula.setDimsAttr(b.getArrayAttr(dims));

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(formula.getBody());
  Value sum;
  for (ValueRange rest = formula.getBody()->getArguments(); !rest.empty();
       rest = rest.drop_front(2)) {
    Value x = rest[0];
    if (!x.getType().isF32())
      x = arith::ExtFOp::create(b, b.getF32Type(), x);
    Value term = arith::MulFOp::create(b, x, rest[1]);
    sum = sum ? arith::AddFOp::create(b, sum, term) : term;
  }
  if (Type element = getType().getElementType(); !element.isF32())
    sum = arith::TruncFOp::create(b, element, sum);
  YieldOp::create(b, sum);
  return formula;
}
