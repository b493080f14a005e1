//===- spec-plan.cpp - Predicts what speculation gains --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Options.h"
#include "spec/Planner/Report.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir::spec::planner;

int spec_plan_main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  auto [question, printsJson] = parseOptions(argc, argv);
  (printsJson ? printJson : printText)(llvm::outs(), question,
                                       makePlan(question));
  return 0;
}
