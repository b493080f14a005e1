//===- Family.h - What a config leaves to its model's code ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_MODEL_FAMILY_H
#define SPEC_MODEL_FAMILY_H

#include "llvm/ADT/StringRef.h"

namespace mlir::spec::model {

/// How a family of models differs from Llama in ways that no field tells.
enum Trait : uint64_t {
  /// An MLP has two matrices, not three.
  PlainMlp = 1 << 0,
  /// An MLP of no stated size is four times as wide as the model.
  FourfoldMlp = 1 << 1,
  /// Attention's output has a gate of the queries' size.
  GatedAttention = 1 << 2,
  LearnedPositions = 1 << 3,
  /// The head is the embedding table, unless the config says otherwise.
  Tied = 1 << 4,
  /// A layer is a mixer or an MLP, not one after the other.
  SingleBlocks = 1 << 5,
  /// A layer is recurrent, unless the config says otherwise.
  Recurrent = 1 << 6,
  /// Every layer has attention and a recurrence side by side.
  ParallelMixers = 1 << 7,

  /// Its pass can be imported. Only such families state the traits below.
  Imported = 1 << 8,
  /// A norm weighs its result before it rounds, and not after.
  LateRounding = 1 << 9,
  /// The same, with weights that are stored less one.
  PlusOneNorms = 1 << 10,
  LayerNorms = 1 << 11,
  /// Each block has a norm after it, and with `InputNorms` one before it too.
  OutputNorms = 1 << 12,
  InputNorms = 1 << 13,
  /// Queries and keys have a norm over each head, or over all heads together.
  HeadNorms = 1 << 14,
  ProjectionNorms = 1 << 15,
  /// Embeddings are multiplied by the root of their size.
  ScaledEmbeddings = 1 << 16,
  /// The projections into attention have biases, or all matrices have.
  QkvBiases = 1 << 17,
  AllBiases = 1 << 18,
  /// One matrix gives queries, keys and values, or an MLP's gate and its up.
  JoinedQkv = 1 << 19,
  JoinedGate = 1 << 20,
  /// Each kind of layer has its own rotary frequencies.
  RotaryByKind = 1 << 21,
  Sinks = 1 << 22,
  Mixture = 1 << 23,
  /// gpt-oss: experts have biases and a clamped gate, and are `[in, out]`.
  ClampedExperts = 1 << 24,
  /// A gated delta net's projections keep each key head's outputs together.
  KeyHeadOrder = 1 << 25,
  /// Gemma 4: scores are not scaled, values have a norm, experts stand beside
  /// the MLP, layers differ in size, and each ends with a factor of its own.
  Gemma4Layers = 1 << 26,
};

/// Its lists are words with a space between them.
class Family {
public:
  /// `types` are values of `model_type`.
  constexpr explicit Family(llvm::StringRef types = "", uint64_t traits = 0)
      : types(types), traits(traits) {}

  /// Returns the entry for a `model_type`, which has no types if none has it.
  static Family find(llvm::StringRef type);

  /// Gives the values of fields that a config may leave out, as JSON.
  constexpr Family withDefaults(llvm::StringRef json) const {
    return with(&Family::defaults, json);
  }
  /// Gives more of them for a nested config, from which transformers has
  /// dropped every field that has its default value.
  constexpr Family withNestedDefaults(llvm::StringRef json) const {
    return with(&Family::nestedDefaults, json);
  }
  /// Lists the optional fields that its code heeds. It ignores the others.
  constexpr Family reading(llvm::StringRef fields) const {
    return with(&Family::options, fields);
  }
  /// Lists its names for Llama's modules and fields, as `llama=own`.
  constexpr Family renaming(llvm::StringRef pairs) const {
    return with(&Family::names, pairs);
  }

  bool has(Trait trait) const { return traits & trait; }
  bool reads(llvm::StringRef field) const;
  llvm::StringRef rename(llvm::StringRef name) const;

  llvm::StringRef types;
  llvm::StringRef defaults = "{}", nestedDefaults = "{}";

private:
  constexpr Family with(llvm::StringRef Family::*field,
                        llvm::StringRef value) const {
    Family changed = *this;
    changed.*field = value;
    return changed;
  }

  uint64_t traits;
  llvm::StringRef options = "", names = "";
};

} // namespace mlir::spec::model

#endif // SPEC_MODEL_FAMILY_H
