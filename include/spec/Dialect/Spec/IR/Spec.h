//===- Spec.h - The spec dialect ------------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_SPEC_H
#define SPEC_DIALECT_SPEC_IR_SPEC_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "spec/Dialect/Spec/IR/Dispatch.h"
#include "spec/Support/DeltaShape.h"
#include "spec/Support/Packing.h"

#include <cfloat>

#include "spec/Dialect/Spec/IR/SpecEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "spec/Dialect/Spec/IR/SpecAttributes.h.inc"

#define GET_TYPEDEF_CLASSES
#include "spec/Dialect/Spec/IR/SpecTypes.h.inc"

#include "spec/Dialect/Spec/IR/SpecDialect.h.inc"

namespace mlir::spec {

/// Both bounds are allowed. A `neutral` parameter changes nothing.
struct ParameterRange {
  double lowest, highest, neutral;
};

/// How an op finds a request's rows and their slots. Absent operands are null.
struct SlotOperands {
  ArrayRef<int64_t> getCacheShape() const {
    return cast<ShapedType>(cache.getType()).getShape();
  }
  int64_t getSlotDim() const { return isHND ? 2 : 1; }
  int64_t getNumHeads() const { return getCacheShape()[isHND ? 1 : 2]; }
  int64_t getHeadSize() const { return getCacheShape().back(); }

  /// Any one of the op's caches.
  Value cache;
  /// A `[B, N+1, ...]` or `[T, ...]` operand.
  Value rows;
  Value contextLens, lastPageLens, pageTable, pageIndices, pageOffsets;
  Value rowOffsets, maxDrafts;
  bool isHND;
};

/// How an op finds a request's state in one recurrent layer. The last two may
/// be null.
struct StateOperands {
  DeltaShape getShape() const;

  Value state, convState, records;
  Value stateIds, pending;
};

/// Among the dimensions of a formula's input, this one is indexed by the
/// request that a row of logits belongs to.
inline constexpr int64_t kRequestDim = -1;

inline bool isHistory(Value value) { return isa<HistoryType>(value.getType()); }

/// Returns a tensor type with f32 elements, and any other type as it is.
Type withF32Elements(Type type);

/// Returns what callers pass for packed weights, or for an element of a list,
/// and any other type as it is.
Type getStorageType(Type type);

/// Returns the type of `spec.to_maxima` for such logits.
RankedTensorType getMaximaType(RankedTensorType logits);

template <typename OpTy>
struct LeavesPadding : OpTrait::TraitBase<OpTy, LeavesPadding> {};

namespace detail {
Type withI32Elements(Type type);
LogicalResult verifyInputDims(Operation *formula);
} // namespace detail

} // namespace mlir::spec

#include "spec/Dialect/Spec/IR/SpecInterfaces.h.inc"

#define GET_OP_CLASSES
#include "spec/Dialect/Spec/IR/SpecOps.h.inc"

namespace mlir::spec {

/// Raw logits and the processors that they pass through, in that order.
struct ProcessorChain {
  explicit ProcessorChain(Value processed);

  Value raw;
  SmallVector<LogitProcessorOpInterface> processors;
};

/// Whether `op` only changes which tokens the columns stand for.
inline bool isVocabularyProcessor(Operation *op) {
  return isa<VocabularyOp, MapVocabularyOp, ShardOp>(op);
}

/// Whether the processor `op` gives logits that still count as unprocessed.
inline bool keepsLogitsRaw(Operation *op) {
  auto map = dyn_cast<MapLogitsOp>(op);
  return map ? map.getRaw() : isVocabularyProcessor(op);
}

/// Whether a formula can hold `op`, or its like on the elements of tensors.
bool fitsFormula(Operation *op);
/// Reports why it cannot.
LogicalResult verifyFitsFormula(Operation *op);

inline int64_t getVocabulary(Value logits) {
  return cast<ShapedType>(logits.getType()).getShape().back();
}

/// Returns N if a type or a constant fixes it.
std::optional<int64_t> getStaticNumDrafts(PortsOpInterface op);

/// How some draft tokens came about, and the value that says so.
struct Origin {
  /// Null if the source is written after its use, as only invalid IR has it.
  DrawnAttr drawn;
  Value source;
};

/// Returns what `tokens` say of themselves, as a draft op's result or as an
/// argument with a `spec.drawn`, or null.
DrawnAttr getDeclaredOrigin(Value tokens);

/// Follows the tokens that `use` reads back to the values that declare one.
SmallVector<Origin> findOrigins(OpOperand &use);

/// Reports a rule that would bias the output for drafts of this origin.
LogicalResult verifyIsLossless(AcceptOp op, Origin origin);

} // namespace mlir::spec

#endif // SPEC_DIALECT_SPEC_IR_SPEC_H
