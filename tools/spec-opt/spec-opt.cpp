//===- spec-opt.cpp - The optimizer driver --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/IR/Diagnostics.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "spec/Target/Registration.h"
#include "spec/Target/SourceLimits.h"
#include "llvm/ADT/Statistic.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

static LogicalResult printError(const Twine &message) {
  llvm::errs() << "spec-opt: error: " << message << "\n";
  return failure();
}

static LogicalResult checkInput(const llvm::MemoryBuffer &input,
                                const DialectRegistry &registry) {
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(input), SMLoc());
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  return spec::checkSourceLimits(input, context);
}

/// Opens the files that `MlirOptMain` would, to check the input first.
static LogicalResult run(int argc, char **argv, DialectRegistry &registry) {
  for (StringRef argument : ArrayRef(argv, argc))
    if (auto excess = spec::findExcess(argument))
      return printError("'" + argument.take_front(20) +
                        "...': " + excess->message);
  auto [inputPath, outputPath] = registerAndParseCLIOptions(
      argc, argv, "spec-kernels optimizer driver\n", registry);
  auto config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return MlirOptMain(argc, argv, inputPath, outputPath, registry);

  llvm::InitLLVM init(argc, argv);
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> input = openInputFile(inputPath, &error);
  if (!input)
    return printError(error);
  if (failed(checkInput(*input, registry)))
    return failure();
  auto output = openOutputFile(outputPath, &error);
  if (!output)
    return printError(error);
  bool printsCounts = llvm::cl::getRegisteredOptions()["mlir-pass-statistics"]
                          ->getNumOccurrences() != 0;
  if (printsCounts)
    llvm::EnableStatistics(/*DoPrintOnExit=*/false);
  if (failed(MlirOptMain(output->os(), std::move(input), registry, config)))
    return failure();
  if (printsCounts)
    llvm::PrintStatistics(llvm::errs());
  output->keep();
  return success();
}

int spec_opt_main(int argc, char **argv) {
  registerTransformsPasses();
  spec::registerPasses();
  DialectRegistry registry;
  spec::registerDialects(registry);
  return asMainReturnCode(run(argc, argv, registry));
}
