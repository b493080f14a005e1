//===- RoundPlan.h - The round and the place of each exchange -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_DIALECT_ROW_TRANSFORMS_ROUNDPLAN_H
#define SPEC_LIB_DIALECT_ROW_TRANSFORMS_ROUNDPLAN_H

#include "StageAnalysis.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::row {

/// Lays out the message that a request sends in each round. The *fixed* rounds
/// come first. Any number of *open* ones follow, which all have one size.
class RoundPlan {
public:
  explicit RoundPlan(func::FuncOp kernel);

  struct Slot {
    /// Nothing for an exchange of an open round.
    std::optional<int64_t> round;
    /// In words. Within a walk, a fixed round has `size` words for each row.
    int64_t offset, size;
    /// The first of the exchanges that share this one's open round.
    ExchangeOp leader;
  };

  /// In program order.
  llvm::MapVector<ExchangeOp, Slot> slots;
  /// The words of each fixed round's message, and of an open one's.
  SmallVector<int64_t> fixedWords;
  int64_t openWords = 0;

private:
  void place(Block &block, const StageAnalysis &analysis);
  void placeRegions(Operation &op, const StageAnalysis &analysis);
};

} // namespace mlir::row

#endif // SPEC_LIB_DIALECT_ROW_TRANSFORMS_ROUNDPLAN_H
