//===- ElementwiseOps.cpp - Arithmetic on each element of a tensor --------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::detail;

//===----------------------------------------------------------------------===//
// Formulas
//===----------------------------------------------------------------------===//

static ArrayRef<int64_t> getShapeOrNone(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.getShape() : ArrayRef<int64_t>();
}

DenseI64ArrayAttr spec::detail::getLeadingDims(Type type) {
  return DenseI64ArrayAttr::get(
      type.getContext(),
      llvm::to_vector(llvm::seq<int64_t>(getShapeOrNone(type).size())));
}

static LogicalResult verifyDims(Operation *op, Type input,
                                ArrayRef<int64_t> dims) {
  // M1
  Type result = op->getResult(0).getType();
  ArrayRef<int64_t> sizes = getShapeOrNone(input), all = getShapeOrNone(result);
  // The request takes the place of dimension 0.
  auto places = llvm::to_vector(dims);
  llvm::replace(places, kRequestDim, int64_t{0});
  if (dims.size() != sizes.size() ||
      llvm::adjacent_find(places, std::greater_equal<>()) != places.end() ||
      (!dims.empty() && (places.front() < 0 ||
                         places.back() >= static_cast<int64_t>(all.size()))))
    return op->emitOpError("needs an increasing dimension of ")
           << result << " for each dimension of " << input << ", not [" << dims
           << "]";
  for (auto [dim, size] : llvm::zip_equal(dims, sizes))
    if (dim != kRequestDim && failed(verifyCompatibleDims({size, all[dim]})))
      return op->emitOpError("has an input of ")
             << input << ", whose size of " << size
             << " is not that of dimension " << dim << " of " << result;
  return success();
}

LogicalResult spec::detail::verifyInputDims(Operation *formula) {
  auto op = cast<FormulaOpInterface>(formula);
  if (op.getDims().size() != op.getInputs().size())
    return op.emitOpError("needs one list of dimensions for each input");
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    if (failed(verifyDims(op, input.getType(), op.getOperandDims(index))))
      return failure();
  return success();
}

static bool isFormulaOp(Operation *op) {
  using namespace arith;
  using namespace math;
  return isa<AddFOp, AddIOp, AndIOp, BitcastOp, CmpFOp, CmpIOp, ConstantOp,
             DivFOp, DivSIOp, DivUIOp, ExtFOp, ExtSIOp, ExtUIOp, FPToSIOp,
             FPToUIOp, MaximumFOp, MaxNumFOp, MaxSIOp, MaxUIOp, MinimumFOp,
             MinNumFOp, MinSIOp, MinUIOp, MulFOp, MulIOp, NegFOp, OrIOp,
             RemSIOp, RemUIOp, SelectOp, ShLIOp, ShRSIOp, ShRUIOp, SIToFPOp,
             SubFOp, SubIOp, TruncFOp, TruncIOp, UIToFPOp, XOrIOp>(op) ||
         isa<AbsFOp, AbsIOp, CeilOp, CopySignOp, CosOp, ErfOp, ExpOp, Exp2Op,
             ExpM1Op, FloorOp, FmaOp, IsFiniteOp, IsInfOp, IsNaNOp, LogOp,
             Log10Op, Log1pOp, Log2Op, PowFOp, RoundOp, RoundEvenOp, RsqrtOp,
             SinOp, SqrtOp, TanhOp, TruncOp>(op);
}

static bool isFormulaType(Type type) {
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                              type.getIntOrFloatBitWidth());
  return isa<Float32Type, Float16Type, BFloat16Type>(type);
}

/// Returns a type of `op` whose elements a formula cannot compute on, or null.
static Type findForeignType(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  bool isInBody = isa<FormulaOpInterface>(op->getParentOp());
  for (Type type : types)
    if (!isFormulaType(isInBody ? type : getElementTypeOrSelf(type)))
      return type;
  return {};
}

static bool roundsToNearest(Operation *op) {
  constexpr auto kNearest = arith::RoundingMode::to_nearest_even;
  auto narrowing = dyn_cast<arith::TruncFOp>(op);
  return !narrowing ||
         narrowing.getRoundingmode().value_or(kNearest) == kNearest;
}

bool spec::fitsFormula(Operation *op) {
  return isFormulaOp(op) && !findForeignType(op) && roundsToNearest(op);
}

LogicalResult spec::verifyFitsFormula(Operation *op) {
  // M3
  if (!isFormulaOp(op))
    return op->emitOpError(
        "cannot be applied to the elements of a tensor; build it from the "
        "arith and math ops that the description of spec.elementwise lists");
  if (Type type = findForeignType(op))
    return op->emitOpError("computes on ")
           << type << ", but an element is f32, f16, bf16, i1, i8, i16, i32 or "
           << "i64; use one of those";
  if (!roundsToNearest(op))
    return op->emitOpError(
        "can only round to the nearest; remove its rounding mode");
  return success();
}

static LogicalResult verifyFormula(FormulaOpInterface op) {
  // M2
  Block *body = op.getBody();
  auto elements = llvm::map_to_vector(
      op.getInputs(), [](Value input) { return getElementTypeOrSelf(input); });
  if (!llvm::equal(body->getArgumentTypes(), elements))
    return op.emitOpError("needs a body that takes (") << elements << ")";
  auto yield = dyn_cast<YieldOp>(body->back());
  Type element = op.getResultType().getElementType();
  if (!yield || yield.getValue().getType() != element)
    return op.emitOpError("needs a body that ends in a spec.yield of ")
           << element;
  for (Operation &inner : body->without_terminator())
    if (!isa<IndexOp>(inner) && failed(verifyFitsFormula(&inner)))
      return failure();
  return success();
}

/// Adds a port for each input from `first` on. `axes` is the result's shape.
static void addInputPorts(SmallVectorImpl<Port> &ports, FormulaOpInterface op,
                          unsigned first, StringRef name, ArrayRef<Dim> axes) {
  for (unsigned index = first; index < op.getInputs().size(); ++index) {
    Port &port = ports.emplace_back(Port{op.getInputs()[index], name});
    for (int64_t dim : op.getOperandDims(index))
      port.dims.push_back(dim == kRequestDim ? Dim{Extent::Batch} : axes[dim]);
  }
}

//===----------------------------------------------------------------------===//
// ElementwiseOp
//===----------------------------------------------------------------------===//

void ElementwiseOp::build(OpBuilder &builder, OperationState &state,
                          RankedTensorType type, ValueRange inputs) {
  SmallVector<Attribute> dims;
  for (Value input : inputs)
    dims.push_back(getLeadingDims(input.getType()));
  build(builder, state, type, inputs, builder.getArrayAttr(dims),
        /*sizes=*/ValueRange());
  Block &body = state.regions.front()->emplaceBlock();
  for (Value input : inputs)
    body.addArgument(getElementTypeOrSelf(input), input.getLoc());
}

SmallVector<int64_t> ElementwiseOp::getSizedDims() {
  auto dims =
      llvm::filter_to_vector(llvm::seq(getType().getRank()), [&](int64_t dim) {
        return getType().isDynamicDim(dim);
      });
  for (unsigned index = 0; index < getInputs().size(); ++index)
    for (int64_t dim : getOperandDims(index))
      llvm::erase(dims, dim);
  return dims;
}

void ElementwiseOp::addExtraPorts(SmallVectorImpl<Port> &ports) {
  Dims axes{{Extent::Axis0},
            {Extent::Axis1},
            {Extent::Axis2},
            {Extent::Axis3},
            {Extent::Axis4}};
  axes.truncate(getType().getRank());
  addInputPorts(ports, *this, 0, "x", axes);
  ports.push_back({getResult(), "y", axes});
}

LogicalResult ElementwiseOp::verify() {
  // M8
  for (unsigned index = 0; index < getInputs().size(); ++index)
    if (isPerRequest(index))
      return emitOpError("knows no requests; only spec.map_logits does");
  // M4
  if (SmallVector<int64_t> dims = getSizedDims();
      dims.size() != getSizes().size())
    return emitOpError("needs a size for each dynamic dimension that no input "
                       "has, which are [")
           << dims << "]";
  return success();
}

LogicalResult ElementwiseOp::verifyRegions() { return verifyFormula(*this); }

//===----------------------------------------------------------------------===//
// MapLogitsOp
//===----------------------------------------------------------------------===//

TypedValue<RankedTensorType> MapLogitsOp::getLogits() {
  return cast<TypedValue<RankedTensorType>>(getInputs().front());
}

void MapLogitsOp::addExtraPorts(SmallVectorImpl<Port> &ports) {
  Dims axes{{getRowOffsets() ? Extent::Rows : Extent::Batch}};
  // Only the op that consumes the logits knows how many rows a request has.
  if (getType().getRank() == 3)
    axes.push_back({Extent::Axis1});
  axes.push_back({Extent::Vocabulary});
  addInputPorts(ports, *this, 1, "operand", axes);
}

LogicalResult MapLogitsOp::verify() {
  // M5
  if (getInputs().empty() || isPerRequest(0) ||
      withF32Elements(getInputs().front().getType()) !=
          withF32Elements(getType()) ||
      !isa<Float32Type, Float16Type, BFloat16Type>(
          getLogits().getType().getElementType()))
    return emitOpError("needs logits of the shape of ")
           << getType() << " as its first input";
  // M6
  auto earlier = getLogits().getDefiningOp<LogitProcessorOpInterface>();
  if (getRaw() && earlier &&
      !(isa<MapLogitsOp>(earlier) && keepsLogitsRaw(earlier)))
    return emitOpError("is raw, so only raw ops may come before it");
  return verifyLogits(*this);
}

LogicalResult MapLogitsOp::verifyRegions() { return verifyFormula(*this); }

//===----------------------------------------------------------------------===//
// Indices and broadcasts
//===----------------------------------------------------------------------===//

Type spec::detail::withI32Elements(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  return tensor ? tensor.clone(IntegerType::get(type.getContext(), 32)) : type;
}

static LogicalResult verifyAxis(Operation *op, IntegerAttr dim,
                                RankedTensorType type) {
  // M7
  if (dim.getValue().uge(type.getRank()))
    return op->emitOpError("needs a dimension of ")
           << type << ", not " << dim.getInt();
  return success();
}

LogicalResult IndexOp::verify() {
  auto formula = cast<FormulaOpInterface>((*this)->getParentOp());
  return verifyAxis(*this, getDimAttr(), formula.getResultType());
}

LogicalResult IotaOp::verify() {
  return verifyAxis(*this, getDimAttr(), getType());
}

LogicalResult BroadcastOp::verify() {
  return verifyDims(*this, getInput().getType(), getDims());
}
