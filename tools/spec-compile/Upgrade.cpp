//===- Upgrade.cpp - Rebuilds libraries from their own source -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Upgrade.h"

#include "Session.h"
#include "mlir/Parser/Parser.h"
#include "spec/Target/StoredLibrary.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

#include <map>
#include <set>

using namespace mlir;
using namespace mlir::spec;
namespace fs = llvm::sys::fs;

namespace {
struct Rebuilt {
  std::string library, header;
  /// Its source, as it is embedded and in MLIR's generic form.
  std::string source, genericSource;
};
} // namespace

static std::unique_ptr<llvm::MemoryBuffer> readFile(const Twine &path) {
  // Reading a pipe would wait for its writer.
  if (isStream(path.str()))
    check(llvm::createStringError("'" + path + "' is no regular file"));
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    check(llvm::createFileError(path, file.getError()));
  return std::move(*file);
}

static std::string choosePtxas(const StoredLibrary &old, StringRef path,
                               StringRef given) {
  if (!given.empty())
    return given == "none" ? "" : given.str();
  if (!old.hasCubins)
    return "";
  std::string found = findPtxas();
  if (found.empty())
    check(llvm::createStringError(
        "'" + path +
        "' has cubins, but there is no ptxas to make new ones; "
        "name one with --ptxas, or use --ptxas=none to keep PTX alone"));
  return found;
}

static FailureOr<Rebuilt> rebuild(StringRef path, StringRef newPath,
                                  const PipelineOptions &pipeline,
                                  StringRef ptxas) {
  StoredLibrary old =
      check(StoredLibrary::read(readFile(path)->getBuffer(), path));
  CompileOptions options{old.targets, pipeline, choosePtxas(old, path, ptxas)};

  Session session;
  std::string name = ("the source in " + path).str();
  FailureOr<Program> program =
      Program::parse({old.source, name}, session.sources, session.context);
  if (failed(program))
    return failure();
  // A program's own module may have been through passes.
  auto parsed = parseSourceString<ModuleOp>(program->source, &session.context);
  old.restoreVariants(*parsed, options.pipeline);
  FailureOr<std::string> library =
      compile(*program, OutputKind::Library, options);
  if (failed(library))
    return failure();

  Rebuilt rebuilt{std::move(*library), generateHeader(*program, newPath),
                  program->source, ""};
  llvm::raw_string_ostream os(rebuilt.genericSource);
  parsed->print(os, OpPrintingFlags().printGenericOpForm());
  return rebuilt;
}

static LogicalResult upgradeLibrary(StringRef input, StringRef output,
                                    const PipelineOptions &pipeline,
                                    StringRef ptxas) {
  std::optional<std::string> headerPath = placeHeader(output);
  FailureOr<Rebuilt> rebuilt = rebuild(input, output, pipeline, ptxas);
  if (failed(rebuilt))
    return failure();
  check(writeFile(output, rebuilt->library));
  if (headerPath)
    check(writeFile(*headerPath, rebuilt->header));
  return success();
}

static std::set<std::string> listFolder(StringRef folder) {
  std::set<std::string> names;
  std::error_code code;
  for (fs::directory_iterator file(folder, code), end; !code && file != end;
       file.increment(code))
    names.insert(llvm::sys::path::filename(file->path()).str());
  if (code)
    check(llvm::createFileError(folder, code));
  return names;
}

/// Python names a library by the text of its source, which it now writes in
/// another form. So each keeps its name, and `sources.json` tells Python which
/// old text stands for which program.
static LogicalResult upgradeFolder(StringRef input, StringRef output,
                                   const PipelineOptions &pipeline,
                                   StringRef ptxas) {
  if (fs::exists(output) && !fs::equivalent(input, output) &&
      !listFolder(output).empty())
    check(llvm::createStringError(
        "'" + output +
        "' is not empty; name a new folder, or leave -o out to "
        "upgrade in place"));

  std::map<std::string, std::string> files;
  llvm::json::Object sources;
  for (const std::string &name : listFolder(input)) {
    std::string path = (input + "/" + name).str();
    if (name == "manifest.json" && !fs::equivalent(input, output))
      files[name] = readFile(path)->getBuffer();
    if (!StringRef(name).ends_with(".so"))
      continue;
    FailureOr<Rebuilt> rebuilt = rebuild(path, name, pipeline, ptxas);
    if (failed(rebuilt))
      return failure();
    files[name] = std::move(rebuilt->library);
    // Python wrote no source that JSON cannot hold.
    if (llvm::json::isUTF8(rebuilt->source))
      sources[std::move(rebuilt->source)] = std::move(rebuilt->genericSource);
  }
  if (sources.empty())
    check(llvm::createStringError("'" + input + "' holds no kernel library"));

  if (std::error_code code = fs::create_directories(output))
    check(llvm::createFileError(output, code));
  for (const auto &[name, bytes] : files)
    check(writeFile((output + "/" + name).str(), bytes));
  // This comes last, since it tells Python that the folder is upgraded.
  check(writeFile(
      (output + "/sources.json").str(),
      llvm::formatv("{0:1}\n", llvm::json::Value(std::move(sources))).str()));
  return success();
}

LogicalResult spec::upgrade(StringRef input, StringRef output,
                            const PipelineOptions &pipeline, StringRef ptxas) {
  return fs::is_directory(input)
             ? upgradeFolder(input, output, pipeline, ptxas)
             : upgradeLibrary(input, output, pipeline, ptxas);
}
