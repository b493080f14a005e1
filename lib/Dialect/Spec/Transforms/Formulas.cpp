//===- Formulas.cpp - Joins formulas into one -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Formulas.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace mlir::spec;

Value spec::buildScalarOp(OpBuilder &builder, Operation *op,
                          ValueRange operands) {
  SmallVector<NamedAttribute> attributes;
  if (Attribute predicate = op->getAttr("predicate"))
    attributes.emplace_back("predicate", predicate);
  if (Attribute value; matchPattern(op, m_Constant(&value))) {
    auto splat = dyn_cast<SplatElementsAttr>(value);
    attributes.emplace_back("value",
                            splat ? splat.getSplatValue<Attribute>() : value);
  }
  return builder
      .create(op->getLoc(), op->getName().getIdentifier(), operands,
              getElementTypeOrSelf(op->getResult(0)), attributes)
      ->getResult(0);
}

FormulaEditor::FormulaEditor(FormulaOpInterface op)
    : op(op), builder(op.getContext()) {
  if (auto step = dyn_cast<ElementwiseOp>(*op))
    for (auto [dim, size] : llvm::zip(step.getSizedDims(), step.getSizes()))
      sizes[dim] = size;
}

Value FormulaEditor::addInput(Value input, ArrayRef<int64_t> dims) {
  // A chain of squares would otherwise double the inputs at each step.
  for (auto [index, known] : llvm::enumerate(op.getInputs()))
    if (known == input && dims == ArrayRef(op.getOperandDims(index)))
      return op.getBody()->getArgument(index);
  auto lists = llvm::to_vector(op.getDims());
  lists.push_back(builder.getDenseI64ArrayAttr(dims));
  op.setDimsAttr(builder.getArrayAttr(lists));
  op.getInputsMutable().append(input);
  return op.getBody()->addArgument(getElementTypeOrSelf(input), input.getLoc());
}

void FormulaEditor::eraseInput(unsigned input) {
  auto lists = llvm::to_vector(op.getDims());
  lists.erase(lists.begin() + input);
  op.setDimsAttr(builder.getArrayAttr(lists));
  op.getInputsMutable().erase(input);
  op.getBody()->eraseArgument(input);
}

Value FormulaEditor::inlineFormula(ElementwiseOp producer,
                                   ArrayRef<int64_t> outerDims) {
  for (auto [dim, size] :
       llvm::zip_equal(producer.getSizedDims(), producer.getSizes()))
    sizes[outerDims[dim]] = size;
  IRMapping copies;
  for (auto [index, input] : llvm::enumerate(producer.getInputs())) {
    auto dims =
        llvm::map_to_vector(producer.getOperandDims(index), [&](int64_t dim) {
          return dim == kRequestDim ? dim : outerDims[dim];
        });
    copies.map(producer.getBody()->getArgument(index), addInput(input, dims));
  }
  for (Operation &inner : producer.getBody()->without_terminator())
    if (auto index = dyn_cast<IndexOp>(builder.clone(inner, copies)))
      index.setDim(outerDims[index.getDim()]);
  return copies.lookup(producer.getBody()->back().getOperand(0));
}

Value FormulaEditor::inlineScalarOp(Operation *producer) {
  auto operands =
      llvm::map_to_vector(producer->getOperands(),
                          [&](Value value) { return addInput(value, {}); });
  return buildScalarOp(builder, producer, operands);
}

void FormulaEditor::absorb(unsigned input) {
  Value value = op.getInputs()[input];
  SmallVector<int64_t> dims = op.getOperandDims(input);
  // The result's type may leave open a size that this input's type gives.
  if (auto type = dyn_cast<RankedTensorType>(value.getType()))
    for (auto [dim, size] : llvm::zip_equal(dims, type.getShape()))
      if (ShapedType::isStatic(size))
        sizes[dim] = builder.getIndexAttr(size);

  builder.setInsertionPointToStart(op.getBody());
  auto formula = value.getDefiningOp<ElementwiseOp>();
  op.getBody()->getArgument(input).replaceAllUsesWith(
      formula ? inlineFormula(formula, dims)
              : inlineScalarOp(value.getDefiningOp()));
  eraseInput(input);
}

void FormulaEditor::joinEqualInputs() {
  DenseMap<std::pair<Value, Attribute>, Value> firsts;
  for (auto [input, dims, argument] : llvm::zip_equal(
           op.getInputs(), op.getDims(), op.getBody()->getArguments())) {
    auto [first, isFirst] = firsts.try_emplace({input, dims}, argument);
    if (!isFirst)
      argument.replaceAllUsesWith(first->second);
  }
}

/// Whether the result has a dynamic size that only this input gives.
bool FormulaEditor::givesOnlySize(unsigned input) {
  return llvm::any_of(op.getOperandDims(input), [&](int64_t dim) {
    auto gives = [&](unsigned other) {
      return other != input &&
             llvm::is_contained(op.getOperandDims(other), dim);
    };
    return dim != kRequestDim && op.getResultType().isDynamicDim(dim) &&
           llvm::none_of(llvm::seq<unsigned>(op.getInputs().size()), gives);
  });
}

void FormulaEditor::finish() {
  joinEqualInputs();
  IRRewriter rewriter(builder.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, op);
  for (Operation &inner :
       llvm::make_early_inc_range(llvm::reverse(*op.getBody())))
    if (isOpTriviallyDead(&inner))
      inner.erase();
  for (unsigned input : llvm::reverse(
           llvm::seq<unsigned>(getFirstInput(), op.getInputs().size())))
    if (op.getBody()->getArgument(input).use_empty() && !givesOnlySize(input))
      eraseInput(input);

  if (auto step = dyn_cast<ElementwiseOp>(*op)) {
    builder.setInsertionPoint(op);
    step.getSizesMutable().assign(
        llvm::map_to_vector(step.getSizedDims(), [&](int64_t dim) {
          return getValueOrCreateConstantIndexOp(builder, op.getLoc(),
                                                 sizes.at(dim));
        }));
  }
}

static bool holdsLogits(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && llvm::is_contained({2, 3}, tensor.getRank()) &&
         isa<Float32Type, Float16Type, BFloat16Type>(tensor.getElementType());
}

bool spec::couldBeLogits(ElementwiseOp op, unsigned input) {
  Type type = op.getInputs()[input].getType();
  return !op.isPerRequest(input) && holdsLogits(type) &&
         holdsLogits(op.getType()) &&
         withF32Elements(type) == withF32Elements(op.getType());
}

MapLogitsOp spec::replaceByProcessor(ElementwiseOp op, unsigned logits,
                                     Value rowOffsets, bool isRaw) {
  auto inputs = llvm::to_vector(op.getInputs());
  auto dims = llvm::to_vector(op.getDims());
  auto moveToFront = [&](auto &list) {
    std::rotate(list.begin(), list.begin() + logits, list.begin() + logits + 1);
  };
  moveToFront(inputs);
  moveToFront(dims);
  Block *body = op.getBody();
  BlockArgument logit = body->getArgument(logits);
  logit.replaceAllUsesWith(
      body->insertArgument(0U, logit.getType(), logit.getLoc()));
  body->eraseArgument(logits + 1);

  IRRewriter rewriter(op);
  auto map =
      MapLogitsOp::create(rewriter, op.getLoc(), op.getType(), inputs,
                          rewriter.getArrayAttr(dims), rowOffsets, isRaw);
  map.getRegion().takeBody(op.getRegion());
  rewriter.replaceOp(op, map);
  return map;
}
