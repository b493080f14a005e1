//===- LinearOps.cpp - Linear layers on packed weights --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "mlir/IR/Matchers.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::detail;

//===----------------------------------------------------------------------===//
// PackedType
//===----------------------------------------------------------------------===//

int64_t PackedType::getNumPanels() const {
  return llvm::divideCeilSigned(getNumOutputs(), Packing::kPanelOutputs);
}

int64_t PackedType::getNumGroups() const {
  return llvm::divideCeilSigned(getNumInputs(), Packing::kGroupInputs);
}

RankedTensorType PackedType::getStorageType() const {
  return RankedTensorType::get(
      {getNumPanels(), getNumGroups() * getPacking().getBlockWords()},
      IntegerType::get(getContext(), 32));
}

LogicalResult PackedType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 int64_t numOutputs, int64_t numInputs,
                                 Type format) {
  if (!Packing::isFormat(format))
    return emitError() << "weights are packed as f32, f16, bf16, i8 or i4, not "
                       << format;
  if (numOutputs < 1 || numOutputs > kMaxVocabulary || numInputs < 1 ||
      numInputs > kMaxInputs)
    return emitError() << "packed weights have 1 to " << kMaxVocabulary
                       << " outputs and 1 to " << kMaxInputs << " inputs, not "
                       << numOutputs << " and " << numInputs;
  return success();
}

Type PackedType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type format;
  if (parser.parseLess() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(format) || parser.parseGreater())
    return {};
  if (shape.size() != 2) {
    parser.emitError(loc, "packed weights have two sizes, out and in");
    return {};
  }
  return parser.getChecked<PackedType>(loc, parser.getContext(), shape[0],
                                       shape[1], format);
}

void PackedType::print(AsmPrinter &printer) const {
  printer << '<' << getNumOutputs() << 'x' << getNumInputs() << 'x'
          << getFormat() << '>';
}

//===----------------------------------------------------------------------===//
// PackOp
//===----------------------------------------------------------------------===//

LogicalResult PackOp::verify() {
  // L1
  PackedType packed = getType();
  SmallVector<int64_t> shape{packed.getNumOutputs(), packed.getNumInputs()};
  if (getTransposed())
    std::swap(shape[0], shape[1]);
  if (getWeight().getType().getShape() != ArrayRef(shape))
    return emitOpError("needs a weight of ")
           << shape[0] << 'x' << shape[1] << " for " << packed << ", but has "
           << getWeight().getType();
  return success();
}

//===----------------------------------------------------------------------===//
// EmbedOp
//===----------------------------------------------------------------------===//

LogicalResult EmbedOp::verify() {
  // L4
  int64_t inputs = getWeight().getType().getNumInputs();
  if (getY().getType().getDimSize(1) != inputs)
    return emitOpError("has weights of ")
           << inputs << " inputs, but 'y' is " << getY().getType();
  return success();
}

//===----------------------------------------------------------------------===//
// LinearOp
//===----------------------------------------------------------------------===//

LogicalResult LinearOp::verify() {
  // L2
  PackedType weight = getWeight().getType();
  SmallVector<int64_t> shape(getX().getType().getShape());
  if (shape.back() != weight.getNumInputs())
    return emitOpError("has weights of ")
           << weight.getNumInputs() << " inputs, but 'x' is "
           << getX().getType();
  shape.back() = weight.getNumOutputs();
  if (getType().getShape() != ArrayRef(shape))
    return emitOpError("gives ")
           << getType().clone(shape) << ", not " << getType();
  // L3
  if (getUpBias() && !getUp())
    return emitOpError("has up_bias, but no up");
  return success();
}

ArrayRef<int64_t> LinearOp::getRowShape() {
  return getType().getShape().drop_back();
}

/// It runs on rows, whichever requests they belong to.
void LinearOp::adjustDispatch(const ExtentSizes &extents, Dispatch &dispatch) {
  dispatch.count = dispatch.count * extents.lookup_or(Extent::Rows, 1);
}

std::optional<StringRef> LinearOp::refuseProducer(OpOperand &operand) {
  if (&operand == &getXMutable() && isNormalized(operand.get()))
    return std::nullopt;
  return "a linear op computes only a norm of its 'x' as it reads";
}

std::optional<StringRef> LinearOp::refuseConsumer(OpOperand &use) {
  auto formula = dyn_cast<ElementwiseOp>(use.getOwner());
  if (!formula)
    return "a linear op computes only arithmetic on 'y' as it writes";
  if (formula.getType().getRank() != getType().getRank())
    return "'y' is broadcast, so it is needed more than once";
  return std::nullopt;
}

/// Whether `op` takes `logits` as the law that it draws from, and reports
/// nothing else of it.
static bool onlyDrawsFrom(Operation *op, Value logits) {
  if (auto accept = dyn_cast<AcceptOp>(op))
    return accept.getTarget() == logits &&
           !accept.getReport(Report::RawLogprobs) &&
           !accept.getReport(Report::ProcessedLogprobs);
  return isa<DraftOp>(op);
}

static bool isGreedy(TemperatureOp op) {
  APFloat temperature(0.0F);
  return matchPattern(op.getParameter(), m_ConstantFloat(&temperature)) &&
         temperature.convertToFloat() < kMinTemperature;
}

bool LinearOp::feedsArgMax() {
  bool hasGreedyTemperature = false;
  for (Value logits = getY(); logits.hasOneUse();) {
    Operation *user = *logits.user_begin();
    if (auto temperature = dyn_cast<TemperatureOp>(user)) {
      // Any other could round two logits to one.
      if (!isGreedy(temperature))
        return false;
      hasGreedyTemperature = true;
    } else if (!isa<TopKOp, TopPOp, MinPOp>(user)) {
      return hasGreedyTemperature && onlyDrawsFrom(user, logits);
    }
    logits = user->getResult(0);
  }
  return false;
}
