//===- spec-translate.cpp - Prints the IR of a model's pass ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/IR/Builders.h"
#include "mlir/Support/FileUtilities.h"
#include "spec/Model/Import.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;
using namespace mlir::spec::model;
namespace cl = llvm::cl;

namespace {
enum class Number { F32, F16, BF16, Int8, Int4 };
} // namespace

static Type getType(Number number, Builder builder) {
  Type types[] = {builder.getF32Type(), builder.getF16Type(),
                  builder.getBF16Type(), builder.getI8Type(),
                  builder.getI4Type()};
  return types[llvm::to_underlying(number)];
}

int spec_translate_main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  static cl::OptionCategory category("spec-translate options");
  static const cl::ValuesClass floats{clEnumValN(Number::F32, "f32", ""),
                                      clEnumValN(Number::F16, "f16", ""),
                                      clEnumValN(Number::BF16, "bf16", "")};
  static cl::opt<bool> importsModel(
      "import-model", cl::Required,
      cl::desc("Translate a Hugging Face config into the model's pass"),
      cl::cat(category));
  static cl::opt<std::string> input(cl::Positional, cl::Required,
                                    cl::desc("<config.json | folder | ->"),
                                    cl::cat(category));
  static cl::opt<std::string> outputPath(
      "o", cl::init("-"), cl::value_desc("file"), cl::desc("Where to write"),
      cl::cat(category));
  static cl::opt<Number> dtype(
      "dtype", cl::desc("The type of activations and caches (default: bf16)"),
      floats, cl::init(Number::BF16), cl::cat(category));
  static cl::opt<Number> weights(
      "weights", cl::desc("The format of packed weights (default: --dtype)"),
      floats,
      cl::values(clEnumValN(Number::Int8, "int8", ""),
                 clEnumValN(Number::Int4, "int4", "")),
      cl::cat(category));
  static cl::opt<Part> part(
      "part", cl::desc("How much of the pass"), cl::init(Part::Pass),
      cl::values(clEnumValN(Part::Pass, "pass", "All of it (the default)"),
                 clEnumValN(Part::Layers, "layers", "All but the head"),
                 clEnumValN(Part::Head, "head", "The head"),
                 clEnumValN(Part::CommitKeys, "commit_keys",
                            "Keeps a tree's accepted path in the KV cache"),
                 clEnumValN(Part::CommitStates, "commit_states",
                            "Advances the recurrent states")),
      cl::cat(category));
  static cl::list<Layout> layouts(
      "layouts", cl::CommaSeparated,
      cl::desc("The rows that a pass takes, with an entry point for each"),
      cl::values(
          clEnumValN(Layout::Trees, "trees", "Packed trees (the default)"),
          clEnumValN(Layout::Chains, "chains", "Packed chains"),
          clEnumValN(Layout::Levels, "levels", "The last rows of trees")),
      cl::cat(category));
  static cl::list<int64_t> taps(
      "taps", cl::CommaSeparated, cl::value_desc("layers"),
      cl::desc("Also return the residual stream after these layers"),
      cl::cat(category));
  static cl::opt<bool> isMtp(
      "mtp", cl::desc("The config is that of a multi-token-prediction head"),
      cl::cat(category));
  static cl::opt<bool> manifest(
      "manifest",
      cl::desc("Print JSON with the IR, and the weights that it takes"),
      cl::cat(category));
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter(
      [](raw_ostream &os) { os << "spec-translate " SPEC_VERSION "\n"; });
  cl::ParseCommandLineOptions(argc, argv, "Prints the IR of a model's pass\n");

  llvm::ExitOnError require("spec-translate: error: ");
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  Builder builder(&context);
  ImportOptions options{
      cast<FloatType>(getType(dtype, builder)),
      getType(weights.getNumOccurrences() ? weights : dtype, builder), part};
  if (!layouts.empty())
    options.layouts.assign(layouts.begin(), layouts.end());
  options.taps.assign(taps.begin(), taps.end());
  options.isMtp = isMtp;

  // Only the planner cares how the checkpoint stores its weights.
  Model model = require(Model::read(input, require(Format::get("bf16"))));
  ImportedPass imported = require(importPass(model, options, context));
  std::string error;
  auto output = openOutputFile(outputPath, &error);
  if (!output)
    require(llvm::createStringError(error));
  if (manifest)
    imported.printManifest(output->os(), model);
  else
    imported.printSource(output->os());
  output->keep();
  return 0;
}
