//===- Target.cpp - The machines that kernels are tuned for ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Target/Target.h"

#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace mlir;
using namespace mlir::spec;

/// A warp holds a chunk in 32 registers a lane, so it reads each logit once.
/// Sixteen warps leave a lane 128 registers, enough to walk a tree besides.
static constexpr Schedule kGPUSchedule{
    /*chunk=*/1024, /*workers=*/16,    /*scratchBytes=*/49152,
    kWarpSize,
    /*width=*/32,   /*narrowWidth=*/1, /*prefetch=*/1024};

/// A chunk stays in L1 between its maximum and its sum, and its blocks race in
/// one narrow vector. A step is several vectors, to hide their latency.
static constexpr Schedule getCPUSchedule(int64_t width, int64_t narrowWidth) {
  int64_t chunk = 128 * narrowWidth;
  return {chunk, /*workers=*/1, /*scratchBytes=*/65536, /*lanes=*/1,
          width, narrowWidth,   /*prefetch=*/chunk};
}

// Each GPU takes the oldest PTX version that knows it, for the oldest drivers.
static constexpr Target kTargets[] = {
    {"x86-64", SPEC_ARCHITECTURE_X86_64, 1, "x86-64", "",
     getCPUSchedule(16, 8)},
    {"x86-64-v3", SPEC_ARCHITECTURE_X86_64, 3, "x86-64-v3", "",
     getCPUSchedule(32, 8)},
    {"x86-64-v4", SPEC_ARCHITECTURE_X86_64, 4, "x86-64-v4", "",
     getCPUSchedule(64, 16)},
    {"x86-64-v4-vnni", SPEC_ARCHITECTURE_X86_64, SPEC_X86_LEVEL_VNNI,
     "x86-64-v4", "+avx512vnni", getCPUSchedule(64, 16)},
    {"x86-64-v4-bf16", SPEC_ARCHITECTURE_X86_64, SPEC_X86_LEVEL_BF16,
     "x86-64-v4", "+avx512bf16,+avx512vnni", getCPUSchedule(64, 16)},
    {"aarch64", SPEC_ARCHITECTURE_AARCH64, 1, "generic", "+neon",
     getCPUSchedule(16, 8)},
    {"sm_80", SPEC_ARCHITECTURE_NVIDIA, 80, "sm_80", "+ptx71", kGPUSchedule},
    {"sm_86", SPEC_ARCHITECTURE_NVIDIA, 86, "sm_86", "+ptx71", kGPUSchedule},
    {"sm_89", SPEC_ARCHITECTURE_NVIDIA, 89, "sm_89", "+ptx78", kGPUSchedule},
    {"sm_90", SPEC_ARCHITECTURE_NVIDIA, 90, "sm_90", "+ptx78", kGPUSchedule},
    {"sm_100", SPEC_ARCHITECTURE_NVIDIA, 100, "sm_100", "+ptx86", kGPUSchedule},
    {"sm_120", SPEC_ARCHITECTURE_NVIDIA, 120, "sm_120", "+ptx87", kGPUSchedule},
};

const Target *Target::lookup(StringRef name) {
  const Target *found = llvm::find_if(
      kTargets, [&](const Target &target) { return target.name == name; });
  return found == std::end(kTargets) ? nullptr : found;
}

const Target &spec::getHostBaseline() {
  bool isArm = llvm::Triple(llvm::sys::getProcessTriple()).isAArch64();
  return *Target::lookup(isArm ? "aarch64" : "x86-64");
}

int64_t Target::getVectorWidth() const {
  return level >= 4 ? 16 : level == 3 ? 8 : 4;
}

int64_t Target::getNumVectorRegisters() const {
  return architecture == SPEC_ARCHITECTURE_X86_64 && level < 4 ? 16 : 32;
}

StringRef Target::getTriple() const {
  switch (architecture) {
  case SPEC_ARCHITECTURE_X86_64:
    return "x86_64-unknown-linux-gnu";
  case SPEC_ARCHITECTURE_AARCH64:
    return "aarch64-unknown-linux-gnu";
  case SPEC_ARCHITECTURE_NVIDIA:
    return "nvptx64-nvidia-cuda";
  }
  llvm_unreachable("unknown architecture");
}

static bool isNamedBy(const Target &target, StringRef name) {
  if (name == "cpu")
    return target.architecture == getHostBaseline().architecture;
  return name == "gpu" ? target.isGPU() : target.name == name;
}

llvm::Expected<SmallVector<const Target *>>
Target::resolve(ArrayRef<std::string> names) {
  llvm::SetVector<const Target *> targets;
  for (StringRef name : names) {
    auto matches = llvm::make_filter_range(kTargets, [&](const Target &target) {
      return isNamedBy(target, name.trim());
    });
    if (matches.empty()) {
      std::string known = "cpu, gpu";
      for (const Target &target : kTargets)
        known += (", " + target.name).str();
      return llvm::createStringError("unknown target '" + name +
                                     "'; choose from " + known);
    }
    targets.insert_range(llvm::make_pointer_range(matches));
  }
  return SmallVector<const Target *>(targets.getArrayRef());
}
