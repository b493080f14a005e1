//===- CompiledModel.h - A model whose pass is a part ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_MODEL_COMPILEDMODEL_H
#define SPEC_ENGINE_MODEL_COMPILEDMODEL_H

#include "Model/Model.h"

namespace spec::engine {

class CompiledModel : public Model {
public:
  struct Setting {
    /// "target" or "draft", which starts the names of its parts.
    std::string role;
    Parts &parts;
    std::shared_ptr<Device> device;
    NamedTensors weights;
    std::shared_ptr<Cache> cache;
    const Shape &shape;
    /// Whether it stores its hidden states in its cache.
    bool keepsHidden = false;
    /// For a head, the cache that has the target's hidden states.
    const Cache *hiddenSource = nullptr;
  };

  CompiledModel(const ModelRecipe &recipe, Context Sequence::*context,
                Setting setting);

  void prepare(const Shape &shape, bool isTarget) override;
  Tensor run(Step &step, const Pass &pass, const Tensor &logits) override;
  void commit(Step &step, const Pass &pass, const Tensor &path,
              const Tensor &counts) override;
  void finish(const Batch &batch, const Tensor &path, const int32_t *paths,
              const int32_t *counts) override;
  size_t countRecordBytes() const override;

private:
  /// Hidden states that a pass has made, and that the cache has yet to get.
  struct Unsaved {
    Sequence *sequence;
    int32_t first;
    Tensor rows;
  };

  const Part &getPart(const char *name, int32_t size = 0);
  const Part &getPass(Pass::Layout layout, int32_t drafts);
  const Constants &getConstants();
  Tensor putPageTable(Step &step, const std::vector<Piece> &pieces);
  Tensor gatherTargetsHidden(Step &step, const Pass &pass);
  Tensor runOnce(Step &step, const Pass &pass, const Tensor &logits);

  // Recurrence.cpp
  Tensor runRecurrently(Step &step, Pass pass, const Tensor &logits);
  void addStates(Step &step, const std::vector<Piece> &pieces,
                 Arguments &arguments);
  void commitStates(Step &step, const std::vector<Piece> &roots,
                    const Tensor &path, const Tensor &counts);
  void settle(Step &step, const std::vector<Piece> &ends);

  Setting setting;
  Constants constants;
  /// What each row leaves for a recurrent state to advance by.
  std::vector<ArrayRecipe> recordArrays;
  Buffer records;
  std::vector<Unsaved> unsaved;
};

/// Attention takes a longer piece as several chains of so many rows.
constexpr int32_t kLongestChain = 32;

} // namespace spec::engine

#endif // SPEC_ENGINE_MODEL_COMPILEDMODEL_H
