//===- runtime.h - Loads kernel libraries and calls them ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Every function may be called from several threads at once, except that a
// library must not be in use while it is closed, by a call or by a launch that
// has yet to finish.

#ifndef SPEC_RUNTIME_H
#define SPEC_RUNTIME_H

#include "spec/request_status.h"
#include "spec/threads.h"

#include <dlpack/dlpack.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/// Why a whole call failed. The values never change.
typedef enum spec_result {
  SPEC_OK = 0,
  /// A null pointer, a wrong number of arguments, or a misaligned address.
  SPEC_ERROR_ARGUMENT = 1,
  /// A wrong rank, size or stride.
  SPEC_ERROR_SHAPE = 2,
  SPEC_ERROR_TYPE = 3,
  /// A tensor is on another device than the library.
  SPEC_ERROR_DEVICE = 4,
  /// No variant was compiled for that many drafts.
  SPEC_ERROR_DEPTH = 5,
  SPEC_ERROR_WORKSPACE = 6,
  /// The file is missing, damaged, or no kernel library.
  SPEC_ERROR_LIBRARY = 7,
  /// The library has an older or a newer format than this runtime.
  SPEC_ERROR_VERSION = 8,
  SPEC_ERROR_NO_ENTRY = 9,
  /// The library has no code that this device can run.
  SPEC_ERROR_NO_TARGET = 10,
  /// There is no such GPU, or no driver for it.
  SPEC_ERROR_NO_DEVICE = 11,
  /// The CUDA driver refused a request.
  SPEC_ERROR_DRIVER = 12
} spec_result;

/// Names the cause of this thread's latest failure, until its next one.
const char *spec_last_error(void);

typedef enum spec_device_kind {
  SPEC_DEVICE_CPU = 0,
  SPEC_DEVICE_CUDA = 1,
  /// Runs the library's PTX in the simulator, on host memory.
  SPEC_DEVICE_SIM = 2
} spec_device_kind;

typedef struct spec_device {
  spec_device_kind kind;
  /// The CUDA device's ordinal, or 0.
  int32_t index;
} spec_device;

/// Writes the name of the best `spec-compile` target for `device`.
spec_result spec_device_target(spec_device device, char *name, size_t size);

/// A kernel library, loaded for one device.
typedef struct spec_library spec_library;

/// Loads the best code in the library at `path` for `device`. On a GPU, that
/// goes into the current context if it is the device's, else the primary one.
/// A context of your own must outlive the library. A file that was replaced
/// loads anew, even while its predecessor is open.
///
/// A library is native code: open only those that you trust.
spec_result spec_library_open(const char *path, spec_device device,
                              spec_library **library);
void spec_library_close(spec_library *library);

/// The name of the target that was loaded, such as "x86-64-v3".
const char *spec_library_target(const spec_library *library);
/// The `spec` IR that the library was compiled from.
const char *spec_library_source(const spec_library *library);

/// Gives a workspace size that suffices for every call of `entry` with up to
/// `batch` requests and up to `drafts` draft slots. The batch of a linear op
/// is its rows. Packed rows that pass through one count as
/// `batch * (drafts + 1)`: for more, see spec_plan_call. So does an entry point
/// whose workspace depends on any other size, which this refuses.
spec_result spec_workspace_size(const spec_library *library, const char *entry,
                                int64_t batch, int64_t drafts, size_t *bytes);

/// Returns how many threads the process's CPU quota keeps busy, as of the first
/// call. That is INT32_MAX without a quota, or if OMP_NUM_THREADS is set.
int32_t spec_allowed_threads(void);

/// Returns `count` of OpenMP's threads, or the calling thread if there are
/// none. A count of 0 is as many as OpenMP offers, up to spec_allowed_threads.
spec_threads spec_openmp_threads(int32_t count);

/// Zero-initialise this, then set what you need.
typedef struct spec_call_options {
  /// Memory on the library's device, aligned to 16 bytes. Its contents do not
  /// matter, and calls that overlap in time must not share it.
  void *workspace;
  size_t workspace_bytes;
  /// A CUstream or cudaStream_t; null is the legacy default stream.
  void *stream;
  /// The threads for CPU kernels; null is spec_openmp_threads(0).
  const spec_threads *threads;
} spec_call_options;

/// Runs `entry` on its inputs followed by its outputs. A scalar is a tensor of
/// rank 0 in host memory, and a list is its elements in order. Outputs, and
/// inputs that are updated in place, must not overlap any other argument.
///
/// On a GPU this only enqueues launches: it never allocates, synchronises or
/// compiles. `options` may be null.
spec_result spec_call(const spec_library *library, const char *entry,
                      const DLTensor *arguments, size_t num_arguments,
                      const spec_call_options *options);

/// What a call would do.
typedef struct spec_call_plan {
  int64_t batch;
  /// The depth of the variant that it picks for its drafts.
  int64_t depth;
  int64_t launches;
  size_t workspace_bytes;
} spec_call_plan;

/// Checks the arguments as spec_call does, and runs nothing.
spec_result spec_plan_call(const spec_library *library, const char *entry,
                           const DLTensor *arguments, size_t num_arguments,
                           spec_call_plan *plan);

/// Gives the shape of each output that a call with these inputs has. The
/// caller's `shape` arrays have room for 5 sizes each. This fills those in,
/// with `ndim` and `dtype`.
spec_result spec_describe_outputs(const spec_library *library,
                                  const char *entry, const DLTensor *inputs,
                                  size_t num_inputs, DLTensor *outputs,
                                  size_t num_outputs);

/// A call whose arguments are checked, and whose launches are worked out.
typedef struct spec_bound_call spec_bound_call;

/// Prepares the call that spec_call would make. It keeps the arguments'
/// addresses, the scalars' values and the workspace, but not the DLTensors. The
/// library and that memory must outlive it.
spec_result spec_bind(const spec_library *library, const char *entry,
                      const DLTensor *arguments, size_t num_arguments,
                      void *workspace, size_t workspace_bytes,
                      spec_bound_call **call);
void spec_unbind(spec_bound_call *call);

/// Makes the call on what its arguments hold now. It allocates nothing, and on
/// a GPU it only enqueues launches, which a graph can capture. Of `options`,
/// which may be null, it reads the stream and the threads.
spec_result spec_run(const spec_bound_call *call,
                     const spec_call_options *options);

#pragma GCC visibility pop

#ifdef __cplusplus
} // extern "C"
#endif

#endif // SPEC_RUNTIME_H
