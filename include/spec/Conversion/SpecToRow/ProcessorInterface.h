//===- ProcessorInterface.h - How a logit processor lowers ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_SPECTOROW_PROCESSORINTERFACE_H
#define SPEC_CONVERSION_SPECTOROW_PROCESSORINTERFACE_H

#include "mlir/IR/OpDefinition.h"
#include "spec/Conversion/SpecToRow/Logits.h"

#include "spec/Conversion/SpecToRow/ProcessorInterface.h.inc"

#endif // SPEC_CONVERSION_SPECTOROW_PROCESSORINTERFACE_H
