//===- spec-compile.cpp - Builds kernel libraries -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Session.h"
#include "Upgrade.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;
using namespace mlir::spec;
namespace cl = llvm::cl;

namespace {
struct Options {
  std::string inputPath, outputPath;
  OutputKind outputKind;
  /// Its `ptxas` is as the user gave it.
  CompileOptions compiler;
  bool upgrades;
};
} // namespace

/// Returns a copy, since linking resets every `cl::opt` of the process.
static Options parseOptions(int argc, char **argv) {
  static cl::OptionCategory category("spec-compile options");
  static cl::opt<std::string> inputPath(cl::Positional, cl::Required,
                                        cl::desc("<source.mlir>"),
                                        cl::cat(category));
  static cl::opt<std::string> outputPath(
      "o", cl::value_desc("file"),
      cl::desc("The output; a library's header goes beside it"), cl::init("-"),
      cl::cat(category));
  static cl::list<std::string> targetNames(
      "target", cl::CommaSeparated, cl::value_desc("names"),
      cl::desc("cpu (the default: each level of this architecture), x86-64, "
               "x86-64-v3, x86-64-v4, x86-64-v4-vnni, x86-64-v4-bf16, aarch64, "
               "gpu (all of the following), sm_80, sm_86, sm_89, sm_90, "
               "sm_100, sm_120"),
      cl::cat(category));
  static cl::list<int64_t> depths(
      "depths", cl::CommaSeparated, cl::value_desc("numbers"),
      cl::desc("The depths to specialise for (default: 1,2,4,8)"),
      cl::cat(category));
  static cl::list<int64_t> rows(
      "rows", cl::CommaSeparated, cl::value_desc("numbers"),
      cl::desc("The rows to specialise a linear op for (default: 8,16,32,64 on "
               "a GPU, and 2,64 on a CPU)"),
      cl::cat(category));
  static cl::opt<OutputKind> outputKind(
      "emit", cl::desc("What to write"), cl::init(OutputKind::Library),
      cl::values(
          clEnumValN(OutputKind::Library, "library",
                     "A library and its header"),
          clEnumValN(OutputKind::MLIR, "mlir", "One target's LLVM dialect"),
          clEnumValN(OutputKind::LLVM, "llvm",
                     "One target's optimised LLVM IR"),
          clEnumValN(OutputKind::PTX, "ptx", "One target's PTX"),
          clEnumValN(OutputKind::Cubin, "cubin", "One target's cubin")),
      cl::cat(category));
  static cl::opt<bool> fuse(
      "fuse", cl::desc("Fuse ops into each other's kernels (default: true)"),
      cl::init(PipelineOptions().fuse), cl::cat(category));
  static cl::opt<bool> remarks("remarks",
                               cl::desc("Say what is fused or copied, and why"),
                               cl::cat(category));
  static cl::opt<int64_t> splitBatch(
      "split-batch",
      cl::desc(
          "The largest batch that a GPU spreads over its SMs (default: 63)"),
      cl::init(PipelineOptions().splitBatch), cl::cat(category));
  static cl::opt<int64_t> splitVocabulary(
      "split-vocabulary",
      cl::desc("The least vocabulary for which it does (default: 16385)"),
      cl::init(PipelineOptions().splitVocabulary), cl::cat(category));
  static cl::opt<std::string> ptxas(
      "ptxas", cl::value_desc("path"),
      cl::desc("The assembler for cubins, or 'none' (default: on PATH or "
               "in CUDA_HOME, if there is one)"),
      cl::cat(category));
  static cl::opt<bool> upgrades(
      "upgrade",
      cl::desc("Rebuild a library or a precompiled folder of an earlier "
               "release from its own source, in place unless -o is given"),
      cl::cat(category));

  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter(
      [](raw_ostream &os) { os << "spec-compile " SPEC_VERSION "\n"; });
  cl::ParseCommandLineOptions(argc, argv, "Compiles spec IR to kernels\n");

  if (splitBatch < 0 || splitBatch > INT32_MAX)
    check(llvm::createStringError("--split-batch must be from 0 to " +
                                  Twine(INT32_MAX) + ", not " +
                                  Twine(splitBatch.getValue())));
  if (upgrades && (!targetNames.empty() || !depths.empty() || !rows.empty() ||
                   outputKind != OutputKind::Library))
    check(llvm::createStringError(
        "--upgrade keeps a library's targets, depths and rows, so it takes no "
        "--target, --depths, --rows or --emit"));
  if (upgrades && !outputPath.getNumOccurrences())
    outputPath = inputPath.getValue();
  if (targetNames.empty())
    targetNames.push_back("cpu");
  CompileOptions compiler{check(Target::resolve(targetNames)),
                          {llvm::to_vector(depths), fuse, splitBatch,
                           splitVocabulary, llvm::to_vector(rows), remarks},
                          ptxas};
  return {inputPath, outputPath, outputKind, compiler, upgrades};
}

int spec_compile_main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  auto [inputPath, outputPath, outputKind, options, upgrades] =
      parseOptions(argc, argv);
  if (upgrades)
    return failed(
        upgrade(inputPath, outputPath, options.pipeline, options.ptxas));

  if (options.ptxas.empty())
    options.ptxas = findPtxas();
  if (options.ptxas == "none")
    options.ptxas.clear();
  std::optional<std::string> headerPath;
  if (outputKind == OutputKind::Library)
    headerPath = placeHeader(outputPath);
  if (llvm::sys::fs::equivalent(outputPath, inputPath))
    check(llvm::createStringError("the output would overwrite the source"));

  auto text = llvm::MemoryBuffer::getFileOrSTDIN(inputPath);
  if (!text)
    check(llvm::createFileError(inputPath, text.getError()));
  Session session;
  FailureOr<Program> program =
      Program::parse(**text, session.sources, session.context);
  if (failed(program))
    return 1;
  FailureOr<std::string> output = compile(*program, outputKind, options);
  if (failed(output))
    return 1;

  check(writeFile(outputPath, *output));
  if (headerPath)
    check(writeFile(*headerPath, generateHeader(*program, outputPath)));
  return 0;
}
