//===- WarpStream.cpp - Streams tiles through shared memory ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "WarpLowering.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "spec/library_format.h"

using namespace mlir;
using namespace mlir::spec;

Expr spec::allocateShared(kernel::Builder &b, int64_t bytes) {
  Expr scratch =
      b.make<kernel::ScratchOp>(MemRefType::get(bytes, b.getI8Type()));
  return toAddressSpace(getPointer(scratch),
                        unsigned(NVVM::NVVMMemorySpace::Shared));
}

void spec::copyAsync(Expr to, Expr from, int64_t size, Expr isRead) {
  kernel::Builder &b = to.getBuilder();
  auto cache = size == kChunkBytes ? NVVM::LoadCacheModifierKind::CG
                                   : NVVM::LoadCacheModifierKind::CA;
  NVVM::CpAsyncOp::create(b, to, from, size, cache,
                          kernel::select(isRead, b.i32(size), 0));
}

Expr SwizzledTile::locate(Expr tile, Index row, Index chunk) const {
  int64_t group = getGroupSize();
  // Rows this far apart would start at the same bank.
  int64_t period = 8 / group;
  Expr key = (row.ofLane >> llvm::Log2_64(period)) & (group - 1);
  Expr inGroup = (chunk.ofLane + chunk.constant % group) ^ key;
  Expr ofLane = row.ofLane * rowBytes + inGroup * kChunkBytes;
  return advance(advance(tile, ofLane),
                 row.constant * rowBytes +
                     chunk.constant / group * group * kChunkBytes);
}

namespace {
/// Fills a stream's tiles. Neighbouring threads take a group of one row's
/// chunks, which is contiguous in global memory and conflict-free in shared.
///
/// `cp.async` cannot convert. Narrower elements therefore land in a buffer that
/// is private to their thread, which widens them into the tile.
class TileCopier {
public:
  TileCopier(kernel::Builder &b, tile::StreamOp op, Expr thread)
      : b(b), op(op), tile(op.getTileType()), thread(thread),
        stored(op.getBufferType().getElementType()),
        operand(op.getTileType().getElementType()),
        sourceBytes(kChunkBytes * getBytes(stored) / getBytes(operand)),
        rowsAtOnce(std::min(tile.rows, WarpLowering::kCopyingWarps * kWarpSize /
                                           tile.getGroupSize())) {
    int64_t numTiles = op.getBuffers().size();
    landingBytes = tile.getBytesInAll() / kChunkBytes * sourceBytes;
    landing = allocateShared(b, 2 * numTiles * landingBytes);
    if (widens())
      widened = allocateShared(b, numTiles * tile.getBytesInAll());
  }

  void start(Expr buffer, function_ref<tile::Place(Expr)> locate) {
    forEachOwnRow([&](int64_t firstRow) {
      tile::Place place = locate(getOwnRow() + firstRow);
      for (auto [number, source] : llvm::enumerate(op.getBuffers())) {
        Expr from = toAddressSpace(getPointer(b.wrap(source), place.indices),
                                   unsigned(NVVM::NVVMMemorySpace::Global));
        for (int64_t chunk : getOwnChunks())
          copyChunk(from, place.exists, chunk,
                    locateLanding(buffer, number, firstRow, chunk));
      }
    });
  }

  /// Returns the tiles, which this thread's copies into `buffer` have reached.
  Exprs finish(Expr buffer) {
    Exprs tiles;
    for (int64_t number : llvm::seq<int64_t>(op.getBuffers().size()))
      tiles.push_back(widens() ? advance(widened, number * tile.getBytesInAll())
                               : getLanding(buffer, number));
    if (!widens())
      return tiles;
    forEachOwnRow([&](int64_t firstRow) {
      for (auto [number, wide] : llvm::enumerate(tiles)) {
        for (int64_t chunk : getOwnChunks()) {
          Expr bits =
              readBits(locateLanding(buffer, number, firstRow, chunk),
                       sourceBytes / getBytes(stored), stored, sourceBytes);
          write(widen(bits, stored, operand), locateIn(wide, firstRow, chunk),
                kChunkBytes);
        }
      }
    });
    return tiles;
  }

private:
  bool widens() const { return stored != operand; }

  Expr getOwnRow() const {
    return thread >> llvm::Log2_64(tile.getGroupSize());
  }
  Expr getOwnChunk() const { return thread & (tile.getGroupSize() - 1); }

  /// Returns the first chunk of each group.
  SmallVector<int64_t> getOwnChunks() const {
    SmallVector<int64_t> chunks;
    for (int64_t i = 0; i < tile.getChunksPerRow(); i += tile.getGroupSize())
      chunks.push_back(i);
    return chunks;
  }

  void forEachOwnRow(function_ref<void(int64_t firstRow)> body) {
    b.when(getOwnRow() < rowsAtOnce, [&] {
      for (int64_t firstRow = 0; firstRow < tile.rows; firstRow += rowsAtOnce)
        body(firstRow);
    });
  }

  Expr locateIn(Expr base, int64_t firstRow, int64_t chunk) const {
    return tile.locate(base, {firstRow, getOwnRow()}, {chunk, getOwnChunk()});
  }

  Expr getLanding(Expr buffer, int64_t number) {
    int64_t numTiles = op.getBuffers().size();
    return advance(advance(landing, buffer * (numTiles * landingBytes)),
                   number * landingBytes);
  }

  Expr locateLanding(Expr buffer, int64_t number, int64_t firstRow,
                     int64_t chunk) {
    Expr base = getLanding(buffer, number);
    if (!widens())
      return locateIn(base, firstRow, chunk);
    int64_t earlier = firstRow * tile.getChunksPerRow() + chunk * rowsAtOnce;
    return advance(advance(base, thread * sourceBytes), earlier * sourceBytes);
  }

  void copyChunk(Expr row, Expr exists, int64_t chunk, Expr to) {
    int64_t rowBytes = op.getBufferType().getShape().back() * getBytes(stored);
    int64_t size = std::min(sourceBytes, spec_row_alignment(rowBytes));
    Expr ofLane = getOwnChunk() * sourceBytes;
    for (int64_t done = 0; done < sourceBytes; done += size) {
      int64_t offset = chunk * sourceBytes + done;
      Expr isRead = exists & (ofLane + offset < rowBytes);
      Expr into = advance(to, done);
      copyAsync(into, advance(advance(row, ofLane), offset), size, isRead);
    }
  }

  kernel::Builder &b;
  tile::StreamOp op;
  SwizzledTile tile;
  Expr thread;
  Type stored, operand;
  /// What one chunk is made from.
  int64_t sourceBytes;
  int64_t rowsAtOnce, landingBytes;
  Expr landing, widened;
};
} // namespace

void WarpLowering::lower(tile::StreamOp op) {
  // This keeps ptxas from clearing the sums while the queries still fill
  // registers.
  b.barrier();
  TileCopier copier(b, op, buildThread());
  // The next copy starts before the wait, so two are in flight while the block
  // is bound by memory. The last step commits an empty group, to wait alike.
  buildPipeline(
      op, [&](Expr buffer, Locate locate) { copier.start(buffer, locate); },
      [&] { NVVM::CpAsyncCommitGroupOp::create(b); },
      [&](Expr buffer, RunBody body) {
        NVVM::CpAsyncWaitGroupOp::create(b, /*n=*/1);
        Exprs tiles = copier.finish(buffer);
        b.barrier();
        body(tiles);
        b.barrier();
      });
}
