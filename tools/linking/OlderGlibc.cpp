//===- OlderGlibc.cpp - Lets a self-contained build run on glibc 2.34 -----===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// <cstdlib> may or may not declare arc4random, so it stays out of this file.
#include <cstdint>
#include <unistd.h>

/// Came in glibc 2.36, and is all that LLVM takes from after 2.34. It names
/// temporary files. Like glibc's, this one cannot fail and return.
extern "C" [[gnu::visibility("hidden")]] uint32_t arc4random() {
  uint32_t bits = 0;
  if (getentropy(&bits, sizeof(bits)) != 0)
    __builtin_trap();
  return bits;
}
