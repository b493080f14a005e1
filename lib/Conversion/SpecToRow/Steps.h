//===- Steps.h - The program of each op that ends an entry point ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOROW_STEPS_H
#define SPEC_LIB_CONVERSION_SPECTOROW_STEPS_H

#include "spec/Conversion/SpecToKernel/Request.h"
#include "spec/Dialect/Row/Utils/Builder.h"
#include "spec/Dialect/Spec/IR/Spec.h"

namespace mlir::spec {

void buildStep(Request &request, AcceptOp op);
void buildStep(Request &request, DraftOp op);
void buildStep(Request &request, DraftSiblingsOp op);
void buildStep(Request &request, DraftTopKOp op);
void buildStep(Request &request, ExpandOp op);
void buildStep(Request &request, RerankOp op);
void buildStep(Request &request, DraftNgramOp op);

void buildStep(Request &request, FlashInferChainOp op);
void buildStep(Request &request, SGLangGreedyOp op);
void buildStep(Request &request, SGLangSamplingOp op);
void buildStep(Request &request, VLLMOp op);
void buildStep(Request &request, VLLMV1Op op);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOROW_STEPS_H
