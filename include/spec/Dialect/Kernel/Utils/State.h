//===- State.h - Structs of values across control flow --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A *state* is a struct whose `tie()` returns references to its members, each
// an Expr, Exprs or another state. These helpers pass one through a region.

#ifndef SPEC_DIALECT_KERNEL_UTILS_STATE_H
#define SPEC_DIALECT_KERNEL_UTILS_STATE_H

#include "spec/Dialect/Kernel/Utils/Builder.h"

namespace mlir::kernel {

template <typename State, typename Visit>
void forEachField(State &state, const Visit &visit) {
  if constexpr (std::is_same_v<State, Expr>)
    visit(state);
  else if constexpr (std::is_same_v<State, Exprs>)
    llvm::for_each(state, visit);
  else
    std::apply([&](auto &...members) { (forEachField(members, visit), ...); },
               state.tie());
}

template <typename State>
Exprs pack(State state) {
  Exprs values;
  forEachField(state, [&](Expr &field) { values.push_back(field); });
  return values;
}

/// Returns a state of the same shape as `like`.
template <typename State>
State unpack(State like, ArrayRef<Expr> values) {
  forEachField(like, [&](Expr &field) { field = values.consume_front(); });
  return like;
}

/// `onFalse` is a function like `onTrue`, or the state itself.
template <typename OnTrue, typename OnFalse>
auto branch(Expr condition, const OnTrue &onTrue, const OnFalse &onFalse) {
  decltype(onTrue()) like;
  Exprs values = condition.getBuilder().ifElse(
      condition, [&] { return pack(like = onTrue()); },
      [&] {
        if constexpr (std::is_invocable_v<OnFalse>)
          return pack(onFalse());
        else
          return pack(onFalse);
      });
  return unpack(like, values);
}

/// Replaces `state` by `step(state)` for as long as `test(state)` holds.
template <typename State, typename Test, typename Step>
State iterate(const State &state, const Test &test, const Step &step) {
  Exprs values = pack(state);
  return unpack(
      state,
      values[0].getBuilder().loop(
          values, [&](const Exprs &now) { return test(unpack(state, now)); },
          [&](const Exprs &now) { return pack(step(unpack(state, now))); }));
}

} // namespace mlir::kernel

#endif // SPEC_DIALECT_KERNEL_UTILS_STATE_H
