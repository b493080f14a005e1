//===- ProcessorOps.cpp - Logit processors --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "spec/Support/Limits.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::detail;

static LogicalResult verifyVocabulary(Operation *op, RankedTensorType type,
                                      StringRef subject) {
  int64_t size = type.getShape().back();
  if (size < 1 || size > kMaxVocabulary)
    return op->emitOpError("needs a static vocabulary size from 1 to ")
           << kMaxVocabulary << ", but " << subject << " " << type;
  return success();
}

LogicalResult spec::detail::verifyLogits(LogitProcessorOpInterface op) {
  RankedTensorType type = op.getLogits().getType();
  // P2
  if (op.getRowOffsets() && type.getRank() != 2)
    return op.emitOpError("expects packed logits to be [T, V], but they are ")
           << type;
  return verifyVocabulary(op, type, "the logits are");
}

//===----------------------------------------------------------------------===//
// Processors with one parameter
//===----------------------------------------------------------------------===//

static StringRef getParameterName(Operation *op) {
  return op->getName().stripDialect();
}

static std::optional<double> getConstantParameter(ParameterOpInterface op) {
  APFloat real(0.0F);
  APInt integer;
  if (matchPattern(op.getParameter(), m_ConstantFloat(&real)))
    return real.convertToDouble();
  if (matchPattern(op.getParameter(), m_ConstantInt(&integer)))
    return integer.signedRoundToDouble();
  return std::nullopt;
}

static std::string describe(ParameterRange range) {
  if (range.lowest == -FLT_MAX)
    return "finite";
  std::string low = range.lowest == FLT_MIN
                        ? "above 0"
                        : llvm::formatv("{0:F0} or more", range.lowest).str();
  if (range.highest < INT32_MAX)
    return llvm::formatv("{0} and at most {1:F0}", low, range.highest);
  return range.highest == FLT_MAX ? "finite and " + low : low;
}

LogicalResult spec::detail::verifyParameter(ParameterOpInterface op) {
  ParameterRange range = op.getRange();
  // P1
  if (std::optional<double> value = getConstantParameter(op))
    if (std::isnan(*value) || *value < range.lowest || *value > range.highest)
      return op.emitOpError("needs a ")
             << getParameterName(op) << " that is " << describe(range)
             << ", not " << *value;
  return verifyLogits(op);
}

OpFoldResult spec::detail::foldParameter(ParameterOpInterface op) {
  if (op.getLogits().getType() == op->getResult(0).getType() &&
      getConstantParameter(op) == op.getRange().neutral)
    return op.getLogits();
  return {};
}

LogicalResult spec::detail::unsplatParameter(ParameterOpInterface op,
                                             PatternRewriter &rewriter) {
  SplatElementsAttr splat;
  if (!matchPattern(op.getParameter(), m_Constant(&splat)) ||
      splat.getElementType().isInteger(64))
    return failure();
  Value scalar = arith::ConstantOp::create(rewriter, op.getLoc(),
                                           splat.getSplatValue<TypedAttr>());
  rewriter.modifyOpInPlace(
      op, [&] { op->replaceUsesOfWith(op.getParameter(), scalar); });
  return success();
}

//===----------------------------------------------------------------------===//
// Processors with a value for each token
//===----------------------------------------------------------------------===//

static LogicalResult verifyColumns(LogitProcessorOpInterface op, Value tensor,
                                   StringRef name, int64_t expected) {
  if (getVocabulary(tensor) == expected)
    return success();
  return op.emitOpError("expects the last size of '")
         << name << "' to be " << expected << " for a vocabulary of "
         << getVocabulary(op.getLogits()) << ", but it is " << tensor.getType();
}

LogicalResult BiasOp::verify() {
  if (failed(verifyLogits(*this)))
    return failure();
  // P3
  return verifyColumns(*this, getBias(), "logit_bias",
                       getVocabulary(getLogits()));
}

LogicalResult MaskOp::verify() {
  if (failed(verifyLogits(*this)))
    return failure();
  // P4
  return verifyColumns(*this, getAllowed(), "allowed",
                       llvm::divideCeil(getVocabulary(getLogits()), 32));
}

//===----------------------------------------------------------------------===//
// Vocabularies
//===----------------------------------------------------------------------===//

LogicalResult spec::detail::verifyResizing(LogitProcessorOpInterface op) {
  auto result = cast<RankedTensorType>(op->getResult(0).getType());
  // P5
  if (op.getLogits().getType().getShape().drop_back() !=
      result.getShape().drop_back())
    return op.emitOpError("may change only the last dimension of ")
           << op.getLogits().getType() << ", but gives " << result;
  return failure(failed(verifyLogits(op)) ||
                 failed(verifyVocabulary(op, result, "the result is")));
}

LogicalResult VocabularyOp::verify() {
  if (failed(verifyResizing(*this)))
    return failure();
  // P6
  int64_t size = getSizeAttr().getInt();
  int64_t room =
      std::min(getVocabulary(getLogits()), getVocabulary(getResult()));
  if (size < 1 || size > room)
    return emitOpError("needs a size of 1 or more that fits in ")
           << getLogits().getType() << " and " << getType() << ", not " << size;
  return success();
}

OpFoldResult VocabularyOp::fold(FoldAdaptor) {
  if (getLogits().getType() == getType() &&
      getSizeAttr().getInt() == getVocabulary(getLogits()))
    return getLogits();
  return {};
}

LogicalResult MapVocabularyOp::verify() {
  if (failed(verifyResizing(*this)))
    return failure();
  // P7
  for (auto processor : ProcessorChain(getLogits()).processors) {
    if (!processor.findHistory())
      continue;
    InFlightDiagnostic error = emitOpError(
        "must come before the penalties, whose history holds the target's ids");
    error.attachNote(processor.getLoc()) << "this penalty comes first";
    return error;
  }
  // P3
  return verifyColumns(*this, getD2t(), "d2t", getVocabulary(getLogits()));
}
