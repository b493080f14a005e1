//===- Evaluation.cpp - Attaches its definition to an op ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Evaluation.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

#include "spec/Reference/ReferenceInterface.cpp.inc"

void reference::detail::decideAll(ReferenceInterface op, int64_t count,
                                  const Environment &values, Batch &batch) {
  for (int64_t index : llvm::seq(count)) {
    Request request(values, index);
    op.decide(request);
    for (Value result : op->getResults()) {
      Array &array = batch.written.at(result);
      int64_t size = llvm::product_of(ArrayRef(array.shape).drop_front());
      std::vector<double> part = request.getResult(result, size);
      if (isa<FloatType>(getElementTypeOrSelf(result)))
        llvm::copy(part, array.reals.begin() + index * size);
      else
        llvm::copy(part, array.integers.begin() + index * size);
    }
  }
}
