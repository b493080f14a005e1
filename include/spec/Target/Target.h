//===- Target.h - The machines that kernels are tuned for -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TARGET_TARGET_H
#define SPEC_TARGET_TARGET_H

#include "mlir/IR/Types.h"
#include "spec/library_format.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace mlir::spec {

/// The lanes of a worker on an NVIDIA GPU.
inline constexpr int kWarpSize = 32;
/// So many rows leave a CPU's arithmetic idle, and get their own variant.
inline constexpr int64_t kFewRows = 2;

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
  /// Whether it multiplies floats of 16 bits without widening them.
  bool multipliesNarrow(Type type) const {
    return type.isBF16() ? isGPU() || hasBF16Dot() : type.isF16() && isGPU();
  }
  /// Whether the runtime checks that rows are aligned for wide accesses.
  bool hasAlignedRows() const { return isGPU(); }
  /// Whether it prefetches weights as several streams, into L1. An Ice Lake
  /// reads a quarter faster so, and a Zen 4, which has AVX512-BF16, a fifth
  /// slower.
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
