//===- spec-run.cpp - Runs an entry point on .npy files -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Arguments.h"
#include "Check.h"
#include "DeviceRun.h"
#include "Npy.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/TypeUtilities.h"
#include "spec/Support/Limits.h"
#include "spec/Target/Compiler.h"
#include "spec/Target/ScratchFolder.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;
using namespace mlir::spec;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using reference::Array;
using reference::Inputs;
namespace cl = llvm::cl;

namespace {
enum class Device { CPU, CUDA, Simulator, Reference };

struct Options {
  std::string programPath, entryName, inputFolder, outputFolder;
  std::vector<std::string> assignments;
  SmallVector<int64_t> rows;
  Device device;
  bool fuse, check, bench;
};
} // namespace

/// Returns a copy, since linking resets every `cl::opt` of the process.
static Options parseOptions(int argc, char **argv) {
  static cl::OptionCategory category("spec-run options");
  static cl::opt<std::string> programPath(
      cl::Positional, cl::Required, cl::desc("<source.mlir | library.so>"),
      cl::cat(category));
  static cl::list<std::string> assignments(
      cl::Positional, cl::desc("[<input>=<file.npy | number>...]"),
      cl::cat(category));
  static cl::opt<std::string> entryName(
      "entry", cl::desc("The entry point, if there are several"),
      cl::cat(category));
  static cl::opt<Device> device(
      "device", cl::desc("Where to run"), cl::init(Device::CPU),
      cl::values(
          clEnumValN(Device::CPU, "cpu", "This CPU (the default)"),
          clEnumValN(Device::CUDA, "cuda", "The first GPU"),
          clEnumValN(Device::Simulator, "sim", "The PTX simulator"),
          clEnumValN(Device::Reference, "reference", "The f64 interpreter")),
      cl::cat(category));
  static cl::opt<std::string> inputFolder(
      "inputs", cl::value_desc("folder"),
      cl::desc("Read the other inputs from <folder>/<input>.npy"),
      cl::cat(category));
  static cl::opt<std::string> outputFolder(
      "outputs", cl::value_desc("folder"),
      cl::desc("Write <folder>/<output>.npy instead of printing"),
      cl::cat(category));
  static cl::list<int64_t> rows(
      "rows", cl::CommaSeparated, cl::value_desc("numbers"),
      cl::desc("The rows to specialise a linear op for (default: the call's)"),
      cl::cat(category));
  static cl::opt<bool> fuse(
      "fuse", cl::desc("Fuse the ops of a source (default: true)"),
      cl::init(PipelineOptions().fuse), cl::cat(category));
  static cl::opt<bool> check(
      "check", cl::desc("Fail unless the outputs equal the reference's"),
      cl::cat(category));
  static cl::opt<bool> bench(
      "bench", cl::desc("Print the time of a call or, on sim, its counts"),
      cl::cat(category));

  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter(
      [](raw_ostream &os) { os << "spec-run " SPEC_VERSION "\n"; });
  cl::ParseCommandLineOptions(argc, argv,
                              "Runs an entry point on .npy files\n");
  return {programPath,
          entryName,
          inputFolder,
          outputFolder,
          {assignments.begin(), assignments.end()},
          llvm::to_vector(rows),
          device,
          fuse,
          check,
          bench};
}

static const llvm::ExitOnError require("spec-run: error: ");

static spec_device toRuntimeDevice(Device device) {
  return {device == Device::CUDA        ? SPEC_DEVICE_CUDA
          : device == Device::Simulator ? SPEC_DEVICE_SIM
                                        : SPEC_DEVICE_CPU,
          0};
}

static Expected<const EntryPoint *> findEntry(const Program &program,
                                              StringRef entryName) {
  SmallVector<StringRef> names;
  for (const EntryPoint &entry : program.entries) {
    if (entry.getName() == entryName ||
        (entryName.empty() && program.entries.size() == 1))
      return &entry;
    names.push_back(entry.getName());
  }
  std::string lack =
      entryName.empty() ? "" : ("there is no '" + entryName + "'; ").str();
  return createStringError(
      lack + "choose an entry point with --entry: " + llvm::join(names, ", "));
}

/// Returns the depths and the rows that the ops have in this call.
static Expected<PipelineOptions> chooseVariants(const EntryPoint &entry,
                                                const Inputs &inputs) {
  PipelineOptions options;
  SmallVector<StepOpInterface> steps;
  entry.function->walk([&](StepOpInterface step) { steps.push_back(step); });
  for (StepOpInterface step : steps) {
    Dispatch needs = Dispatch::describe(step, entry.sizes.getExtents(step));
    std::optional<int64_t> drafts = inputs.evaluate(needs.drafts);
    if (Error error = reference::checkNumDrafts(step, drafts.value_or(0)))
      return error;
    // What the host has yet to compute could be anything.
    constexpr int64_t kAmpleDepth = 64;
    if (isa<SpecializableOpInterface>(*step))
      options.depths.push_back(drafts.value_or(kAmpleDepth));
    if (isa<RowBlockOpInterface>(*step))
      options.rows.push_back(std::clamp<int64_t>(
          inputs.evaluate(needs.count).value_or(kMaxLinearRows), 1,
          kMaxLinearRows));
  }
  return options;
}

/// Compiles for the chosen device and these arguments alone.
static Expected<Library> compileAndOpen(const Program &program,
                                        const PipelineOptions &pipeline,
                                        spec_device device) {
  char target[32];
  if (Error error = toError(spec_device_target(device, target, sizeof(target))))
    return error;
  CompileOptions options;
  options.targets = {Target::lookup(target)};
  options.pipeline = pipeline;
  FailureOr<std::string> bytes = compile(program, OutputKind::Library, options);
  if (failed(bytes))
    return createStringError("the source did not compile");

  ScratchFolder folder;
  if (Error error = folder.write("library.so", *bytes))
    return error;
  return openLibrary(folder.getPath("library.so"), device);
}

static Error report(const EntryPoint::Argument &output, const Array &array,
                    StringRef outputFolder) {
  if (outputFolder.empty()) {
    llvm::outs() << output.name << " = "
                 << formatPart(array, array.shape, /*index=*/0) << "\n";
    return Error::success();
  }
  if (std::error_code code = llvm::sys::fs::create_directories(outputFolder))
    return llvm::createFileError(outputFolder, code);
  std::string bytes;
  llvm::raw_string_ostream os(bytes);
  writeNpy(os, array, getElementTypeOrSelf(output.type));
  return writeFile((outputFolder + "/" + output.name + ".npy").str(), bytes);
}

int spec_run_main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  const Options options = parseOptions(argc, argv);
  if (options.device == Device::Reference && (options.check || options.bench))
    require(createStringError("--check and --bench need a device other than "
                              "the reference"));

  spec_device device = toRuntimeDevice(options.device);

  auto file = llvm::MemoryBuffer::getFileOrSTDIN(options.programPath);
  if (!file)
    require(llvm::createFileError(options.programPath, file.getError()));
  llvm::MemoryBufferRef source = **file;
  Library library;
  if (source.getBuffer().starts_with("\177ELF")) {
    if (!options.rows.empty())
      require(createStringError("--rows needs a source; a library has the rows "
                                "that it was compiled for"));
    Expected<Library> opened = openLibrary(options.programPath, device);
    // The reference needs only the source, which a library for GPUs has too.
    if (!opened && options.device == Device::Reference) {
      Expected<Library> simulated =
          openLibrary(options.programPath, {SPEC_DEVICE_SIM, 0});
      if (simulated)
        std::swap(opened, simulated);
      llvm::consumeError(simulated.takeError());
    }
    library = require(std::move(opened));
    source = {spec_library_source(library.get()), options.programPath};
  }

  MLIRContext context(getCompilerRegistry());
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  FailureOr<Program> program = Program::parse(source, sources, context);
  if (failed(program))
    return 1;
  const EntryPoint &entry = *require(findEntry(*program, options.entryName));
  if (auto obstacle = reference::findObstacle(entry);
      obstacle && (options.check || options.device == Device::Reference))
    require(createStringError("the reference cannot run '" + entry.getName() +
                              "': " + *obstacle));
  Inputs inputs =
      require(readInputs(entry, options.assignments, options.inputFolder));

  std::vector<Array> outputs;
  if (options.device == Device::Reference) {
    outputs = require(reference::evaluate(entry, inputs)).outputs;
  } else {
    PipelineOptions pipeline = require(chooseVariants(entry, inputs));
    pipeline.fuse = options.fuse;
    if (!options.rows.empty())
      pipeline.rows = options.rows;
    if (!library)
      library = require(compileAndOpen(*program, pipeline, device));
    outputs = require(runOnDevice(library, device, entry, inputs,
                                  options.bench ? &llvm::outs() : nullptr));
  }
  for (auto [output, array] :
       llvm::zip_equal(reference::getOutputs(entry), outputs))
    require(report(output, array, options.outputFolder));
  if (options.check) {
    auto [agreeing, excused] =
        require(checkOutputs(entry, inputs, std::move(outputs)));
    llvm::outs() << "reference: " << agreeing << " requests agree, " << excused
                 << " differ at a near-tie\n";
  }
  return 0;
}
