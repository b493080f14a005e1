//===- SpecOps.cpp - Ops of the spec dialect ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "mlir/IR/DialectImplementation.h"

#include <mutex>

using namespace mlir;
using namespace mlir::spec;

static ParseResult parseReports(OpAsmParser &parser, ReportsAttr &attribute) {
  SmallVector<Report> reports;
  auto parseOne = [&]() -> ParseResult {
    FailureOr<Report> report = FieldParser<Report>::parse(parser);
    if (failed(report))
      return failure();
    reports.push_back(*report);
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseOne))
    return failure();
  attribute = ReportsAttr::get(parser.getContext(), reports);
  return success();
}

static void printReports(OpAsmPrinter &printer, Operation *,
                         ReportsAttr attribute) {
  printer << '[';
  llvm::interleaveComma(attribute.getReports(), printer);
  printer << ']';
}

/// Parses `%a, %b : type`, which gives every operand that type.
static ParseResult
parseSameTyped(OpAsmParser &parser,
               SmallVectorImpl<OpAsmParser::UnresolvedOperand> &operands,
               SmallVectorImpl<Type> &types) {
  Type type;
  if (parser.parseOperandList(operands) || parser.parseColonType(type))
    return failure();
  types.assign(operands.size(), type);
  return success();
}

static void printSameTyped(OpAsmPrinter &printer, Operation *,
                           OperandRange operands, TypeRange types) {
  printer << operands << " : " << types.front();
}

/// Parses a list such as `[request, 1]`.
static ParseResult parseInputDims(OpAsmParser &parser,
                                  DenseI64ArrayAttr &dims) {
  SmallVector<int64_t> list;
  auto parseOne = [&]() -> ParseResult {
    list.push_back(kRequestDim);
    return succeeded(parser.parseOptionalKeyword("request"))
               ? success()
               : parser.parseInteger(list.back());
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseOne))
    return failure();
  dims = parser.getBuilder().getDenseI64ArrayAttr(list);
  return success();
}

static void printInputDims(OpAsmPrinter &printer, Operation *,
                           DenseI64ArrayAttr dims) {
  printer << '[';
  llvm::interleaveComma(dims.asArrayRef(), printer, [&](int64_t dim) {
    printer << (dim == kRequestDim ? "request" : std::to_string(dim));
  });
  printer << ']';
}

/// Parses `%x : type, %bias : type along [1]`. Without `along`, an input has
/// the result's leading dimensions.
static ParseResult
parseFormulaInputs(OpAsmParser &parser,
                   SmallVectorImpl<OpAsmParser::UnresolvedOperand> &inputs,
                   SmallVectorImpl<Type> &types, ArrayAttr &dims) {
  SmallVector<Attribute> lists;
  OpAsmParser::UnresolvedOperand input;
  OptionalParseResult first = parser.parseOptionalOperand(input);
  if (first.has_value() && failed(*first))
    return failure();
  for (bool hasMore = first.has_value(); hasMore;) {
    inputs.push_back(input);
    if (parser.parseColonType(types.emplace_back()))
      return failure();
    DenseI64ArrayAttr own = spec::detail::getLeadingDims(types.back());
    if (succeeded(parser.parseOptionalKeyword("along")) &&
        parseInputDims(parser, own))
      return failure();
    lists.push_back(own);
    hasMore = succeeded(parser.parseOptionalComma());
    if (hasMore && parser.parseOperand(input))
      return failure();
  }
  dims = parser.getBuilder().getArrayAttr(lists);
  return success();
}

static void printFormulaInputs(OpAsmPrinter &printer, FormulaOpInterface op,
                               OperandRange inputs, TypeRange, ArrayAttr dims) {
  llvm::interleaveComma(llvm::enumerate(inputs), printer, [&](auto input) {
    printer << input.value() << " : " << input.value().getType();
    auto own = cast<DenseI64ArrayAttr>(dims[input.index()]);
    if (!own.empty() && own != spec::detail::getLeadingDims(op.getResultType()))
      printInputDims(printer << " along ", op, own);
  });
}

#define GET_OP_CLASSES
#include "spec/Dialect/Spec/IR/SpecOps.cpp.inc"

ProcessorChain::ProcessorChain(Value processed) : raw(processed) {
  while (auto processor = raw.getDefiningOp<LogitProcessorOpInterface>()) {
    processors.insert(processors.begin(), processor);
    raw = processor.getLogits();
  }
}

Dispatch Dispatch::describe(Operation *step, const ExtentSizes &extents) {
  Dispatch dispatch{extents.lookup_or(Extent::Batch, 1),
                    extents.lookup(Extent::Drafts)};
  if (auto op = dyn_cast<DispatchOpInterface>(step))
    op.adjustDispatch(extents, dispatch);
  return dispatch;
}

Type spec::withF32Elements(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  return tensor ? tensor.clone(Float32Type::get(type.getContext())) : type;
}

namespace mlir::spec::detail {

bool isWrittenBefore(Operation *producer, Operation *user) {
  Region *region = producer->getParentRegion();
  // A builder's ops may not be in their region yet.
  if (!region || !user->getParentRegion())
    return true;
  // The parser binds an undefined name to a definition in any later region.
  user = region->findAncestorOpInRegion(*user);
  if (!user)
    return false;
  if (producer->getBlock() == user->getBlock()) {
    // This numbers the block's ops, and MLIR verifies formulas in parallel.
    static std::mutex numbering;
    std::scoped_lock lock(numbering);
    return producer->isBeforeInBlock(user);
  }
  return llvm::any_of(
      llvm::make_range(producer->getBlock()->getIterator(), region->end()),
      [&](Block &block) { return &block == user->getBlock(); });
}

LogicalResult emitLateDefinition(Operation *user, const Twine &name,
                                 Value value) {
  InFlightDiagnostic error = user->emitOpError("uses ")
                             << name << " before it is defined";
  error.attachNote(value.getLoc()) << "it is defined here";
  return error;
}

int64_t getSizeOrDynamic(Value value, int64_t dim) {
  auto type = dyn_cast<ShapedType>(value.getType());
  if (!type || !type.hasRank() || dim >= type.getRank() ||
      dim < -type.getRank())
    return ShapedType::kDynamic;
  return type.getDimSize(dim < 0 ? dim + type.getRank() : dim);
}

Type getI32Tensor(MLIRContext *context, ArrayRef<int64_t> shape) {
  return RankedTensorType::get(shape, IntegerType::get(context, 32));
}

Type getF32Tensor(MLIRContext *context, ArrayRef<int64_t> shape) {
  return RankedTensorType::get(shape, Float32Type::get(context));
}

void nameResults(PortsOpInterface op, OpAsmSetValueNameFn setName) {
  for (const Port &port : op.getPorts())
    if (port.value.getDefiningOp() == op)
      setName(port.value, port.name);
}

LogicalResult verifyPacking(Operation *op, Value logits, Value offsets) {
  if (!logits)
    return success();
  for (auto processor : ProcessorChain(logits).processors) {
    if (processor.getRowOffsets() == offsets)
      continue;
    InFlightDiagnostic error = op->emitOpError(
        offsets ? "is packed, so its logit processors must be packed by the "
                  "same row offsets"
                : "is not packed, so its logit processors must not be");
    error.attachNote(processor.getLoc()) << "this processor differs";
    return error;
  }
  return success();
}

} // namespace mlir::spec::detail
