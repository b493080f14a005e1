//===- NormOps.cpp - Norms and rotary position embedding ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "mlir/IR/TypeUtilities.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::detail;

//===----------------------------------------------------------------------===//
// RMSNormOp and LayerNormOp
//===----------------------------------------------------------------------===//

template <typename OpTy>
static LogicalResult verifyNorm(OpTy op) {
  // N1
  ArrayRef<int64_t> shape = op.getX().getType().getShape();
  if (op.getType().getShape() != shape)
    return op.emitOpError("gives ")
           << op.getType().clone(shape) << ", not " << op.getType();
  // N2
  if (!op.getEpsilon().isFinite() || op.getEpsilon().convertToFloat() < 0)
    return op.emitOpError("needs an epsilon that is finite and not negative");
  return success();
}

LogicalResult RMSNormOp::verify() {
  // N3
  if (getPlusOne() && getRoundFirst())
    return emitOpError("takes plus_one or round_first, not both");
  if ((getPlusOne() || getRoundFirst()) && !getWeight())
    return emitOpError("has ")
           << (getPlusOne() ? "plus_one" : "round_first") << ", but no weight";
  return verifyNorm(*this);
}

LogicalResult LayerNormOp::verify() { return verifyNorm(*this); }

//===----------------------------------------------------------------------===//
// RotaryOp
//===----------------------------------------------------------------------===//

LogicalResult RotaryOp::verify() {
  // N4
  ArrayRef<int64_t> tokens = getType().getShape().drop_back(2);
  RankedTensorType positions = getPositions().getType();
  if (failed(verifyCompatibleShape(positions.getShape(), tokens)))
    return emitOpError("needs a position for each token, as in ")
           << positions.clone(tokens) << ", but has " << positions;
  // N5
  int64_t size = getType().getShape().back();
  if (size % 2 != 0)
    return emitOpError("needs an even head size, not ") << size;
  if (int64_t most = std::min(size / 2, kMaxRotaryPairs); getNumPairs() > most)
    return emitOpError("can turn at most ")
           << most << " pairs of a head of " << size << ", but has "
           << getNumPairs() << " frequencies";
  return success();
}

std::optional<StringRef> RotaryOp::refuseProducer(OpOperand &operand) {
  if (&operand == &getXMutable() && isNormalized(operand.get()))
    return std::nullopt;
  return "a rotary op computes only a norm of its 'x'";
}
