//===- DraftOps.cpp - Ops that propose tokens -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::detail;

static DrawnAttr describe(Operation *op, Method method,
                          Edit edit = Edit::None) {
  return DrawnAttr::get(op->getContext(), method, edit);
}

/// Type inference runs before an attribute's constraint is checked.
static int64_t getCountOrDynamic(IntegerAttr count) {
  int64_t value = count ? count.getValue().trySExtValue().value_or(0) : 0;
  return value >= 1 && value <= kMaxDrafts ? value : ShapedType::kDynamic;
}

//===----------------------------------------------------------------------===//
// Drafting from logits
//===----------------------------------------------------------------------===//

LogicalResult DraftOp::inferReturnTypes(MLIRContext *context,
                                        std::optional<Location> loc,
                                        Adaptor adaptor,
                                        SmallVectorImpl<Type> &types) {
  types.assign(2,
               getI32Tensor(context, getSizeOrDynamic(adaptor.getSeeds(), 0)));
  return success();
}

DrawnAttr DraftOp::getDrawn() { return describe(*this, Method::Sampled); }

LogicalResult DraftOp::verify() {
  // D1
  return verifyPacking(*this, getLogits(), /*offsets=*/nullptr);
}

LogicalResult DraftSiblingsOp::inferReturnTypes(MLIRContext *context,
                                                std::optional<Location> loc,
                                                Adaptor adaptor,
                                                SmallVectorImpl<Type> &types) {
  int64_t batch = getSizeOrDynamic(adaptor.getSeeds(), 0);
  int64_t count = getCountOrDynamic(adaptor.getCountAttr());
  types.assign(
      {getI32Tensor(context, {batch, count}), getI32Tensor(context, batch)});
  return success();
}

DrawnAttr DraftSiblingsOp::getDrawn() {
  return describe(*this, getWithoutReplacement() ? Method::WithoutReplacement
                                                 : Method::Sampled);
}

LogicalResult DraftSiblingsOp::verify() {
  // D1
  return verifyPacking(*this, getLogits(), /*offsets=*/nullptr);
}

LogicalResult DraftTopKOp::inferReturnTypes(MLIRContext *context,
                                            std::optional<Location> loc,
                                            Adaptor adaptor,
                                            SmallVectorImpl<Type> &types) {
  int64_t batch = getSizeOrDynamic(adaptor.getLogits(), 0);
  int64_t count = getCountOrDynamic(adaptor.getCountAttr());
  types.assign({getI32Tensor(context, {batch, count}),
                getF32Tensor(context, {batch, count}),
                getI32Tensor(context, batch)});
  return success();
}

DrawnAttr DraftTopKOp::getDrawn() { return describe(*this, Method::Chosen); }

LogicalResult DraftTopKOp::verify() {
  // D1
  return verifyPacking(*this, getLogits(), /*offsets=*/nullptr);
}

//===----------------------------------------------------------------------===//
// Trees of candidates
//===----------------------------------------------------------------------===//

static LogicalResult verifyCandidates(Operation *op, int64_t candidates,
                                      int64_t kept) {
  // D2
  if (candidates < kept || candidates > kMaxCandidates)
    return op->emitOpError("keeps ")
           << kept << " nodes, so it needs from " << kept << " to "
           << kMaxCandidates << " candidates, not " << candidates;
  return success();
}

LogicalResult ExpandOp::inferReturnTypes(MLIRContext *context,
                                         std::optional<Location> loc,
                                         Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  auto level = llvm::map_to_vector(llvm::seq(3), [&](int dim) {
    return getSizeOrDynamic(adaptor.getTokens(), dim);
  });
  int64_t next[] = {level[0], getCountOrDynamic(adaptor.getWidthAttr())};
  Type ids = getI32Tensor(context, next);
  types.assign({getI32Tensor(context, level), getF32Tensor(context, level), ids,
                ids, getF32Tensor(context, next), ids,
                getI32Tensor(context, level[0])});
  return success();
}

DrawnAttr ExpandOp::getDrawn() { return describe(*this, Method::Chosen); }

LogicalResult ExpandOp::verify() {
  return verifyCandidates(
      *this, llvm::product_of(getTokens().getType().getShape().drop_front()),
      getWidth());
}

LogicalResult RerankOp::inferReturnTypes(MLIRContext *context,
                                         std::optional<Location> loc,
                                         Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  int64_t batch = getSizeOrDynamic(adaptor.getCandidateTokens(), 0);
  int64_t count = getCountOrDynamic(adaptor.getCountAttr());
  if (ShapedType::isDynamic(count))
    return emitOptionalError(loc, "spec.rerank keeps 1 to ", kMaxDrafts,
                             " nodes");
  Type perDraft = getI32Tensor(context, {batch, count});
  types.assign({perDraft, perDraft, getI32Tensor(context, {batch, count + 1}),
                getI32Tensor(context, {batch, count + 1, count / 32 + 1}),
                getI32Tensor(context, batch)});
  return success();
}

DrawnAttr RerankOp::getDrawn() {
  SmallVector<Origin> origins = findOrigins(getCandidateTokensMutable());
  DrawnAttr first = origins.empty() ? DrawnAttr() : origins[0].drawn;
  return describe(*this, first ? first.getMethod() : Method::Chosen,
                  Edit::Reranked);
}

LogicalResult RerankOp::verify() {
  return verifyCandidates(*this, getCandidateTokens().getType().getDimSize(1),
                          getCount());
}

//===----------------------------------------------------------------------===//
// N-grams
//===----------------------------------------------------------------------===//

LogicalResult DraftNgramOp::inferReturnTypes(MLIRContext *context,
                                             std::optional<Location> loc,
                                             Adaptor adaptor,
                                             SmallVectorImpl<Type> &types) {
  int64_t batch = getSizeOrDynamic(adaptor.getLengths(), 0);
  types.assign({getI32Tensor(context, {batch, ShapedType::kDynamic}),
                getI32Tensor(context, batch)});
  return success();
}

DrawnAttr DraftNgramOp::getDrawn() { return describe(*this, Method::Chosen); }
