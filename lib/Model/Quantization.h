//===- Quantization.h - The type of each of a model's matrices ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_MODEL_QUANTIZATION_H
#define SPEC_MODEL_QUANTIZATION_H

#include "Modules.h"
#include "spec/Model/Fields.h"
#include "spec/Model/Model.h"

namespace mlir::spec::model {

/// The formats that a checkpoint's config states for its matrices.
class Quantization {
public:
  explicit Quantization(Format everywhere) : unquantized(everywhere) {}

  /// `text` is the part of `config` that describes the language model.
  /// `folder` holds the config, and perhaps ModelOpt's file beside it.
  static llvm::Expected<Quantization>
  read(const Fields &config, const Fields &text, llvm::StringRef folder);

  Format getFormat(Role role, int64_t layer = 0) const;

  /// The format of cached keys and values, if the config states one.
  std::optional<Format> cache;

private:
  struct Rule {
    ModuleSet modules;
    Format format;
  };

  void readSettings(const Fields &settings);
  void readExclusions(const Fields &settings);
  void readLayers(const Fields &layers);
  void readGroups(const Fields &groups);
  void addRule(const Fields &fields, Fields::Names list, Format format);

  /// The first that has a matrix gives its format.
  llvm::SmallVector<Rule, 0> rules;
  /// These serve the matrices that no rule has.
  std::optional<Format> experts, linear, head, embedding;
  Format unquantized;
};

} // namespace mlir::spec::model

#endif // SPEC_MODEL_QUANTIZATION_H
