//===- CApi.cpp - The engine, for C ---------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Engine.h"
#include "Export/Export.h"
#include "Support/Error.h"

#include <atomic>

using namespace spec::engine;

struct spec_engine {
  spec_engine(Export exported, Options options)
      : stopTokens(std::move(exported.stopTokens)),
        engine(std::move(exported.resources), std::move(options)) {}

  std::vector<int32_t> stopTokens;
  Engine engine;
  spec_threads threads = {};
  std::atomic<int64_t> nextId = 0;
  bool hasFailed = false;
  std::vector<Emission> emissions;
  std::vector<spec_emission> views;
};

static thread_local std::string lastError;

template <typename Body>
static spec_result guard(bool hasArguments, Body body) {
  try {
    if (!hasArguments)
      fail(SPEC_ERROR_ARGUMENT, "an argument is null");
    body();
    return SPEC_OK;
  } catch (const std::exception &fault) {
    lastError = fault.what();
    const auto *own = dynamic_cast<const Error *>(&fault);
    return own ? own->code : SPEC_ERROR_WORKSPACE;
  }
}

const char *spec_engine_last_error() { return lastError.c_str(); }

static Options readOptions(const spec_engine_options &given) {
  Options options;
  if (given.max_batch)
    options.maxBatch = given.max_batch;
  if (given.cache_bytes)
    options.cacheBytes = given.cache_bytes;
  if (!given.has_fixed_depth)
    return options;
  if (given.depth < 0 || given.depth > kUsualDepth)
    fail(SPEC_ERROR_DEPTH, "depth must be from 0 to ", kUsualDepth, ", not ",
         given.depth);
  options.shape = Shape::chain(given.depth);
  options.depths = {{1, 1, given.depth}};
  return options;
}

spec_result spec_engine_open(const char *folder,
                             const spec_engine_options *given,
                             spec_engine **engine) {
  return guard(folder && engine, [&] {
    *engine = nullptr;
    spec_engine_options options = given ? *given : spec_engine_options{};
    auto opened = std::make_unique<spec_engine>(
        Export::open(folder, options.device), readOptions(options));
    opened->engine.prepareAll();
    if (options.threads)
      opened->engine.setThreads(&(opened->threads = *options.threads));
    *engine = opened.release();
  });
}

void spec_engine_close(spec_engine *engine) { delete engine; }

spec_request spec_engine_default_request(const spec_engine *engine) {
  spec_request request = {};
  request.sampling = Request().sampling;
  if (engine) {
    request.stop_tokens = engine->stopTokens.data();
    request.num_stop_tokens = engine->stopTokens.size();
  }
  return request;
}

static Request readRequest(const spec_request &given) {
  if ((!given.prompt && given.prompt_length) ||
      (!given.stop_tokens && given.num_stop_tokens))
    fail(SPEC_ERROR_ARGUMENT, "the prompt or the stop tokens are null");
  Request request;
  request.prompt.assign(given.prompt, given.prompt + given.prompt_length);
  request.maxNewTokens = given.max_new_tokens;
  request.sampling = given.sampling;
  request.seed = given.seed;
  request.stopTokens.assign(given.stop_tokens,
                            given.stop_tokens + given.num_stop_tokens);
  request.wantsLogprobs = given.wants_logprobs;
  request.topLogprobs = given.top_logprobs;
  if (given.fill_masks)
    request.fillMasks = [given](const auto &drafts, uint32_t *masks) {
      given.fill_masks(given.closure, drafts.data(), drafts.size(), masks);
    };
  return request;
}

spec_result spec_engine_submit(spec_engine *engine, const spec_request *given,
                               int64_t *id) {
  return guard(engine && given && id, [&] {
    Request request = readRequest(*given);
    *id = request.id = engine->nextId++;
    engine->engine.submit(std::move(request));
  });
}

void spec_engine_cancel(spec_engine *engine, int64_t id) {
  if (engine)
    engine->engine.cancel(id);
}

bool spec_engine_is_busy(const spec_engine *engine) {
  return engine && engine->engine.isBusy();
}

static spec_emission view(const Emission &own) {
  auto getData = [](const auto &values) {
    return values.empty() ? nullptr : values.data();
  };
  return {own.id,
          getData(own.tokens),
          own.tokens.size(),
          own.accepted,
          getData(own.logprobs),
          getData(own.topTokens),
          getData(own.topLogprobs),
          own.cachedTokens,
          own.isLast,
          own.finished,
          own.status};
}

spec_result spec_engine_step(spec_engine *engine,
                             const spec_emission **emissions, size_t *count) {
  return guard(engine && emissions && count, [&] {
    *count = 0;
    if (std::exchange(engine->hasFailed, true))
      fail(SPEC_ERROR_ARGUMENT, "an earlier step has failed");
    engine->emissions = engine->engine.run();
    engine->hasFailed = false;
    engine->views = collect(engine->emissions, view);
    *emissions = engine->views.data();
    *count = engine->views.size();
  });
}
