//===- Processors.cpp - Temperature, bias and mask ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Processors.h"

#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;

#include "spec/Conversion/SpecToRow/ProcessorInterface.cpp.inc"

namespace {
struct TemperatureLowering
    : ParameterLowering<TemperatureLowering, TemperatureOp> {
  Expr buildIsGreedy(Operation *op, Request &request) const {
    return read(op, request) < kMinTemperature;
  }

  Logits buildRow(Operation *op, Request &request, const Logits &logits, Expr,
                  Expr) const {
    Expr isGreedy = buildIsGreedy(op, request);
    return logits.withSameOrder(
        logits.values *
        (1.0 / kernel::select(isGreedy, 1.0, read(op, request))));
  }
};

struct BiasLowering
    : ProcessorLoweringInterface::ExternalModel<BiasLowering, BiasOp> {
  Logits buildRow(Operation *op, Request &request, const Logits &logits, Expr,
                  Expr) const {
    Expr bias = request.readPerToken(cast<BiasOp>(op).getBias()).toF32();
    return logits.withNewOrder(logits.values + bias);
  }
};

struct MaskLowering
    : ProcessorLoweringInterface::ExternalModel<MaskLowering, MaskOp> {
  Logits buildRow(Operation *op, Request &request, const Logits &logits,
                  Expr row, Expr) const {
    Expr isAllowed = request.readBits(cast<MaskOp>(op).getAllowed(), row,
                                      logits.getLength());
    return logits.withSameOrder(
        kernel::select(isAllowed, logits.values, -kernel::kInfinity));
  }
};
} // namespace

static const Attachment<TemperatureOp, TemperatureLowering>
    kTemperatureLowering;
static const Attachment<BiasOp, BiasLowering> kBiasLowering;
static const Attachment<MaskOp, MaskLowering> kMaskLowering;
