//===- spec-opt.cpp - The optimizer driver --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "spec/Target/Registration.h"

int spec_opt_main(int argc, char **argv) {
  mlir::registerTransformsPasses();
  mlir::spec::registerPasses();
  mlir::DialectRegistry registry;
  mlir::spec::registerDialects(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      argc, argv, "spec-kernels optimizer driver\n", registry));
}
