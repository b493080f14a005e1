//===- ProgramRules.cpp - What a program may hold -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "spec/Dialect/Spec/Analysis/EntryPoint.h"
#include "spec/Dialect/Spec/Analysis/Flow.h"
#include "spec/Dialect/Spec/Analysis/KernelSource.h"
#include "spec/library_format.h"

using namespace mlir;
using namespace mlir::spec;

static bool isStorable(Type type) {
  auto shaped = dyn_cast<ShapedType>(getStorageType(type));
  if (!shaped || isa<VectorType>(shaped) || !shaped.hasRank() ||
      shaped.getRank() < 1 || shaped.getRank() > SPEC_MAX_RANK)
    return false;
  if (auto tensor = dyn_cast<RankedTensorType>(shaped);
      tensor && tensor.getEncoding())
    return false;
  Type element = shaped.getElementType();
  return isa<Float32Type, Float16Type, BFloat16Type, Float8E4M3FNType>(
             element) ||
         element.isSignlessInteger(8) || element.isSignlessInteger(32) ||
         element.isSignlessInteger(64);
}

static bool isStorableTensor(Type type) {
  return isa<TensorType, PackedType>(type) && isStorable(type);
}

static constexpr StringRef kTensorRule =
    "a tensor has 1 to 5 dimensions of f32, f16, bf16, f8E4M3FN, i8, i32 or "
    "i64";

static LogicalResult verifySignature(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments()) {
    Type type = argument.getType();
    if (!isStorable(type) && !type.isF32() && !type.isSignlessInteger(32) &&
        !type.isSignlessInteger(64))
      return emitError(argument.getLoc(), "an entry point cannot take ")
             << type << ": a scalar is an i32, an i64 or an f32, and "
             << kTensorRule;
  }
  for (Type type : function.getResultTypes())
    if (!isStorableTensor(type))
      return function.emitError("an entry point cannot return ")
             << type << ": it returns tensors and packed weights, and updates "
             << "memrefs in place";
  return success();
}

/// Returns what to write instead of an op that a program cannot hold.
static StringRef suggestFor(Operation *op) {
  if (isa<tensor::ExtractOp>(op))
    return "the host enqueues kernels without reading their results; keep the "
           "value in a tensor, with tensor.extract_slice";
  if (isa<scf::SCFDialect>(op->getDialect()))
    return "its only control flow is scf.for; choose between tensors with "
           "arith.select, or let a loop run zero times";
  if (isa<arith::SelectOp>(op) &&
      isa<PackedType, MemRefType>(op->getResult(0).getType()))
    return "choose weights or a cache from a list, with spec.element";
  if (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()))
    return "on scalars it has only addi, subi, muli, divsi, remsi, minsi, "
           "maxsi, signed cmpi, select and index_cast, on i32 and index; "
           "compute this on tensors, or pass it as an argument";
  if (isa<tensor::TensorDialect>(op->getDialect()))
    return "of the tensor dialect it has cast, collapse_shape, concat, dim, "
           "empty, expand_shape, extract_slice, insert_slice and splat";
  return "it holds spec ops, calls, scf.for, and ops of arith, math and tensor";
}

static LogicalResult verifyLoop(scf::ForOp loop) {
  Type counter = loop.getInductionVar().getType();
  if ((!counter.isIndex() && !counter.isInteger(32)) || loop.getUnsignedCmp())
    return loop.emitOpError("must count in index or in signed i32");
  for (Type type : loop.getResultTypes())
    if (!isStorableTensor(type))
      return loop.emitOpError("cannot carry ")
             << type << ": it carries tensors; compute a number from the "
             << "counter, and use a memref or a list directly";
  int nesting = 0;
  for (Operation *op = loop; isa<scf::ForOp>(op); op = op->getParentOp())
    if (++nesting > SPEC_MAX_NESTING)
      return loop.emitOpError("is nested more than ")
             << SPEC_MAX_NESTING << " deep";
  return success();
}

/// A processor only describes a row to the op that sweeps it.
static LogicalResult verifyProcessorUses(Operation *op) {
  for (OpOperand &use : op->getUses()) {
    Operation *user = use.getOwner();
    if (isa<tensor::DimOp>(user) ||
        (isa<LogitProcessorOpInterface>(user) && use.getOperandNumber() == 0) ||
        (isa<StepOpInterface>(user) &&
         llvm::any_of(cast<PortsOpInterface>(user).getPorts(),
                      [&](const Port &port) {
                        return port.value == use.get() &&
                               port.dims.back().extent == Extent::Vocabulary;
                      })))
      continue;
    InFlightDiagnostic error = op->emitOpError(
        "gives logits that are never written to memory, so they can only go to "
        "another processor or to a draft or accept op; use the raw logits "
        "here, and process them just before that op");
    error.attachNote(user->getLoc()) << "they are used here";
    return error;
  }
  return success();
}

static LogicalResult verifyProgramOp(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return verifyLoop(loop);
  if (isa<LogitProcessorOpInterface>(op))
    return verifyProcessorUses(op);
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    std::optional<int64_t> index = dim.getConstantIndex();
    if (!index || *index < 0 || *index >= dim.getSource().getType().getRank())
      return op->emitOpError("needs a constant that names a dimension");
  }
  if (auto slice = dyn_cast<OffsetSizeAndStrideOpInterface>(op);
      slice && isRearrangement(op) &&
      llvm::any_of(slice.getStaticStrides(), [](int64_t s) { return s < 1; }))
    return op->emitOpError("needs steps that are positive constants");
  if (isRearrangement(op) && !isStorable(op->getResultTypes().front()))
    return op->emitOpError("cannot give ")
           << op->getResultTypes().front() << ": " << kTensorRule;
  if (isa<arith::ConstantOp>(op) && isa<ShapedType>(op->getResultTypes()[0]))
    return op->emitOpError("must be an argument of the entry point: a library "
                           "holds no tensors");
  if (auto call = dyn_cast<func::CallOp>(op)) {
    auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
        op, call.getCalleeAttr());
    return KernelSource::analyze(callee);
  }
  if (isHostArithmetic(op) || isRearrangement(op) ||
      isa<StepOpInterface, HistoryOp, GroupOp, AssumeDrawnOp, arith::ConstantOp,
          scf::YieldOp, func::ReturnOp>(op))
    return success();
  return op->emitOpError("cannot be part of a program: ") << suggestFor(op);
}

/// The host repeats the call for each round, and would repeat all else too.
static LogicalResult verifyGroupIsAlone(func::FuncOp function) {
  GroupOp group;
  function.walk([&](GroupOp op) { group = group ? group : op; });
  if (!group)
    return success();
  Operation *step = nullptr;
  WalkResult result = function.walk([&](Operation *op) -> WalkResult {
    // G3
    if (isa<GroupOp>(op) && op != group)
      return op->emitOpError("is a second group, but an entry point has one");
    if (isa<scf::ForOp>(op) ||
        (isa<StepOpInterface>(op) && std::exchange(step, op)))
      return op->emitOpError("needs an entry point of its own: one with a "
                             "spec.group is called once for each round");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

LogicalResult spec::verifyIsProgram(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("an entry point needs a body of one block");
  if (failed(verifySignature(function)))
    return failure();
  WalkResult result =
      function.getBody().walk<WalkOrder::PreOrder>([](Operation *op) {
        if (failed(verifyProgramOp(op)))
          return WalkResult::interrupt();
        return isa<scf::ForOp>(op) ? WalkResult::advance() : WalkResult::skip();
      });
  return failure(result.wasInterrupted() ||
                 failed(verifyGroupIsAlone(function)));
}
