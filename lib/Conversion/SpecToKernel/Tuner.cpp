//===- Tuner.cpp - Chooses a lowering's sizes for a target ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Conversion/SpecToKernel/Tuner.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::spec;

Tuner::Tuner(const Target &target, ArrayRef<std::string> settings, Location loc)
    : target(target), loc(loc) {
  for (StringRef setting : settings) {
    auto [name, text] = setting.split('=');
    if (int64_t value = 0; llvm::to_integer(text, value, 10))
      overrides[name] = value;
    else
      refuse(name) << "needs a number, as in " << name << "=8";
  }
}

InFlightDiagnostic Tuner::refuse(StringRef name) {
  // Each variant of an op asks again.
  if (!refused.insert(name).second)
    return {};
  return emitError(loc, "the tuning option '") << name << "' ";
}

int64_t Tuner::lookup(StringRef name, Defaults defaults) {
  asked.insert(name);
  if (auto found = overrides.find(name); found != overrides.end())
    return found->second;
  return target.isGPU() ? defaults.gpu : defaults.cpu;
}

int64_t Tuner::choose(StringRef name, Defaults defaults, int64_t least,
                      int64_t most) {
  int64_t value = lookup(name, defaults);
  if (value < least || value > most)
    refuse(name) << "must be from " << least << " to " << most << ", not "
                 << value;
  return std::clamp(value, least, most);
}

int64_t Tuner::chooseAmong(StringRef name, Defaults defaults,
                           ArrayRef<int64_t> allowed) {
  int64_t value = lookup(name, defaults);
  if (llvm::is_contained(allowed, value))
    return value;
  refuse(name) << "must be one of " << allowed << ", not " << value;
  return allowed.back();
}

LogicalResult Tuner::finish() {
  for (StringRef name : overrides.keys())
    if (!asked.contains(name))
      refuse(name) << "belongs to no op of this module";
  return success(refused.empty());
}
