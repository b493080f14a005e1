//===- Tuner.h - Chooses a lowering's sizes for a target ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_SPECTOKERNEL_TUNER_H
#define SPEC_CONVERSION_SPECTOKERNEL_TUNER_H

#include "mlir/IR/Location.h"
#include "spec/Target/Target.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::spec {

/// A lowering names each of its sizes here, with its defaults, so that a test
/// or an experiment can override it from the command line.
class Tuner {
public:
  struct Defaults {
    int64_t gpu, cpu;
  };

  /// Each of `settings` is `name=number`. Errors are reported at `loc`.
  Tuner(const Target &target, ArrayRef<std::string> settings, Location loc);

  const Target &getTarget() const { return target; }

  /// Each returns an allowed value, even after it has reported an error.
  int64_t choose(StringRef name, Defaults defaults, int64_t least = 1,
                 int64_t most = INT32_MAX);
  int64_t chooseAmong(StringRef name, Defaults defaults,
                      ArrayRef<int64_t> allowed);

  /// Fails if a setting was bad, or if no lowering has asked for it.
  LogicalResult finish();

private:
  int64_t lookup(StringRef name, Defaults defaults);
  InFlightDiagnostic refuse(StringRef name);

  const Target &target;
  Location loc;
  llvm::StringMap<int64_t> overrides;
  llvm::StringSet<> asked, refused;
};

} // namespace mlir::spec

#endif // SPEC_CONVERSION_SPECTOKERNEL_TUNER_H
