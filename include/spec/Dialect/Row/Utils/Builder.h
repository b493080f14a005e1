//===- Builder.h - Writes row programs as C++ expressions -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_ROW_UTILS_BUILDER_H
#define SPEC_DIALECT_ROW_UTILS_BUILDER_H

#include "spec/Dialect/Kernel/Utils/State.h"
#include "spec/Dialect/Row/IR/Row.h"

namespace mlir::row {

using kernel::Expr;
using kernel::Exprs;
using kernel::Term;

/// Reads the first `length` elements of a 1-D buffer.
Expr loadRow(kernel::Builder &b, Value buffer, int64_t length);
/// Clears a 1-D buffer, between barriers.
void clear(kernel::Builder &b, Value buffer);

Expr iota(Expr start, int64_t length);
Expr slice(Expr row, Expr start, int64_t length);
Expr resize(Expr row, int64_t length);
Expr take(Expr row, Expr indices);
Expr extract(Expr row, Expr index);
Expr map(Expr input, function_ref<Expr(Expr element)> body);
/// `link` returns a node's id and the next node.
Expr count(Expr ids, Term counts, Expr first,
           function_ref<Exprs(Expr node)> link);
void scatter(Update update, Term values, Expr buffer, Expr indices, Expr mask);
Expr reduce(Combiner combiner, Expr row);
/// Returns how many elements are true, as an f32.
Expr countTrue(Expr conditions);
/// Returns the maximum and its label.
std::pair<Expr, Expr> argMax(Expr values, Expr labels);

/// All that a random number depends on, apart from its id.
struct NoiseKey {
  Expr seed, position, stream;
};
Expr uniform(Expr id, const NoiseKey &key);

/// Builds a `row.walk`. `body` returns the next row, then the state.
Exprs walk(kernel::Builder &b, Expr limit, int64_t capacity, const Exprs &state,
           kernel::Builder::Step body);

/// The same on a struct. `visit(row, state)` returns the next row and state.
template <typename State, typename Visit>
State walk(Expr limit, int64_t capacity, const State &state,
           const Visit &visit) {
  auto body = [&](Expr row, const Exprs &now) {
    std::pair<Expr, State> next = visit(row, kernel::unpack(state, now));
    Exprs values{next.first};
    values.append(kernel::pack(next.second));
    return values;
  };
  return kernel::unpack(state, walk(limit.getBuilder(), limit, capacity,
                                    kernel::pack(state), body));
}

Exprs task(kernel::Builder &b, function_ref<Exprs()> body);

/// Builds a `row.sweep`, and returns a row for each value of `body`. There can
/// be none unless `numChunks` is a number.
Exprs sweep(kernel::Builder &b, Term numChunks,
            function_ref<Exprs(Expr chunk)> body, Work work = Work::Usual);
/// Builds a sweep over a row of `length`. `body` gets a chunk's first index and
/// its length; it runs twice if the last chunk is shorter than the others.
Exprs sweepChunks(kernel::Builder &b, int64_t length, int64_t chunk,
                  function_ref<Exprs(Expr start, int64_t length)> body,
                  Work work = Work::Usual);

} // namespace mlir::row

#endif // SPEC_DIALECT_ROW_UTILS_BUILDER_H
