//===- Attention.h - What the jobs of tree attention share ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_ATTENTION_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_ATTENTION_H

#include "AttentionTiling.h"
#include "QueryTree.h"

namespace mlir::spec {

/// One request's attention.
struct Attention {
  Attention(Request &request, TreeAttentionOp op,
            const AttentionOptions &options);

  /// Returns the first position that a row at `position` sees.
  Expr getWindowStart(Expr position) const;
  Expr getNode(Expr queryRow) const {
    return tree.getFirstQuery() +
           kernel::divide(queryRow, tiling.group).quotient;
  }

  kernel::Builder &b;
  Request &request;
  TreeAttentionOp op;
  const AttentionOptions &options;
  AttentionTiling tiling;
  Slots slots;
  QueryTree tree;

  /// By KV head, strand and query row: the greatest score, and under that peak
  /// the sums of the weights and of the weighted values.
  Expr peaks, totals, sums;
};

/// Stands for the peak of no score. Unlike -inf, it may be subtracted.
inline constexpr double kNoPeak = -FLT_MAX;

/// Where a job finds the queries of its KV head.
struct Queries {
  Expr buffer;
  /// Takes a row of the tree, and a query head.
  std::function<Exprs(Expr row, Expr head)> locate;
};

/// Returns what gives a job its queries, given its KV head. If they come from
/// ops that are fused in, either that job or a stage built here computes them.
std::function<Queries(Expr head)> prepareQueries(Attention &attention);

/// Builds the code that writes one strand's partial results, for query rows
/// that fit in a block.
void buildStrand(Attention &attention, const Queries &queries, Expr head,
                 Expr strand, Expr firstRow, Expr lastRow);

/// Builds the jobs that join the strands, and write every result.
void buildMerge(Attention &attention, Value statusBuffer);
/// Builds the code with which one job does that for one KV head.
void mergeHead(Attention &attention, Value statusBuffer, Expr head);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_ATTENTION_H
