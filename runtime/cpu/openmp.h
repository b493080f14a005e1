//===- openmp.h - The default parallel-for --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_RUNTIME_CPU_OPENMP_H
#define SPEC_RUNTIME_CPU_OPENMP_H

#include "spec/threads.h"

/// Runs everything on the calling thread.
extern const spec_threads spec_serial_threads;

#endif // SPEC_RUNTIME_CPU_OPENMP_H
