//===- Compiler.cpp - Compiles spec IR to a kernel library ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Target/Compiler.h"

#include "Codegen.h"
#include "Table.h"
#include "Toolchain.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Threading.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "spec/Dialect/Spec/IR/Spec.h"
#include "spec/Target/Registration.h"
#include "spec/Target/SourceLimits.h"
#include "llvm/Support/ConvertUTF.h"

using namespace mlir;
using namespace mlir::spec;

DialectRegistry spec::getCompilerRegistry() {
  DialectRegistry registry;
  registerDialects(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  return registry;
}

/// Returns UTF-8 with no byte-order mark, which MLIR's lexer would refuse.
static std::string decode(StringRef text) {
  std::string decoded;
  ArrayRef<char> bytes(text.data(), text.size());
  if (llvm::hasUTF16ByteOrderMark(bytes) &&
      llvm::convertUTF16ToUTF8String(bytes, decoded))
    return decoded;
  text.consume_front("\xEF\xBB\xBF");
  return text.str();
}

FailureOr<Program> Program::parse(llvm::MemoryBufferRef text,
                                  llvm::SourceMgr &sources,
                                  MLIRContext &context) {
  if (text.getBuffer().starts_with("\177ELF"))
    return emitError(UnknownLoc::get(&context))
           << "'" << text.getBufferIdentifier()
           << "' is compiled code, not a source";
  Program program;
  program.source = decode(text.getBuffer());
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(
                                 program.source, text.getBufferIdentifier()),
                             SMLoc());
  if (failed(checkSourceLimits({program.source, text.getBufferIdentifier()},
                               context)))
    return failure();
  program.module = parseSourceFile<ModuleOp>(sources, &context);
  if (!program.module)
    return failure();
  // A library gives its source back as a C string.
  if (isBytecode(text)) {
    program.source.clear();
    llvm::raw_string_ostream(program.source) << *program.module;
  }

  PassManager pm(&context);
  buildCheckPipeline(pm);
  if (failed(pm.run(*program.module)))
    return failure();
  for (auto function : program.module->getOps<func::FuncOp>()) {
    FailureOr<EntryPoint> entry = EntryPoint::analyze(function);
    if (failed(entry))
      return failure();
    program.entries.push_back(std::move(*entry));
  }
  if (program.entries.empty())
    return emitError(program.module->getLoc(),
                     "there is no entry point, which is a public function");
  return program;
}

namespace {
/// Kernels that become one object file, or one module of PTX.
struct Part {
  Part(ModuleOp module, const Target &target) : module(module) {
    image.target = &target;
  }

  OwningOpRef<ModuleOp> module;
  TargetImage image;
};

/// One run of the compiler.
class Compilation {
public:
  Compilation(const Program &program, const CompileOptions &options)
      : program(program), options(options),
        context(program.module.get().getContext()) {}

  /// Must come first.
  LogicalResult fuse() {
    fused = program.module.get().clone();
    PassManager pm(context);
    buildFusePipeline(pm, options.pipeline);
    buildCommandPipeline(pm, options.pipeline);
    if (failed(pm.run(*fused)))
      return failure();
    FailureOr<LibraryContents> found = LibraryContents::collect(*fused);
    if (failed(found))
      return failure();
    contents = std::move(*found);
    return success();
  }

  FailureOr<std::string> buildLibrary() {
    const Target *host = findHost();
    if (!host)
      return failure();
    SmallVector<Part, 0> parts;
    for (const Target *target : options.targets)
      if (!isRedundant(*target))
        llvm::move(divide(*target), std::back_inserter(parts));
    for (Part &part : parts)
      if (failed(lower(part)))
        return failure();
    if (failed(failableParallelForEach(context, parts, [&](Part &part) {
          return generate(part, OutputKind::Library);
        })))
      return failure();

    SmallVector<TargetImage, 0> images;
    SmallVector<std::string> objects(1);
    for (const Part &part : parts) {
      if (!part.image.target->isGPU())
        objects.push_back(part.image.code);
      if (images.empty() || images.back().target != part.image.target)
        images.push_back(part.image);
      else
        llvm::append_range(images.back().kernels, part.image.kernels);
    }
    if (failed(
            take(generateDataObject(SPEC_TABLE_SYMBOL,
                                    writeTable(program.source, options.pipeline,
                                               contents, images),
                                    *host),
                 objects.front())))
      return failure();
    std::string library;
    if (failed(take(linkSharedObject(objects), library)))
      return failure();
    return library;
  }

  FailureOr<std::string> buildOneForm(OutputKind kind) {
    // The levels of one CPU count as one target, the highest.
    const Target &target = **llvm::max_element(
        options.targets, [](auto *a, auto *b) { return a->level < b->level; });
    if (llvm::any_of(options.targets, [&](const Target *other) {
          return other != &target &&
                 (other->isGPU() || other->architecture != target.architecture);
        }))
      return error()
             << "this form needs exactly one target, such as sm_90 or cpu";
    if (!target.isGPU() &&
        (kind == OutputKind::PTX || kind == OutputKind::Cubin))
      return error() << "PTX and cubins need a GPU target, not " << target.name;
    if (kind == OutputKind::Cubin && options.ptxas.empty())
      return error() << "a cubin needs ptxas, from the CUDA toolkit";

    Part whole(fused->clone(), target);
    TargetImage &image = whole.image;
    if (failed(lower(whole)))
      return failure();
    if (kind == OutputKind::MLIR) {
      llvm::raw_string_ostream(image.code) << *whole.module << "\n";
      return image.code;
    }
    if (failed(generate(whole, kind)))
      return failure();
    return kind == OutputKind::Cubin ? image.cubin : image.code;
  }

private:
  InFlightDiagnostic error() { return emitError(UnknownLoc::get(context)); }

  LogicalResult take(llvm::Expected<std::string> bytes, std::string &into) {
    if (!bytes)
      return error() << llvm::toString(bytes.takeError());
    into = std::move(*bytes);
    return success();
  }

  /// Whether a lower level, which the library has too, gives the same code.
  bool isRedundant(const Target &target) const {
    return llvm::any_of(options.targets, [&](const Target *lower) {
      return lower->cpu == target.cpu && lower->level < target.level &&
             !lowersDifferently(*fused, target, *lower);
    });
  }

  /// Returns a target with the architecture of the shared object itself.
  const Target *findHost() {
    const Target *host = nullptr;
    for (const Target *target : options.targets) {
      if (target->isGPU())
        continue;
      if (host && host->architecture != target->architecture) {
        error() << "one library cannot hold both " << host->name << " and "
                << target->name << " code";
        return nullptr;
      }
      host = target;
    }
    return host ? host : &getHostBaseline();
  }

  /// A CPU's kernels are linked, so they can be generated side by side. A GPU's
  /// driver loads one module.
  SmallVector<Part, 0> divide(const Target &target) {
    SmallVector<Part, 0> parts;
    for (auto kernel : fused->getOps<func::FuncOp>()) {
      if (parts.empty() || !target.isGPU())
        parts.emplace_back(ModuleOp::create(fused->getLoc()), target);
      parts.back().module->push_back(kernel.clone());
    }
    // A program may do nothing but check its arguments.
    if (parts.empty())
      parts.emplace_back(ModuleOp::create(fused->getLoc()), target);
    return parts;
  }

  /// Brings the module into the LLVM dialect, and lists its kernels.
  LogicalResult lower(Part &part) {
    auto &[module, image] = part;
    const Target &target = *image.target;
    PassManager pm(context);
    buildDecomposePipeline(pm, options.pipeline.completeFor(target));
    buildSchedulePipeline(pm, target, options.pipeline);
    // Lowered IR is large: verifying it after each pass is a tenth of a
    // compile.
    PassManager lowering(context);
    lowering.enableVerifier(false);
    buildLowerPipeline(lowering, target);
    if (failed(pm.run(*module)) || failed(lowering.run(*module)) ||
        failed(verify(*module)))
      return failure();

    for (auto function : module->getOps<LLVM::LLVMFuncOp>()) {
      std::optional<kernel::Launch> launch = kernel::Launch::get(function);
      if (!launch)
        continue;
      // The code of all CPU targets shares one symbol table, and an entry
      // point's own name could be a word that PTX reserves.
      std::string symbol = ("spec_" + function.getName()).str();
      if (!target.isGPU())
        symbol += ("." + target.name).str();
      function.setName(symbol);
      image.kernels.push_back({symbol, *launch});
    }
    return success();
  }

  LogicalResult generate(Part &part, OutputKind kind) {
    TargetImage &image = part.image;
    const Target &target = *image.target;
    llvm::LLVMContext llvmContext;
    std::unique_ptr<llvm::Module> code =
        translateModuleToLLVMIR(*part.module, llvmContext, "spec-kernels");
    if (!code ||
        failed(take(generateCode(*code, target, kind == OutputKind::LLVM),
                    image.code)))
      return failure();
    bool wantsCubin = kind == OutputKind::Library || kind == OutputKind::Cubin;
    if (!target.isGPU() || !wantsCubin || options.ptxas.empty())
      return success();
    return take(assemblePTX(options.ptxas, image.code, target), image.cubin);
  }

  const Program &program;
  const CompileOptions &options;
  MLIRContext *context;
  OwningOpRef<ModuleOp> fused;
  LibraryContents contents;
};
} // namespace

FailureOr<std::string> spec::compile(const Program &program, OutputKind kind,
                                     const CompileOptions &options) {
  Compilation compilation(program, options);
  if (failed(compilation.fuse()))
    return failure();
  return kind == OutputKind::Library ? compilation.buildLibrary()
                                     : compilation.buildOneForm(kind);
}
