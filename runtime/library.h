//===- library.h - An open library, and its back end ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_RUNTIME_LIBRARY_H
#define SPEC_RUNTIME_LIBRARY_H

#include "table.h"

/// A variant of a kernel, with its arguments.
typedef struct spec_launch {
  const spec_table_kernel *kernel;
  const spec_table_variant *variant;
  /// The loaded function of each of the variant's stages.
  void *const *functions;
  /// The requests, or the blocks of rows. It is not 0.
  int64_t count;
  uint32_t num_words;
  const uint64_t *words;
} spec_launch;

typedef spec_result (*spec_launcher)(void *closure, const spec_launch *launch);

/// A call that has passed its checks, as a back end sees it.
typedef struct spec_launches {
  const spec_table_entry *entry;
  const DLTensor *arguments;
  void *workspace;
  size_t workspace_bytes;
  /// The bytes of the workspace that must be 0 before the first launch.
  size_t counters_offset, counter_bytes;
  size_t count;
  /// Gives `launcher` each launch in turn, until one fails.
  spec_result (*for_each)(const void *source, spec_launcher launcher,
                          void *closure);
  const void *source;
} spec_launches;

/// What a device can run: targets of this architecture, up to this level.
typedef struct spec_capability {
  uint32_t architecture;
  uint32_t level;
  /// The best such target that the compiler has.
  const char *target;
} spec_capability;

typedef struct spec_backend {
  spec_result (*probe)(spec_device device, spec_capability *capability);
  /// Readies `library->target`. `unload` follows even if this fails.
  spec_result (*load)(spec_library *library, const spec_capability *capability);
  spec_result (*find_stage)(const spec_library *library,
                            const spec_table_stage *stage, void **function);
  spec_result (*run)(const spec_library *library, const spec_launches *launches,
                     const spec_call_options *options);
  void (*unload)(spec_library *library);
} spec_backend;

extern const spec_backend spec_cpu_backend, spec_cuda_backend;

struct spec_library {
  void *handle;
  const spec_table *table;
  const spec_table_target *target;
  spec_device device;
  const spec_backend *backend;
  void *backend_state;
  /// For each variant of `target`, the function of each stage.
  void ***functions;
};

#endif // SPEC_RUNTIME_LIBRARY_H
