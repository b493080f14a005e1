//===- spec-lsp-server.cpp - The language server --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "InputFilter.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "spec/Target/Registration.h"

int spec_lsp_server_main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::spec::registerDialects(registry);
  stdin = mlir::spec::filterMessages(stdin);
  return failed(mlir::MlirLspServerMain(argc, argv, registry));
}
