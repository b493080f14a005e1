//===- Embed.cpp - Reads one output's weights back ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Padded.h"
#include "Runs.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

#include <array>

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

/// Returns one group of an output's weights, as a vector of f32s.
static Expr readGroup(Expr packed, Packing packing, Expr output, Expr group) {
  kernel::Builder &b = packed.getBuilder();
  auto [panel, column] = kernel::divide(output, kPanel);
  auto readWord = [&, panel = panel](Expr word) {
    return b.load(packed, kernel::toIndices(
                              {panel, group * packing.getBlockWords() + word}));
  };
  int64_t bits = packing.getBits();
  std::array<Expr, kGroup> inputs;
  for (int64_t line : llvm::seq(packing.getNumLines())) {
    Expr word = readWord(column + line * kPanel);
    for (int64_t field : llvm::seq(packing.getInputsPerWord()))
      inputs[packing.getInput(line, field)] = word >> field * bits;
  }
  Expr fields = kernel::fromElements(inputs);
  if (!packing.isQuantized())
    return fields.to(b.getIntegerType(bits))
        .bitcast(packing.getFormat())
        .toF32();

  Expr scales =
      readWord((column >> 1) + packing.getScalesOffset() / Packing::kWordBytes);
  Expr scale = (scales >> (column & 1) * 16 << 16).bitcast(b.getF32Type());
  int64_t zero = packing.getZeroCode();
  return ((fields & (2 * zero - 1)) - zero).toF32() * scale;
}

static void lowerEmbed(Request &request, EmbedOp op, Tuner &) {
  kernel::Builder &b = request.getBuilder();
  PackedType type = op.getWeight().getType();
  Expr token = request.read(op.getTokens());
  Expr exists = kernel::isWithin(token, 0, type.getNumOutputs() - 1);
  Expr status =
      require(b.i32(SPEC_REQUEST_OK), exists | kernel::equal(token, -1),
              SPEC_REQUEST_TOKEN_OUT_OF_RANGE);
  auto write = [&](Expr group) {
    Expr weights =
        readGroup(request.getBuffer(op.getWeight()), type.getPacking(),
                  select(exists, token, 0).toI32(), group);
    weights = select(exists, weights, select(isOk(status), b.f32(0), NAN));
    storeClipped(weights.to(op.getY().getType().getElementType()),
                 request.getBuffer(op.getY()),
                 {request.getIndex(), group * kGroup});
  };
  runAsOneJob(b, [&] {
    request.write(op.getStatus(), status);
    if (request.isReturned(op.getY()))
      tile::threads(b.i32(type.getNumGroups()), write);
  });
}

static const LowersToTiles<EmbedOp, lowerEmbed> kEmbedLowering;
