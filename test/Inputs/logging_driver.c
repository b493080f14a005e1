//===- logging_driver.c - Logs a host's launches and copies ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Link it with the simulator, which supplies the rest of the driver. It writes
// a letter to standard error for each of these calls.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>

#define LOG(letter, name, parameters, arguments)                               \
  int name parameters {                                                        \
    (void)fputc(letter, stderr);                                               \
    return ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))arguments;             \
  }

LOG('U', cuMemcpyHtoDAsync_v2,
    (void *to, void *from, size_t size, void *stream), (to, from, size, stream))
LOG('D', cuMemcpyDtoHAsync_v2,
    (void *to, void *from, size_t size, void *stream), (to, from, size, stream))
LOG('G', cuGraphLaunch, (void *graph, void *stream), (graph, stream))
LOG('k', cuLaunchKernel,
    (void *kernel, unsigned x, unsigned y, unsigned z, unsigned threadsX,
     unsigned threadsY, unsigned threadsZ, unsigned shared, void *stream,
     void **arguments, void **extra),
    (kernel, x, y, z, threadsX, threadsY, threadsZ, shared, stream, arguments,
     extra))
