//===- Import.h - Builds the IR of a model's pass -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_MODEL_IMPORT_H
#define SPEC_MODEL_IMPORT_H

#include "mlir/IR/BuiltinOps.h"
#include "spec/Model/Model.h"

namespace mlir::spec::model {

/// How much of the pass an entry point holds.
enum class Part {
  /// From token ids to logits.
  Pass,
  /// From token ids to the hidden states that the head reads.
  Layers,
  Head,
  /// What keeps the accepted path of a tree in the KV cache.
  CommitKeys,
  /// What advances the recurrent states along the accepted path.
  CommitStates,
};

/// How the rows of a pass relate to each other.
enum class Layout {
  /// Packed rows, each of which follows the one before it.
  Chains,
  /// Packed rows, with a parent for each.
  Trees,
  /// The last rows of trees whose other rows an earlier pass has cached.
  Levels,
};

struct ImportOptions {
  /// That of activations and caches.
  FloatType element;
  /// That of packed weights.
  Type format;
  Part part = Part::Pass;
  /// There is an entry point for each.
  SmallVector<Layout> layouts = {Layout::Trees};
  /// The layers whose output is returned too, in increasing order.
  SmallVector<int64_t> taps = {};
  /// Whether the model is a multi-token-prediction head, which joins each
  /// token's embedding with a hidden state.
  bool isMtp = false;
};

/// An argument of a function, and where a host finds its value.
struct Argument {
  enum class Role {
    /// It changes with each pass, and is known by its name.
    Step,
    /// A cache, or a part of a recurrent state.
    State,
    /// The matrices of linear layers, joined along their outputs and packed.
    Linear,
    /// The same, but never quantised, since it decides between experts.
    Router,
    /// A matrix for each expert, packed as `spec.grouped_linear` takes them.
    Experts,
    /// A number, or tensors that are joined along their first dimension.
    Values,
  };

  std::string name;
  Role role;
  /// For a list, that of an element.
  Type type;
  /// For each element, the paths of its parts in transformers' text model.
  std::vector<std::vector<std::string>> sources = {{}};
  /// Whether each layer has its own, so that an entry point takes a list.
  bool isPerLayer = false;
  /// Whether a source has its last two dimensions the other way round.
  bool isTransposed = false;
  /// The matrices that an expert's source holds, one after the other.
  int64_t numMatrices = 1;
};

struct ImportedPass {
  struct Entry {
    std::string name;
    std::vector<Argument> arguments;
  };

  OwningOpRef<ModuleOp> module;
  std::vector<Entry> entries;

  void printSource(raw_ostream &os) const;
  /// Prints the source and each entry point's arguments as JSON.
  void printManifest(raw_ostream &os, const Model &model) const;
};

llvm::Expected<ImportedPass> importPass(const Model &model,
                                        const ImportOptions &options,
                                        MLIRContext &context);

} // namespace mlir::spec::model

#endif // SPEC_MODEL_IMPORT_H
