//===- GroupedLinear.cpp - Multiplies each expert's rows together ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Activations.h"
#include "ExpertGroups.h"
#include "Linear.h"
#include "Runs.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

/// An expert gets only a share of a block's rows. So the variant that takes
/// prompts has larger blocks, which give each expert enough to be worth
/// reading.
static int64_t chooseBlockRows(GroupedLinearOp op, Tuner &tuner) {
  int64_t large = tuner.choose("expert-block-rows", {256, 256}, 64, 256);
  int64_t rows = op.getRowsAttr().getInt();
  return rows == kMaxLinearRows ? large : rows;
}

namespace {
class GroupedLinearBuilder {
public:
  GroupedLinearBuilder(Request &request, GroupedLinearOp op, Tuner &tuner)
      : b(request.getBuilder()), request(request), op(op), options(tuner),
        type(op.getWeight().getType()), chosen(op.getNumChosen()),
        pieceRows(op.getRowsAttr().getInt()),
        blockRows(chooseBlockRows(op, tuner)),
        firstRow(request.getIndex().toI32() * blockRows),
        numRows(kernel::minUnsigned(
            request.getSize(op.getX(), 0).toI32() - firstRow, blockRows)),
        groups(request, op.getNumExperts(), numRows * chosen,
               blockRows * chosen, pieceRows,
               [&](Expr pair) {
                 Expr given = readChoice(pair);
                 return select(isExpert(given), given, 0).toI32();
               }),
        staged(request, type, getElementTypeOrSelf(op.getX()),
               blockRows * chosen, options) {
    request.setBlockRows(blockRows);
  }

  void build() {
    stageInputs();
    int64_t perJob = choosePanelsPerJob(), parts = op.getNumPanels() / perJob;
    tile::jobs(groups.countPieces() * parts, groups.getMaxPieces() * parts,
               [&](Expr job) {
                 kernel::Division own = kernel::divide(job, parts);
                 ExpertGroups::Piece piece = groups.getPiece(own.quotient);
                 b.forEach(b.i32(perJob), [&](Expr i) {
                   Expr panel = own.remainder * perJob + i;
                   finish(piece, panel, multiply(piece, panel));
                 });
               });
  }

private:
  /// Returns the indices of a pair in `experts`, and its first two in y.
  Exprs locate(Expr pair) const {
    auto [row, choice] = kernel::divide(pair, chosen);
    return {firstRow + row, choice};
  }

  Expr readChoice(Expr pair) {
    return b.load(request.getBuffer(op.getExperts()),
                  kernel::toIndices(locate(pair)));
  }

  Expr isExpert(Expr number) {
    return kernel::isWithin(number, 0, op.getNumExperts() - 1);
  }

  /// A row that all its experts share is converted once.
  void stageInputs() {
    bool isShared = op.getX().getType().getRank() == 2;
    int64_t numGroups = type.getNumGroups(), copies = isShared ? chosen : 1;
    auto stage = [&](Expr item) {
      kernel::Division own = kernel::divide(item, numGroups);
      Expr pair = own.quotient * copies, group = own.remainder;
      Exprs indices = locate(pair);
      indices.pop_back_n(isShared);
      indices.push_back(group * kGroup);
      StagedInputs::Group converted = staged.convert(loadAlignedRun(
          request.getBuffer(op.getX()), indices, kGroup, options.sources));
      for (int64_t copy : llvm::seq(copies))
        staged.store(converted, groups.getPlace(pair + copy), group);
    };
    int64_t perRow = chosen / copies * numGroups;
    shareItems(
        numRows * perRow, blockRows * perRow, options.jobGroups,
        [&](Expr) { return b.boolean(true); }, stage);
  }

  /// The experts of a single row must still make enough jobs.
  int64_t choosePanelsPerJob() {
    int64_t panels = op.getNumPanels();
    int64_t perJob =
        std::min(panels, options.countPanelsPerJob(type, panels * chosen,
                                                   op.getNumMatrices()));
    while (panels % perJob != 0)
      --perJob;
    return perJob;
  }

  Expr multiply(const ExpertGroups::Piece &piece, Expr panel) {
    int64_t matrices = op.getNumMatrices();
    Expr sums = makeSums(b, matrices, pieceRows, options);
    b.forEach(b.i32(matrices), [&](Expr matrix) {
      Expr own = (piece.expert * matrices + matrix) * op.getNumPanels() + panel;
      tile::project(staged.getRows(piece.firstPlace, piece.size),
                    {request.getBuffer(op.getWeight()), type.getFormat(), own,
                     b.i32(0), b.i32(type.getNumGroups())},
                    sums, matrix);
    });
    return sums;
  }

  void finish(const ExpertGroups::Piece &piece, Expr panel, Expr sums) {
    int64_t run = options.outputRun;
    tile::threads(piece.size * (kPanel / run), [&](Expr item) {
      kernel::Division own = kernel::divide(item, kPanel / run);
      Expr row = own.quotient, column = own.remainder * run;
      Expr output = panel * kPanel + column;
      b.when(output < getVocabulary(op.getY()), [&] {
        Expr y = loadSums(sums, {b.i32(0), row, column}, run);
        if (op.getBias())
          y = y + loadPadded(request.getBuffer(op.getBias()),
                             {piece.expert, output}, run);
        if (op.getActivation())
          y = activate(*op.getActivation(), y);
        if (op.getGated())
          y = y * loadSums(sums, {b.i32(1), row, column}, run);
        Expr pair = groups.getPair(piece.firstPlace + row);
        y = select(isExpert(readChoice(pair)), y, NAN);
        Exprs indices = locate(pair);
        indices.push_back(output);
        storeClipped(y.to(op.getType().getElementType()),
                     request.getBuffer(op.getY()), indices);
      });
    });
  }

  kernel::Builder &b;
  Request &request;
  GroupedLinearOp op;
  LinearOptions options;
  PackedType type;
  int64_t chosen, pieceRows, blockRows;
  Expr firstRow, numRows;
  ExpertGroups groups;
  StagedInputs staged;
};
} // namespace

static void lowerGroupedLinear(Request &request, GroupedLinearOp op,
                               Tuner &tuner) {
  GroupedLinearBuilder(request, op, tuner).build();
}

static bool groupedLinearDiffers(GroupedLinearOp op, const Target &target,
                                 const Target &lower) {
  return multipliesDifferently(op.getWeight().getType(), target, lower);
}

static const LowersToTiles<GroupedLinearOp, lowerGroupedLinear,
                           groupedLinearDiffers>
    kGroupedLinearLowering;
