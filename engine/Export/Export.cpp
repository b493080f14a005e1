//===- Export.cpp - A folder from `spec-kernels export` -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Export/Export.h"

#include "Export/MappedWeights.h"
#include "Support/Error.h"

#include <nlohmann/json.hpp>

#include <fstream>

using namespace spec::engine;
namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char *kFormat = "spec-kernels export";
constexpr int kVersion = 1;

namespace {
/// What an engine borrows from the folder.
struct Contents {
  using Library = std::unique_ptr<spec_library, void (*)(spec_library *)>;

  const spec_library *load(const std::string &name, int32_t size) {
    auto file = partFiles.find(name + ":" + std::to_string(size));
    if (file == partFiles.end())
      fail(SPEC_ERROR_LIBRARY, "the export ", folder,
           " is damaged: it lists no '", name, "' of size ", size);
    bool isForHost = name.rfind("host.", 0) == 0;
    spec_library *library = nullptr;
    check(spec_library_open(
        (folder / "kernels" / file->second).c_str(),
        isForHost ? spec_device{SPEC_DEVICE_CPU, 0} : device, &library));
    return libraries.emplace_back(library, spec_library_close).get();
  }

  fs::path folder;
  spec_device device;
  std::map<std::string, std::string> partFiles;
  MappedWeights weights;
  std::vector<Library> libraries = {};
};
} // namespace

static json readManifest(const fs::path &folder) {
  std::ifstream file(folder / "export.json");
  if (!file)
    fail(SPEC_ERROR_LIBRARY, "cannot read export.json: ", std::strerror(errno));
  constexpr int kMaxNesting = 100;
  json manifest = json::parse(file, [](int depth, json::parse_event_t, json &) {
    if (depth > kMaxNesting)
      fail(SPEC_ERROR_LIBRARY, "export.json nests too deep");
    return true;
  });
  if (manifest.at("format") != kFormat)
    fail(SPEC_ERROR_LIBRARY, "its 'format' is not '", kFormat, "'");
  if (manifest.at("version") != kVersion)
    fail(SPEC_ERROR_VERSION, "it has version ", manifest.at("version"),
         ", and this release reads ", kVersion);
  return manifest;
}

/// An argument is a number, or the name of a tensor.
static NamedTensors findWeights(const json &arguments,
                                const MappedWeights &weights) {
  NamedTensors found;
  for (const auto &[name, value] : arguments.items())
    found[name] = value.is_number() ? Tensor::scalar(value.get<float>())
                                    : weights.get(value);
  return found;
}

static Export readExport(const fs::path &folder, spec_device device) {
  json manifest = readManifest(folder);
  auto contents = std::make_shared<Contents>(
      Contents{fs::absolute(folder), device, manifest.at("parts"),
               MappedWeights(folder / "weights.safetensors", device)});
  const json &arguments = manifest.at("weights");
  return {{Recipe::read(manifest.at("recipe")), device,
           findWeights(arguments.at("target"), contents->weights),
           findWeights(arguments.at("draft"), contents->weights),
           [contents](const std::string &name, int32_t size) {
             return contents->load(name, size);
           }},
          manifest.at("defaults").at("stop_tokens")};
}

Export Export::open(const fs::path &folder, spec_device device) {
  try {
    return readExport(folder, device);
  } catch (const std::exception &fault) {
    const auto *own = dynamic_cast<const Error *>(&fault);
    fail(own ? own->code : SPEC_ERROR_LIBRARY, "cannot open the export ",
         folder, ": ", fault.what());
  }
}
