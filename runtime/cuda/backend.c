//===- backend.c - Runs stages through a CUDA driver ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "cuda/simulated_memory.h"
#include "error.h"

#include <stdlib.h>

/// A library's module, in one context.
typedef struct loaded_module {
  const spec_driver *driver;
  CUdevice device;
  CUcontext context;
  bool retains_primary_context;
  CUmodule module;
} loaded_module;

static spec_result check(const spec_driver *driver, CUresult result,
                         const char *action) {
  if (result == SPEC_CUDA_SUCCESS)
    return SPEC_OK;
  return spec_fail(SPEC_ERROR_DRIVER, "cannot %s: %s", action,
                   spec_describe_driver_error(driver, result));
}

static const spec_driver *get_driver(spec_device device) {
  return spec_get_driver(device.kind == SPEC_DEVICE_SIM);
}

static spec_result probe(spec_device device, spec_capability *capability) {
  static const spec_capability kTargets[] = {
      {SPEC_ARCHITECTURE_NVIDIA, 120, "sm_120"},
      {SPEC_ARCHITECTURE_NVIDIA, 100, "sm_100"},
      {SPEC_ARCHITECTURE_NVIDIA, 90, "sm_90"},
      {SPEC_ARCHITECTURE_NVIDIA, 89, "sm_89"},
      {SPEC_ARCHITECTURE_NVIDIA, 86, "sm_86"},
      {SPEC_ARCHITECTURE_NVIDIA, 80, "sm_80"}};

  const spec_driver *driver = get_driver(device);
  if (driver->failure[0])
    return spec_fail(SPEC_ERROR_NO_DEVICE, "no %s is available: %s",
                     device.kind == SPEC_DEVICE_SIM ? "simulator" : "GPU",
                     driver->failure);
  int count = 0, major = 0, minor = 0;
  SPEC_TRY(check(driver, driver->cuDeviceGetCount(&count), "count the GPUs"));
  if (device.index < 0 || device.index >= count)
    return spec_fail(SPEC_ERROR_NO_DEVICE,
                     "there is no GPU %d: this process sees %d", device.index,
                     count);
  CUdevice handle = 0;
  CUresult result = driver->cuDeviceGet(&handle, device.index);
  if (result == SPEC_CUDA_SUCCESS)
    result = driver->cuDeviceGetAttribute(
        &major, SPEC_CUDA_COMPUTE_CAPABILITY_MAJOR, handle);
  if (result == SPEC_CUDA_SUCCESS)
    result = driver->cuDeviceGetAttribute(
        &minor, SPEC_CUDA_COMPUTE_CAPABILITY_MINOR, handle);
  SPEC_TRY(check(driver, result, "query the GPU"));

  uint32_t level = major * 10 + minor;
  for (size_t i = 0; i < sizeof(kTargets) / sizeof(*kTargets); ++i) {
    if (kTargets[i].level <= level) {
      *capability = kTargets[i];
      capability->level = level;
      return SPEC_OK;
    }
  }
  return spec_fail(SPEC_ERROR_NO_TARGET,
                   "GPU %d has compute capability %d.%d, and 8.0 is the least "
                   "supported",
                   device.index, major, minor);
}

static spec_result choose_context(loaded_module *state, int32_t index) {
  const spec_driver *driver = state->driver;
  SPEC_TRY(check(driver, driver->cuDeviceGet(&state->device, index),
                 "query the GPU"));
  CUdevice current = 0;
  if (driver->cuCtxGetCurrent(&state->context) == SPEC_CUDA_SUCCESS &&
      state->context && driver->cuCtxGetDevice(&current) == SPEC_CUDA_SUCCESS &&
      current == state->device)
    return SPEC_OK;
  CUresult result =
      driver->cuDevicePrimaryCtxRetain(&state->context, state->device);
  state->retains_primary_context = result == SPEC_CUDA_SUCCESS;
  return check(driver, result, "create a CUDA context");
}

/// Makes the module's context current until `leave`, whatever the caller's is.
static spec_result enter(const loaded_module *state) {
  return check(state->driver,
               state->driver->cuCtxPushCurrent_v2(state->context),
               "enter the CUDA context");
}

static void leave(const loaded_module *state) {
  CUcontext popped = NULL;
  state->driver->cuCtxPopCurrent_v2(&popped);
}

/// A cubin runs only within its major version, and an older driver may refuse
/// it all the same. The driver compiles PTX for any later GPU.
static spec_result load_module(const spec_library *library,
                               const spec_capability *gpu,
                               loaded_module *state) {
  const spec_driver *driver = state->driver;
  const spec_table_target *target = library->target;
  const char *refusal = NULL;
  if (target->cubin.count && target->level / 10 == gpu->level / 10) {
    CUresult result = driver->cuModuleLoadData(
        &state->module, spec_text(library->table, target->cubin));
    if (result == SPEC_CUDA_SUCCESS)
      return SPEC_OK;
    driver->cuGetErrorName(result, &refusal);
  }
  CUresult result = driver->cuModuleLoadData(
      &state->module, spec_text(library->table, target->ptx));
  if (result == SPEC_CUDA_SUCCESS)
    return SPEC_OK;
  state->module = NULL;
  if (!refusal)
    return check(driver, result, "load the library's PTX");
  return spec_fail(SPEC_ERROR_DRIVER,
                   "cannot load the library's cubin (%s) or its PTX: %s",
                   refusal, spec_describe_driver_error(driver, result));
}

static spec_result load(spec_library *library, const spec_capability *gpu) {
  loaded_module *state = calloc(1, sizeof(loaded_module));
  if (!state)
    return spec_fail(SPEC_ERROR_LIBRARY, "out of memory");
  library->backend_state = state;
  state->driver = get_driver(library->device);
  SPEC_TRY(choose_context(state, library->device.index));
  SPEC_TRY(enter(state));
  spec_result loaded = load_module(library, gpu, state);
  leave(state);
  return loaded;
}

static void unload(spec_library *library) {
  loaded_module *state = library->backend_state;
  if (!state)
    return;
  if (state->module && enter(state) == SPEC_OK) {
    state->driver->cuModuleUnload(state->module);
    leave(state);
  }
  if (state->retains_primary_context)
    state->driver->cuDevicePrimaryCtxRelease_v2(state->device);
  free(state);
}

/// This also ends lazy loading, which must not happen during a graph capture.
static spec_result find_stage(const spec_library *library,
                              const spec_table_stage *stage, void **function) {
  const loaded_module *state = library->backend_state;
  const spec_driver *driver = state->driver;
  const char *symbol = spec_text(library->table, stage->symbol);
  SPEC_TRY(enter(state));
  CUfunction found = NULL;
  spec_result result =
      check(driver, driver->cuModuleGetFunction(&found, state->module, symbol),
            "find a kernel");
  if (result == SPEC_OK && stage->shared_bytes != 0)
    result = check(
        driver,
        driver->cuFuncSetAttribute(found, SPEC_CUDA_MAX_DYNAMIC_SHARED_BYTES,
                                   (int)stage->shared_bytes),
        "give a kernel its shared memory");
  leave(state);
  *function = found;
  return result;
}

typedef struct queue {
  const spec_library *library;
  CUstream stream;
} queue;

static spec_result enqueue(void *closure, const spec_launch *launch) {
  const queue *into = closure;
  const loaded_module *state = into->library->backend_state;
  void *parameters[SPEC_MAX_WORDS];
  for (uint32_t i = 0; i < launch->num_words; ++i)
    parameters[i] = (void *)&launch->words[i];

  spec_range range = launch->variant->stages;
  const spec_table_stage *stages =
      SPEC_RECORDS(spec_table_stage, into->library->table, range);
  for (uint32_t s = 0; s < range.count; ++s)
    SPEC_TRY(check(state->driver,
                   state->driver->cuLaunchKernel(
                       launch->functions[s], launch->count, stages[s].teams, 1,
                       stages[s].threads, 1, 1, stages[s].shared_bytes,
                       into->stream, parameters, NULL),
                   "run a kernel"));
  return SPEC_OK;
}

static spec_result run(const spec_library *library,
                       const spec_launches *launches,
                       const spec_call_options *options) {
  const loaded_module *state = library->backend_state;
  const spec_driver *driver = state->driver;
  bool on_host_memory = library->device.kind == SPEC_DEVICE_SIM;
  SPEC_TRY(enter(state));
  spec_result result = SPEC_OK;
  if (on_host_memory)
    result = check(driver, spec_declare_memory(driver, library, launches),
                   "run a kernel");
  if (result == SPEC_OK && launches->counter_bytes != 0)
    result =
        check(driver,
              driver->cuMemsetD32Async(
                  (uintptr_t)launches->workspace + launches->counters_offset, 0,
                  launches->counter_bytes / sizeof(uint32_t), options->stream),
              "clear the counters");
  queue into = {library, options->stream};
  if (result == SPEC_OK)
    result = launches->for_each(launches->source, enqueue, &into);
  if (on_host_memory)
    driver->sim_clear_tensors();
  leave(state);
  return result;
}

const spec_backend spec_cuda_backend = {probe, load, find_stage, run, unload};
