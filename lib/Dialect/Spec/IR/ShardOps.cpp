//===- ShardOps.cpp - Vocabularies that ranks share -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::detail;

LogicalResult GroupOp::verify() {
  // G1
  int64_t rank = getRankAttr().getInt(), ranks = getRanksAttr().getInt();
  if (rank < 0 || rank >= ranks || ranks > kMaxRanks)
    return emitOpError("needs a rank under the number of ranks, which is at "
                       "most ")
           << kMaxRanks;
  int64_t offset = getOffsetAttr().getInt();
  if (offset < rank || offset >= kMaxVocabulary || (rank == 0 && offset != 0))
    return emitOpError("cannot give rank ") << rank << " the offset " << offset;
  if (getProgress().getType().getDimSize(1) != 2)
    return emitOpError("expects 'progress' to be [B, 2]");
  // G2
  SetVector<int64_t> widths;
  for (Operation *user : (*this)->getUsers())
    if (auto shard = dyn_cast<ShardOp>(user))
      widths.insert(getSizeOrDynamic(shard->getOperand(0), -1));
  if (widths.size() > 1)
    return emitOpError("has shards of ")
           << widths[0] << " and of " << widths[1] << " columns";
  return failure(failed(verifyPlainLayout(*this, getJournal())) ||
                 failed(verifyPlainLayout(*this, getProgress())));
}

GroupOp ShardOp::getGroupOp() { return getGroup().getDefiningOp<GroupOp>(); }

/// Checks the ops that `rows` reach, which come from `shard`.
static LogicalResult verifyUsers(ShardOp shard, Value rows) {
  for (Operation *user : rows.getUsers()) {
    // A user of ours that is out of order, or has no result, fails by itself.
    if (!isWrittenBefore(rows.getDefiningOp(), user) ||
        user->getResults().empty())
      continue;
    StringRef problem;
    if (isa<LogitProcessorOpInterface>(user)) {
      Value result = user->getResult(0);
      // G5
      if (isa<MapVocabularyOp>(user) ||
          getSizeOrDynamic(result, -1) != getSizeOrDynamic(rows, -1))
        problem = "must keep its columns, as the ranks hold no others";
      else if (failed(verifyUsers(shard, result)))
        return failure();
    } else if (isa<StepOpInterface>(user) &&
               !isa<AcceptOp, DraftOp, DraftSiblingsOp>(user)) {
      // G6
      problem = "can only go to spec.draft, spec.draft_siblings or spec.accept";
    }
    if (problem.empty())
      continue;
    InFlightDiagnostic error = shard.emitOpError(problem);
    error.attachNote(user->getLoc()) << "its rows are used here";
    return error;
  }
  return success();
}

LogicalResult ShardOp::verify() {
  if (failed(verifyResizing(*this)))
    return failure();
  GroupOp group = getGroupOp();
  if (!group)
    return emitOpError("needs the result of a spec.group");
  // G4
  int64_t end = group.getOffset() + getVocabulary(getLogits());
  int64_t laterRanks = group.getRanks() - 1 - group.getRank();
  int64_t left = getVocabulary(getResult()) - end;
  if (left < laterRanks || (laterRanks == 0 && left != 0))
    return emitOpError("ends at id ")
           << end << " of " << getVocabulary(getResult()) << ", with "
           << laterRanks << " ranks to follow";
  // G5
  auto map = getLogits().getDefiningOp<MapLogitsOp>();
  if (!(map && map.getRaw()) &&
      isa_and_nonnull<LogitProcessorOpInterface, LinearOp>(
          getLogits().getDefiningOp()))
    return emitOpError("must come before any processor, and after no head");
  return verifyUsers(*this, getResult());
}
