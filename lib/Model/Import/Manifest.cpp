//===- Manifest.cpp - Tells a host what to pass ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Spec/IR/Spec.h"
#include "spec/Model/Import.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::model;
namespace json = llvm::json;

void ImportedPass::printSource(raw_ostream &os) const {
  module.get().print(os, OpPrintingFlags().printNameLocAsPrefix());
}

static StringRef nameRole(Argument::Role role) {
  constexpr StringRef kNames[] = {"step",   "state",   "linear",
                                  "router", "experts", "values"};
  return kNames[llvm::to_underlying(role)];
}

static json::Value describeArgument(const Argument &argument) {
  SmallVector<int64_t> shape;
  Type element = getElementTypeOrSelf(argument.type);
  if (auto packed = dyn_cast<PackedType>(argument.type)) {
    shape = {packed.getNumOutputs(), packed.getNumInputs()};
    element = packed.getFormat();
  } else if (auto shaped = dyn_cast<ShapedType>(argument.type)) {
    shape.assign(shaped.getShape());
  }
  json::Array sizes;
  for (int64_t size : shape)
    sizes.push_back(ShapedType::isDynamic(size) ? json::Value(nullptr) : size);
  std::string type;
  llvm::raw_string_ostream(type) << element;
  return json::Object{{"name", argument.name},
                      {"role", nameRole(argument.role)},
                      {"element", type},
                      {"shape", std::move(sizes)},
                      {"sources", argument.sources},
                      {"is_list", argument.isPerLayer},
                      {"is_transposed", argument.isTransposed},
                      {"matrices", argument.numMatrices}};
}

void ImportedPass::printManifest(raw_ostream &os, const Model &model) const {
  constexpr int kManifestVersion = 1;
  json::Object described;
  for (const Entry &entry : entries)
    described[entry.name] =
        json::Array(llvm::map_range(entry.arguments, describeArgument));
  std::string source;
  llvm::raw_string_ostream text(source);
  printSource(text);
  const Settings &settings = model.settings;
  os << json::Value(
            json::Object{{"version", kManifestVersion},
                         {"source", source},
                         {"entries", std::move(described)},
                         {"head_is_linear",
                          settings.logitDivisor == 1 && !settings.logitCap}})
     << "\n";
}
