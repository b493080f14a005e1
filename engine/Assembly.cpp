//===- Assembly.cpp - Puts an engine together -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Engine.h"
#include "Model/CompiledModel.h"
#include "Support/Error.h"
#include "Support/Math.h"

using namespace spec::engine;

/// By default the caches hold so many tokens, or one text of the model's
/// greatest length, as far as they fit in these bytes.
constexpr int32_t kUsualTokens = 1 << 15;
constexpr size_t kUsualBytes = size_t(4) << 30, kUsualKeptBytes = size_t(1)
                                                                  << 30;

static Options settle(Options options, const Recipe &recipe) {
  if (options.maxBatch < 1)
    fail(SPEC_ERROR_ARGUMENT, "max_batch must be 1 or more, not ",
         options.maxBatch);
  if (recipe.drafter == DrafterKind::None)
    options.shape = Shape::chain(0);
  return options;
}

Engine::Engine(Resources givenResources, Options givenOptions,
               Callbacks givenCallbacks, Legacy givenLegacy)
    : resources(std::move(givenResources)),
      options(settle(std::move(givenOptions), resources.recipe)),
      callbacks(std::move(givenCallbacks)), legacy(std::move(givenLegacy)),
      recipe(resources.recipe), device(Device::open(resources.device)),
      parts(resources.loadPart), stopwatch(callbacks.clock),
      step(device, stopwatch),
      sampler(step, parts, options.shape, recipe.drawing), target(makeTarget()),
      draftModel(makeDraftModel()), drafter(makeDrafter()),
      verifier(*target, step, parts, sampler, options.shape, callbacks.edit),
      queue(*target, drafter.get(), options.maxBatch, statistics),
      budget(divideMemory()) {
  for (Cache *cache : {legacy.targetCache.get(), legacy.draftCache.get()}) {
    if (cache)
      cache->handOver(device);
    if (cache && !options.isOneBatch)
      cache->fix(budget);
  }
  target->prepare(options.shape, /*isTarget=*/true);
  if (!drafter)
    return;
  drafter->prepare();
  if (!legacy.costs)
    legacy.costs = std::make_shared<Costs>();
  if (options.depths.empty())
    scheduler.emplace(recipe, parts, *drafter, options.shape.getDepth(),
                      options.assumesCosts ? nullptr : legacy.costs);
}

static std::unique_ptr<Model> makeHostModel(const Callbacks::ModelMaker &make,
                                            const ModelRecipe &recipe,
                                            Context Sequence::*context) {
  if (!make)
    fail(SPEC_ERROR_LIBRARY, "a model has no compiled pass");
  return make(recipe, context);
}

std::unique_ptr<Model> Engine::makeTarget() {
  if (!recipe.target.isCompiled())
    return makeHostModel(callbacks.makeTarget, recipe.target,
                         &Sequence::target);
  bool keepsHidden = recipe.drafter == DrafterKind::Head ||
                     recipe.drafter == DrafterKind::Host;
  if (!legacy.targetCache)
    legacy.targetCache =
        std::make_shared<Cache>(device, recipe.target, keepsHidden);
  return std::make_unique<CompiledModel>(
      recipe.target, &Sequence::target,
      CompiledModel::Setting{"target", parts, device,
                             std::move(resources.targetWeights),
                             legacy.targetCache, options.shape, keepsHidden});
}

bool Engine::sharesCache() const {
  return recipe.drafter == DrafterKind::Copy && recipe.target.isCompiled() &&
         recipe.draft->isCompiled();
}

std::unique_ptr<Model> Engine::makeDraftModel() {
  if (!recipe.draft || options.shape.getDepth() == 0)
    return nullptr;
  if (!recipe.draft->isCompiled())
    return makeHostModel(callbacks.makeDraftModel, *recipe.draft,
                         &Sequence::draft);
  if (!sharesCache() && !legacy.draftCache)
    legacy.draftCache =
        std::make_shared<Cache>(device, *recipe.draft, /*keepsHidden=*/false);
  bool isHead = recipe.drafter == DrafterKind::Head;
  if (isHead && !legacy.targetCache)
    fail(SPEC_ERROR_ARGUMENT,
         "an MTP head needs a target with a compiled pass");
  return std::make_unique<CompiledModel>(
      *recipe.draft, sharesCache() ? &Sequence::target : &Sequence::draft,
      CompiledModel::Setting{
          "draft", parts, device, std::move(resources.draftWeights),
          sharesCache() ? legacy.targetCache : legacy.draftCache, options.shape,
          /*keepsHidden=*/false, isHead ? legacy.targetCache.get() : nullptr});
}

std::unique_ptr<Drafter> Engine::makeDrafter() {
  if (options.shape.getDepth() == 0)
    return nullptr;
  if (draftModel)
    return makeModelDrafter(*draftModel, sharesCache(), step, parts, sampler,
                            options.shape, statistics);
  if (recipe.drafter == DrafterKind::Ngram)
    return makeNgramDrafter(parts, options.shape);
  if (!callbacks.makeDrafter)
    fail(SPEC_ERROR_LIBRARY, "the drafter is not compiled");
  return callbacks.makeDrafter(step);
}

/// Each cache gets the same numbers. States get up to half of the memory, and
/// beyond one for each running sequence, they serve the next turns of chats.
Budget Engine::divideMemory() const {
  size_t pageBytes = 0, stateBytes = 0;
  for (const Cache *cache :
       {legacy.targetCache.get(), legacy.draftCache.get()}) {
    pageBytes += cache ? cache->getPages().getItemBytes() : 0;
    stateBytes += cache ? cache->getStates().getItemBytes() : 0;
  }
  for (const Model *model : {target.get(), draftModel.get()})
    stateBytes += model && !options.isOneBatch ? model->countRecordBytes() : 0;
  if (pageBytes == 0)
    return {Pool::kMaxItems, 0};

  size_t states =
      stateBytes ? std::max<size_t>(8, size_t(2) * options.maxBatch) : 0;
  size_t usualPages =
      divideUp(std::max(kUsualTokens, recipe.target.positions), kPageSize);
  size_t bytes = options.cacheBytes.value_or(
      std::min(options.isOneBatch ? kUsualKeptBytes : kUsualBytes,
               usualPages * pageBytes + states * stateBytes));
  if (bytes < pageBytes + stateBytes) {
    if (options.isOneBatch)
      return {0, 0};
    fail(SPEC_ERROR_ARGUMENT, "a cache of ", bytes,
         " bytes is too small: ", kPageSize, " tokens take ",
         pageBytes + stateBytes);
  }
  if (stateBytes)
    states = std::clamp<size_t>(
        std::min(bytes / 2, bytes - pageBytes) / stateBytes, 1, states);
  size_t pages = (bytes - states * stateBytes) / pageBytes;
  return {static_cast<int32_t>(std::min<size_t>(pages, Pool::kMaxItems)),
          static_cast<int32_t>(std::min<size_t>(states, Pool::kMaxItems))};
}

Legacy Engine::retire() {
  queue.releaseAll();
  for (Cache *cache : {legacy.targetCache.get(), legacy.draftCache.get()})
    if (cache)
      cache->trim(budget);
  device->wait();
  return legacy;
}
