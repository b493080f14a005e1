//===- ProcessedLogits.h - A chain of processors, applied to rows ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOROW_PROCESSEDLOGITS_H
#define SPEC_LIB_CONVERSION_SPECTOROW_PROCESSEDLOGITS_H

#include "spec/Conversion/SpecToRow/ProcessorInterface.h"
#include "spec/Dialect/Spec/IR/Spec.h"

namespace mlir::spec {

/// The scalars that it takes to rebuild a processed row without a sweep.
struct Statistics {
  /// One for each filter.
  Exprs cutoffs;
  Summary summary;

  auto tie() { return std::tie(cutoffs, summary); }
};

/// One request's rows, as they leave their processors.
class ProcessedLogits {
public:
  enum class Kind {
    Logits,
    Probabilities,
    /// Logits under only those processors that keep them raw.
    RawLogits
  };

  ProcessedLogits(Request &request, Value processed, Kind kind = Kind::Logits);
  /// Logits that `read` builds, and that pass through no processor.
  ProcessedLogits(Request &request, std::function<Expr(Expr row)> read,
                  Expr isGreedy)
      : b(request.getBuilder()), request(request), kind(Kind::Logits),
        read(std::move(read)), isGreedy(isGreedy) {}

  ProcessedLogits without(Operation *processor) const;

  /// Each returns `status`, or the failure that it finds if that is 0.
  Expr checkParameters(Expr status);
  Expr buildTables(Expr status);

  Expr buildIsGreedy();

  /// Whether a linear op has left only the greatest logit of each panel.
  bool hasOnlyMaxima() const;
  /// Returns those of a row, and their tokens.
  std::pair<Expr, Expr> readMaxima(Expr row);

  /// Finds the filters' cutoffs, and leaves the summary as they know it.
  Statistics filter(Expr row);
  /// The same, but skips the filters that cannot change the argmax.
  Statistics filterForArgMax(Expr row);
  /// Returns statistics of the right shape, for a row that is not read.
  Statistics getBlank();

  Expr buildRow(Expr row, const Statistics &statistics);

  /// Completes the summary. Probabilities get a peak of 0, or of +inf if they
  /// are no distribution.
  Statistics normalize(Expr row, Statistics statistics);
  /// Returns the row's law times the sum of a complete summary.
  Expr buildWeights(Expr row, const Statistics &statistics);

private:
  /// Returns a filter's cutoff, given its number and its input.
  using FindCutoff =
      function_ref<Cutoff(size_t, ProcessorLoweringInterface, const Logits &)>;
  Logits process(Expr row, FindCutoff findCutoff);
  Statistics filter(Expr row, size_t numFilters);

  kernel::Builder &b;
  Request &request;
  Kind kind;
  /// Null unless the rows come from a tensor.
  Value raw;
  std::function<Expr(Expr row)> read;
  /// Whether they are greedy whatever their processors say.
  Expr isGreedy;
  SmallVector<ProcessorLoweringInterface> processors;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOROW_PROCESSEDLOGITS_H
