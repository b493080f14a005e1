//===- unattached-opt.cpp - A spec-opt whose ops have no lowerings --------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "spec/Conversion/Passes.h"
#include "spec/Dialect/Spec/IR/Spec.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registry.insert<mlir::func::FuncDialect, mlir::spec::SpecDialect>();
  mlir::spec::registerSpecConversionPasses();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "", registry));
}
