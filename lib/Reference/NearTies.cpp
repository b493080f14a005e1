//===- NearTies.cpp - Decisions that rounding could change ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "NearTies.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

static bool agree(const Request &a, const Request &b, Value result,
                  const Array &array) {
  int64_t size = llvm::product_of(ArrayRef(array.shape).drop_front());
  // The other half of the tolerance is left for a kernel's own rounding.
  double tolerance = array.reals.empty() ? 0 : kTolerance / 2;
  return llvm::equal(
      a.getResult(result, size), b.getResult(result, size),
      [&](double x, double y) { return isClose(x, y, tolerance); });
}

bool reference::isNearTie(ReferenceInterface op, const Environment &values,
                          const Batch &batch, int64_t request) {
  auto decide = [&](Lean lean, Lean draftLawLean) {
    Request own(values, request);
    own.lean = lean;
    own.draftLawLean = draftLawLean;
    op.decide(own);
    return own;
  };
  Request exact = decide(kExact, kExact);
  for (Lean lean : {kKeepFewer, kKeepMore}) {
    for (Lean draftLawLean : {kKeepFewer, kKeepMore}) {
      Request leaning = decide(lean, draftLawLean);
      if (leaning.referee.sawNearTie() ||
          llvm::any_of(op->getResults(), [&](Value result) {
            return !result.use_empty() &&
                   !agree(leaning, exact, result, batch.written.at(result));
          }))
        return true;
    }
  }
  return exact.referee.sawNearTie();
}
