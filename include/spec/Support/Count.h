//===- Count.h - A pass's statistic ---------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SUPPORT_COUNT_H
#define SPEC_SUPPORT_COUNT_H

#include "llvm/ADT/Statistic.h"

namespace mlir::spec {

/// Takes the pass, a name and a description. `Pass::Statistic` would count
/// nothing with the builds of MLIR that distributions ship, which have no
/// assertions. `spec-opt --mlir-pass-statistics` prints these.
using Count = llvm::TrackingStatistic;

} // namespace mlir::spec

#endif // SPEC_SUPPORT_COUNT_H
