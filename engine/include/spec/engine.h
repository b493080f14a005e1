//===- engine.h - Generates text for requests that come and go ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_INCLUDE_SPEC_ENGINE_H
#define SPEC_ENGINE_INCLUDE_SPEC_ENGINE_H

#include "spec/runtime.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/// A model from `spec-kernels export`, with its cache and its requests.
///
/// One thread at a time may call spec_engine_step. Any thread may call the
/// other functions meanwhile, except spec_engine_close.
typedef struct spec_engine spec_engine;

/// Names the cause of this thread's latest failure in a function of this file.
const char *spec_engine_last_error(void);

/// Zero-initialise this, then set what you need.
typedef struct spec_engine_options {
  spec_device device;
  /// The most requests in a step. Others wait. 0 is 32.
  int32_t max_batch;
  /// The memory for keys, values and recurrent states. 0 is enough for 32,768
  /// tokens or for the model's longest text, but at most 4 GiB.
  size_t cache_bytes;
  /// Whether each request gets `depth` drafts, up to 7, whatever the load.
  bool has_fixed_depth;
  int32_t depth;
  /// The threads for CPU kernels; null is spec_openmp_threads(0).
  const spec_threads *threads;
} spec_engine_options;

/// Maps an exported folder. `options` may be null. The folder holds native
/// code: open only those that you trust.
spec_result spec_engine_open(const char *folder,
                             const spec_engine_options *options,
                             spec_engine **engine);
void spec_engine_close(spec_engine *engine);

/// How logits become a distribution, in the order in which the options apply.
/// A value outside an option's range fails its request.
typedef struct spec_sampling {
  float repetition_penalty, frequency_penalty, presence_penalty;
  /// 0 is greedy.
  float temperature;
  int32_t top_k;
  float top_p, min_p, top_a;
} spec_sampling;

/// Fills `count + 1` rows of `(vocabulary + 31) / 32` words, in which bit
/// `t % 32` of word `t / 32` allows token t. Row i is for the token after the
/// first i drafts. All bits are set beforehand.
typedef void (*spec_mask_filler)(void *closure, const int32_t *drafts,
                                 size_t count, uint32_t *masks);

#define SPEC_MAX_TOP_LOGPROBS 20

/// Start from spec_engine_default_request.
typedef struct spec_request {
  const int32_t *prompt;
  size_t prompt_length;
  int32_t max_new_tokens;
  spec_sampling sampling;
  uint64_t seed;
  const int32_t *stop_tokens;
  size_t num_stop_tokens;
  bool wants_logprobs;
  /// How many of the likeliest tokens to report at each position.
  int32_t top_logprobs;
  /// A grammar, or null. spec_engine_step calls it.
  spec_mask_filler fill_masks;
  void *closure;
} spec_request;

/// Returns a greedy request with the model's stop tokens, and no prompt.
spec_request spec_engine_default_request(const spec_engine *engine);

/// Queues a copy of `request`. This fails with SPEC_ERROR_ARGUMENT for one that
/// could never run, such as one that is longer than the cache.
spec_result spec_engine_submit(spec_engine *engine, const spec_request *request,
                               int64_t *id);

/// Ends a request at the next step. One that has ended is left alone.
void spec_engine_cancel(spec_engine *engine, int64_t id);

/// What a step added to one request.
typedef struct spec_emission {
  int64_t id;
  const int32_t *tokens;
  size_t num_tokens;
  /// So many of `tokens`, from the first on, are accepted drafts.
  int32_t accepted;
  /// The model's own, for each token, if the request wants them.
  const float *logprobs;
  /// [num_tokens, the request's top_logprobs], the likeliest first.
  const int32_t *top_tokens;
  const float *top_logprobs;
  /// So many tokens of the prompt were found in the cache.
  int32_t cached_tokens;
  /// Each request gets exactly one last emission. If it has neither finished
  /// nor failed, it was cancelled.
  bool is_last;
  spec_finish finished;
  spec_request_status status;
} spec_emission;

/// Whether any request has yet to get its last emission.
bool spec_engine_is_busy(const spec_engine *engine);

/// Runs one step. Its emissions stay valid until the next. After a failure,
/// the engine can only be closed.
spec_result spec_engine_step(spec_engine *engine,
                             const spec_emission **emissions, size_t *count);

#pragma GCC visibility pop

#ifdef __cplusplus
} // extern "C"
#endif

#endif // SPEC_ENGINE_INCLUDE_SPEC_ENGINE_H
