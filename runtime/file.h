//===- file.h - Checks a library's file before it is loaded ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_RUNTIME_FILE_H
#define SPEC_RUNTIME_FILE_H

#include "spec/runtime.h"

/// Checks that `path` is a whole shared object for this CPU, since the dynamic
/// loader crashes on a damaged one.
spec_result spec_check_file(const char *path, uint64_t *inode);

#endif // SPEC_RUNTIME_FILE_H
