//===- Shares.h - Scans and reductions by a job's threads -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_SHARES_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_SHARES_H

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"

namespace mlir::spec {

/// The state in which each share ended, which all of a job's threads can read.
class Partials {
public:
  using Join = function_ref<Exprs(const Exprs &earlier, const Exprs &later)>;

  Partials(Exprs buffers, Expr count)
      : buffers(std::move(buffers)), count(count) {}

  /// Joins `first` and the states of the shares before `share`, in order.
  Exprs joinBefore(Expr share, const Exprs &first, Join join) const;
  Exprs joinAll(const Exprs &first, Join join) const {
    return joinBefore(count, first, join);
  }

private:
  Exprs buffers;
  Expr count;
};

/// Cuts the numbers under `count` into *shares*, and gives each to a thread.
/// That takes the share's numbers through `step`, from the state that `start`
/// gives. The cuts depend on `count` alone.
Partials foldShares(Expr count, function_ref<Exprs(Expr share)> start,
                    kernel::Builder::Step step);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_SHARES_H
