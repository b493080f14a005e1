//===- Passes.h - Conversion passes ---------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_PASSES_H
#define SPEC_CONVERSION_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "spec/Target/Target.h"

namespace mlir::spec {

/// The registers of a lane, if 12 warps are to share an SM.
inline constexpr int64_t kUsualRegisters = 168;

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "spec/Conversion/Passes.h.inc"

} // namespace mlir::spec

#endif // SPEC_CONVERSION_PASSES_H
