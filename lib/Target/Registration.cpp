//===- Registration.cpp - Registers our dialects and passes ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Target/Registration.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "spec/Conversion/Passes.h"
#include "spec/Dialect/Command/Transforms/Passes.h"
#include "spec/Dialect/Row/IR/Row.h"
#include "spec/Dialect/Row/Transforms/Passes.h"
#include "spec/Dialect/Spec/IR/Attachment.h"
#include "spec/Dialect/Spec/Transforms/Passes.h"
#include "spec/Dialect/Tile/IR/Tile.h"
#include "spec/Target/Pipelines.h"

using namespace mlir;

void spec::registerDialects(DialectRegistry &registry) {
  registry.insert<SpecDialect, command::CommandDialect, kernel::KernelDialect,
                  row::RowDialect, tile::TileDialect, arith::ArithDialect,
                  cf::ControlFlowDialect, func::FuncDialect, LLVM::LLVMDialect,
                  math::MathDialect, memref::MemRefDialect, NVVM::NVVMDialect,
                  scf::SCFDialect, tensor::TensorDialect, ub::UBDialect,
                  vector::VectorDialect>();
  registerAttachments(registry);
}

void spec::registerPasses() {
  registerSpecPasses();
  command::registerCommandPasses();
  row::registerRowPasses();
  registerSpecConversionPasses();
  registerPipelines();
}
