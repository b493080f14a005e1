//===- Target.h - The machines that kernels are tuned for -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TARGET_TARGET_H
#define SPEC_TARGET_TARGET_H

#include "spec/library_format.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace mlir::spec {

/// The options of the row passes that differ between targets.
struct Schedule {
  int64_t chunk;
  int64_t workers;
  int64_t scratchBytes;
  int64_t lanes;
  int64_t width;
  int64_t narrowWidth;
  int64_t prefetch;
};

struct Target {
  /// Returns null for an unknown name.
  static const Target *lookup(llvm::StringRef name);

  /// Resolves names, of which "cpu" and "gpu" stand for several targets.
  static llvm::Expected<llvm::SmallVector<const Target *>>
  resolve(llvm::ArrayRef<std::string> names);

  bool isGPU() const { return architecture == SPEC_ARCHITECTURE_NVIDIA; }
  bool hasNativeF16() const {
    return architecture != SPEC_ARCHITECTURE_X86_64 || level >= 3;
  }
  /// Whether it has the dot products of AVX512-VNNI, and of AVX512-BF16.
  bool hasVNNI() const {
    return architecture == SPEC_ARCHITECTURE_X86_64 &&
           level >= SPEC_X86_LEVEL_VNNI;
  }
  bool hasBF16Dot() const {
    return architecture == SPEC_ARCHITECTURE_X86_64 &&
           level >= SPEC_X86_LEVEL_BF16;
  }
  /// Whether it prefetches weights into L1. An Ice Lake reads a quarter faster
  /// so, and a Zen 4, which has AVX512-BF16, a fifth slower.
  bool streamsIntoL1() const {
    return architecture == SPEC_ARCHITECTURE_X86_64 && level >= 4 &&
           !hasBF16Dot();
  }
  /// Of a CPU: the f32s in a vector register, and how many registers there are.
  int64_t getVectorWidth() const;
  int64_t getNumVectorRegisters() const;
  llvm::StringRef getTriple() const;

  llvm::StringLiteral name;
  spec_architecture architecture;
  uint32_t level;
  /// As LLVM spells them.
  llvm::StringLiteral cpu, features;
  Schedule schedule;
};

/// The baseline target of the machine that runs the compiler.
const Target &getHostBaseline();

} // namespace mlir::spec

#endif // SPEC_TARGET_TARGET_H
