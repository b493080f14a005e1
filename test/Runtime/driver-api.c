// REQUIRES: cuda-headers
// RUN: %cc -fsyntax-only -I%cuda_include -I%runtime_root \
// RUN:   -I%runtime_root/include %s

// Checks the runtime's own declarations of the driver API against cuda.h.

// Our types come first, as in a build with no toolkit, but under other names.
#define CUresult our_CUresult
#define CUdevice our_CUdevice
#define CUdevice_attribute our_CUdevice_attribute
#define CUfunction_attribute our_CUfunction_attribute
#define CUdeviceptr our_CUdeviceptr
#define CUcontext our_CUcontext
#define CUmodule our_CUmodule
#define CUfunction our_CUfunction
#define CUstream our_CUstream
#define CUstreamCaptureMode our_CUstreamCaptureMode
#define CUgraph our_CUgraph
#define CUgraphExec our_CUgraphExec
#include "cuda/driver.h"
#include "library.h"
#undef CUresult
#undef CUdevice
#undef CUdevice_attribute
#undef CUfunction_attribute
#undef CUdeviceptr
#undef CUcontext
#undef CUmodule
#undef CUfunction
#undef CUstream
#undef CUstreamCaptureMode
#undef CUgraph
#undef CUgraphExec

#include <cuda.h>

#define CHECK_TYPE(name)                                                       \
  _Static_assert(__builtin_types_compatible_p(our_##name, name), #name)
CHECK_TYPE(CUdevice);
CHECK_TYPE(CUdeviceptr);
CHECK_TYPE(CUcontext);
CHECK_TYPE(CUmodule);
CHECK_TYPE(CUfunction);
CHECK_TYPE(CUstream);
CHECK_TYPE(CUgraph);
CHECK_TYPE(CUgraphExec);

// We pass NVIDIA's enums as ints.
#define CHECK_SIZE(name)                                                       \
  _Static_assert(sizeof(our_##name) == sizeof(name), #name)
CHECK_SIZE(CUresult);
CHECK_SIZE(CUdevice_attribute);
CHECK_SIZE(CUfunction_attribute);
CHECK_SIZE(CUstreamCaptureMode);

#define CHECK_VALUE(ours, theirs)                                              \
  _Static_assert((int)(ours) == (int)(theirs), #ours)
CHECK_VALUE(SPEC_CUDA_SUCCESS, CUDA_SUCCESS);
CHECK_VALUE(SPEC_CUDA_STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING);
CHECK_VALUE(SPEC_CUDA_CAPTURE_THREAD_LOCAL,
            CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
CHECK_VALUE(SPEC_CUDA_MAX_DYNAMIC_SHARED_BYTES,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
CHECK_VALUE(SPEC_CUDA_COMPUTE_CAPABILITY_MAJOR,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
CHECK_VALUE(SPEC_CUDA_COMPUTE_CAPABILITY_MINOR,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);

// cuda.h turns a superseded name into its successor, such as cuMemAlloc_v2,
// while dlsym would find the old function. So no name may be a macro.
#define EXPANDED_TEXT(name) #name
#define CHECK_FUNCTION(name, parameters)                                       \
  _Static_assert(                                                              \
      __builtin_types_compatible_p(CUresult parameters, __typeof__(name)),     \
      #name " has another signature");                                         \
  _Static_assert(sizeof(#name) == sizeof(EXPANDED_TEXT(name)),                 \
                 #name " is superseded");
SPEC_CUDA_FUNCTIONS(CHECK_FUNCTION)

_Static_assert(SPEC_MAX_WORDS * sizeof(uint64_t) <= 4096,
               "before CUDA 12.1, a kernel takes at most 4 KiB of parameters");
