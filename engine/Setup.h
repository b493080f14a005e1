//===- Setup.h - What an engine is made of --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_SETUP_H
#define SPEC_ENGINE_SETUP_H

#include "Scheduler/Costs.h"
#include "Verifier.h"
#include "spec/depth_table.h"

namespace spec::engine {

class Drafter;

/// The models, and their code.
struct Resources {
  Recipe recipe;
  spec_device device;
  NamedTensors targetWeights, draftWeights;
  Parts::Loader loadPart;
};

/// What an engine leaves to a later one on the same models. It makes any that
/// is null. Two engines must not use one at a time.
struct Legacy {
  std::shared_ptr<Cache> targetCache, draftCache;
  std::shared_ptr<Costs> costs;
};

/// The host's code. Each is optional, but for what the recipe does not compile.
struct Callbacks {
  using ModelMaker = std::function<std::unique_ptr<Model>(const ModelRecipe &,
                                                          Context Sequence::*)>;

  ModelMaker makeTarget, makeDraftModel;
  std::function<std::unique_ptr<Drafter>(Step &)> makeDrafter;
  Verifier::Editor edit;
  /// Sees a step's emissions first. It may end a sequence, with fewer tokens.
  std::function<void(std::vector<Emission> &)> review;
  Stopwatch::Clock clock;
};

struct Options {
  /// The most that a step drafts.
  Shape shape = Shape::chain(kUsualDepth);
  /// If it is empty, the scheduler chooses.
  std::vector<spec_depth_range> depths;
  /// Whether no clock may decide the depths, as they change a seed's tokens.
  bool assumesCosts = false;

  int32_t maxBatch = 32;
  /// The memory of the caches, or nothing for the default.
  std::optional<size_t> cacheBytes;
  /// Whether all requests come at once, and start together. The caches then
  /// grow as they must, and `cacheBytes` bounds only what stays afterwards.
  bool isOneBatch = false;
  /// Whether all sequences of a step get the same depth.
  bool isInStep = false;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_SETUP_H
