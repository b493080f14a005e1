//===- SimdProject.cpp - Packed weights on a CPU --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A panel is taken in *chunks* of groups, which stay in the cache while each
// register tile makes a *pass* over them. Every sum is one chain along k, so
// the shape of its tile cannot change its bits. The passes share the prefetches
// for the next chunk evenly, which keeps memory busy while they compute.
//
// Twin panels are taken in turns of a few lines, with no prefetches. The
// hardware's prefetcher then follows both, and has twice the misses in flight.

#include "SimdDot.h"
#include "SimdLowering.h"
#include "spec/Support/Packing.h"

using namespace mlir;
using namespace mlir::spec;

/// A chunk is a few prefetched *streams* of a page each. The hardware's
/// prefetcher joins in on each, and the wider formats need its help.
static constexpr int64_t kStreamBytes = 4096;
/// Half of an L1 cache, for a CPU that prefetches a single stream.
static constexpr int64_t kProjectedChunkBytes = 16384;
/// How far the prefetches of a single stream run ahead of the loads.
static constexpr int64_t kLeadBytes = 4096;
/// With 2 columns in 16 registers or 4 in 32, a tile has no room for more rows.
static constexpr int64_t kMaxHeight = 6;
static constexpr int64_t kPaceBits = 10;
/// A twin's turn at a float format. At an integer one it takes a group.
static constexpr int64_t kTurnLines = 2;

/// A load that LLVM cannot replace by a value that it kept. Registers are full,
/// so it would keep that on the stack.
static Expr readAgain(Expr address, Type type) {
  return address.getBuilder().make<LLVM::LoadOp>(type, address, kWordBytes,
                                                 /*isVolatile=*/true);
}

/// Adds each even element of two joined vectors to the next.
static Expr addNeighbours(Expr low, Expr high) {
  auto take = [&](int64_t first) {
    auto mask = llvm::map_to_vector(llvm::seq(kernel::getLength(low)),
                                    [&](int64_t i) { return 2 * i + first; });
    return low.getBuilder().make<vector::ShuffleOp>(low, high, mask);
  };
  Expr even = take(0);
  return even + take(1);
}

namespace {
/// How the weights are prefetched.
struct Streaming {
  static Streaming choose(const Packing &packing,
                          const ConvertTileToSimdPassOptions &options) {
    auto inStreams = [&](int64_t count, kernel::Cache cache) {
      return Streaming{
          count,
          llvm::divideCeilSigned(count * kStreamBytes, packing.getBlockBytes()),
          cache};
    };
    // With four streams, a small quantised layer waits for its first chunk.
    if (options.streamsIntoL1)
      return inStreams(packing.isQuantized() ? 2 : 4, kernel::Cache::L1);
    if (options.width == 8)
      return inStreams(llvm::divideCeilSigned(packing.getBits(), 8),
                       kernel::Cache::L2);
    return {1, kProjectedChunkBytes / packing.getBlockBytes(),
            kernel::Cache::L2};
  }

  int64_t numStreams, chunkGroups;
  kernel::Cache cache;
};

/// What one pass reads and writes, each from its first element.
struct Pass {
  Expr inputs, factors, weights, scales, sums;
  /// Where f16 twins keep their pairs of sums from turn to turn.
  Expr pairs;
  /// A pass over floats may take lines that make no whole group.
  Expr numGroups, numLines;
  /// Its register tile, in rows and vectors.
  int64_t rows = 0, columns = 0;
  /// The passes that a tile of rows takes.
  int64_t across = 0;
  bool isTwin = false;
};

/// What a pass carries through its loops.
struct Progress {
  auto tie() { return std::tie(cursor, sums); }

  /// The next address to prefetch.
  Expr cursor;
  /// Row-major.
  Exprs sums;
};

class SimdProjector {
public:
  SimdProjector(kernel::Builder &b, tile::ProjectOp op,
                const ConvertTileToSimdPassOptions &options)
      : b(b), op(op), packing(op.getFormat()), width(options.width),
        registers(options.registers),
        operand(op.getInputs().getType().getElementType()),
        dot(b, operand, width, options.vnni), vectorBytes(width * kWordBytes),
        columnBytes(keepsPairs() ? vectorBytes / 2 : vectorBytes),
        inputStride(getStride(op.getInputs())),
        sumStride(getStride(op.getSums())),
        maxHeight(std::min<int64_t>(kMaxHeight, op.getCapacity())),
        streaming(Streaming::choose(packing, options)),
        pace(b.i32(1 << kPaceBits)) {}

  void build() {
    if (!op.getTwin())
      return buildSingle(op.getWeights(), op.getPanel(), 0);
    // With more rows, f16's pairs cost more to reload than twins gain.
    int64_t twinRows = keepsPairs() ? 1 : maxHeight;
    buildTwins(twinRows);
    if (twinRows < maxHeight)
      b.when(get(op.getNumRows()) > twinRows, [&] {
        buildSingle(op.getWeights(), op.getPanel(), 0);
        buildSingle(op.getTwin(), op.getTwinPanel(), 1);
      });
  }

private:
  Expr get(Value index) const { return b.wrap(index).toI32(); }

  /// Returns where the sums of a layer start, counting from the op's.
  Expr zeroSums(int64_t layer) {
    Expr sums = getPointer(b.wrap(op.getSums()), get(op.getLayer()) + layer);
    b.forEach(get(op.getNumRows()), [&](Expr row) {
      write(b.constant(VectorType::get(Packing::kPanelOutputs, b.getF32Type()),
                       0.0),
            advance(sums, row * sumStride), kWordBytes);
    });
    return sums;
  }

  Expr locateWeights(Value weights, Value panel, Expr group) const {
    return getPointer(b.wrap(weights),
                      {get(panel), group * packing.getBlockWords()});
  }

  /// Points a pass at its first row, and at the input `offset` of `group`.
  void locateInputs(Pass &pass, Expr first, Expr group,
                    kernel::Term offset) const {
    Expr inBuffer = get(op.getFirstRow()) + first;
    pass.inputs =
        getPointer(b.wrap(op.getInputs()),
                   {inBuffer, group * Packing::kGroupInputs + offset});
    if (op.getFactors())
      pass.factors = getPointer(b.wrap(op.getFactors()), {inBuffer, group * 2});
  }

  /// Leaves the sums at zero if there are more than `maxRows` rows.
  void buildTwins(int64_t maxRows) {
    Expr first = get(op.getFirstGroup());
    Pass twins[2];
    twins[0].weights = locateWeights(op.getWeights(), op.getPanel(), first);
    twins[1].weights = locateWeights(op.getTwin(), op.getTwinPanel(), first);
    for (auto [layer, own] : llvm::enumerate(twins)) {
      own.sums = zeroSums(layer);
      if (keepsPairs())
        own.pairs = makePairs(maxRows);
    }
    int64_t lines = packing.isQuantized() ? packing.getNumLines() : kTurnLines;
    int64_t perGroup = packing.getNumLines() / lines;
    auto takeTurn = [&](int64_t rows, Expr turn) {
      Pass pass;
      pass.isTwin = true;
      pass.numGroups = b.i32(1);
      pass.numLines = b.i32(lines);
      auto [group, part] = kernel::divide(turn, perGroup);
      locateInputs(pass, b.i32(0), first + group,
                   part * (Packing::kGroupInputs / perGroup));
      Expr offset = turn * (packing.getBlockBytes() / perGroup);
      for (Pass own : twins) {
        pass.weights = advance(own.weights, offset);
        pass.sums = own.sums;
        pass.pairs = own.pairs;
        addRows(pass, b.i32(0), rows);
      }
    };
    Expr numTurns = get(op.getNumGroups()) * perGroup;
    auto takeTurns = [&](int64_t rows) {
      if (!keepsPairs())
        return b.forEach(numTurns, [&](Expr turn) { takeTurn(rows, turn); });
      // The pairs meet where they do without a twin, which keeps the bits.
      int64_t perChunk = streaming.chunkGroups * perGroup;
      b.forEach((numTurns + (perChunk - 1)) / perChunk, [&](Expr chunk) {
        Expr done = chunk * perChunk;
        b.forEach(kernel::minUnsigned(numTurns - done, perChunk),
                  [&](Expr turn) { takeTurn(rows, done + turn); });
        for (const Pass &own : twins)
          emptyPairs(own, rows);
      });
    };
    for (int64_t rows = 1; rows <= maxRows; ++rows)
      b.when(kernel::equal(get(op.getNumRows()), rows),
             [&] { takeTurns(rows); });
  }

  Expr makePairs(int64_t rows) {
    int64_t size = rows * 2 * Packing::kPanelOutputs;
    Expr pairs = getPointer(b.allocate(size, b.getF32Type()));
    write(b.constant(VectorType::get(size, b.getF32Type()), 0.0), pairs,
          kWordBytes);
    return pairs;
  }

  /// Adds a twin's pairs to its sums, and clears them.
  void emptyPairs(Pass whole, int64_t rows) {
    whole.columns = Packing::kLineBytes / columnBytes;
    for (int64_t i = 0; i < rows * whole.columns; i += 2) {
      Expr low = readPair(whole, i), high = readPair(whole, i + 1);
      addPairsToSum(whole, i, low, high);
      for (int64_t half : {i, i + 1})
        write(b.constant(low.getType(), 0.0), locatePair(whole, half),
              kWordBytes);
    }
  }

  void buildSingle(Value weights, Value panel, int64_t layer) {
    Expr numRows = get(op.getNumRows()), numGroups = get(op.getNumGroups());
    Expr sums = zeroSums(layer);
    int64_t chunkGroups = streaming.chunkGroups;
    Expr numTiles = (numRows + (maxHeight - 1)) / maxHeight;
    pace = (numTiles + ((1 << kPaceBits) - 1)) / numTiles;
    kernel::Division heights = kernel::divide(numRows, numTiles);
    b.forEach((numGroups + (chunkGroups - 1)) / chunkGroups, [&](Expr chunk) {
      Expr done = chunk * chunkGroups, group = get(op.getFirstGroup()) + done;
      Pass pass;
      pass.numGroups = kernel::minUnsigned(numGroups - done, chunkGroups);
      pass.numLines = pass.numGroups * packing.getNumLines();
      pass.weights = locateWeights(weights, panel, group);
      b.forEach(numTiles, [&](Expr tile) {
        Expr first = tile * heights.quotient +
                     kernel::minUnsigned(tile, heights.remainder);
        locateInputs(pass, first, group, 0);
        pass.sums = advance(sums, first * sumStride);
        Expr height = kernel::select(tile < heights.remainder,
                                     heights.quotient + 1, heights.quotient);
        for (int64_t rows = 1; rows <= maxHeight; ++rows)
          b.when(kernel::equal(height, rows),
                 [&] { addRows(pass, tile, rows); });
      });
    });
  }

  /// It is slow to part the two f16s of a word. Each goes to a lane of its own
  /// instead, and an output's two sums meet at the end of each chunk.
  bool keepsPairs() const { return packing.getFormat().isF16(); }

  static int64_t getStride(Value buffer) {
    auto type = cast<MemRefType>(buffer.getType());
    return type.getShape().back() * getBytes(type.getElementType());
  }

  /// Makes the passes of one tile of rows, across the panel.
  void addRows(Pass whole, Expr tile, int64_t rows) {
    whole.rows = rows;
    // Each column needs a register for its weights too, and the broadcast one.
    // A single row uses its weights at once, so twins can be read in order.
    int64_t perColumn = whole.isTwin && rows == 1 ? 1 : rows + 1;
    whole.columns = std::min<int64_t>(
        Packing::kLineBytes / columnBytes,
        llvm::bit_floor<uint64_t>((registers - 1) / perColumn));
    whole.across = Packing::kLineBytes / (whole.columns * columnBytes);
    Expr bytes = whole.numGroups * packing.getBlockBytes();
    Expr share = getShare(whole, bytes / streaming.numStreams);
    // The first pass reads the whole chunk, so all but its share must be there.
    Expr lead = streaming.numStreams > 1 ? bytes : bytes - share + kLeadBytes;
    b.forEach(b.i32(whole.across), [&](Expr number) {
      Pass pass = whole;
      Expr first = number * (Packing::kPanelOutputs / whole.across);
      pass.weights = advance(whole.weights, first * kWordBytes);
      pass.scales =
          advance(whole.weights, first * 2 + packing.getScalesOffset());
      pass.sums = advance(whole.sums, first * kWordBytes);
      if (whole.pairs)
        pass.pairs = advance(whole.pairs, first * (2 * kWordBytes));
      Expr cursor =
          advance(whole.weights, lead + (tile * whole.across + number) * share);
      packing.isQuantized() ? addCodes(pass, cursor) : addFloats(pass, cursor);
    });
  }

  /// Returns one pass's share of `bytes`, rounded up.
  Expr getShare(const Pass &pass, kernel::Term bytes) const {
    int64_t divisor = pass.across << kPaceBits;
    return kernel::divide(pace * bytes + (divisor - 1), divisor).quotient;
  }

  /// Prefetches a pass's share of `bytes`, and returns the next cursor. With
  /// several tiles of rows some prefetches repeat, which spares a loop.
  Expr prefetch(const Pass &pass, Expr cursor, int64_t bytes) {
    if (pass.isTwin)
      return cursor;
    int64_t ofStream = bytes / streaming.numStreams;
    for (int64_t stream = 0; stream < streaming.numStreams; ++stream)
      for (int64_t i = 0; i < ofStream / pass.across; i += kCacheLine)
        prefetchLine(advance(cursor, stream * kStreamBytes + i),
                     streaming.cache);
    return advance(cursor, getShare(pass, ofStream));
  }

  int64_t countParts() const {
    return keepsPairs() ? 1
                        : packing.getInputsPerWord() / dot.getElementsPerWord();
  }

  /// Returns the first input of a line's part.
  int64_t getInput(int64_t line, int64_t part) const {
    return packing.getInput(line, operand.isInteger(16) ? 2 * part : part);
  }

  /// Reads a vector of words, and returns the part of their weights that meets
  /// one word of inputs.
  Expr readPart(Expr address, int64_t part) {
    Type format = packing.getFormat();
    if (keepsPairs())
      return widen(readBits(address, width, format, kWordBytes), format,
                   operand);
    Expr words = readAgain(address, VectorType::get(width, b.getI32Type()));
    if (countParts() == 1)
      return words.bitcast(dot.getWordsType().getElementType());
    // A bf16 is the upper half of its f32.
    if (format.isBF16())
      return (part == 0 ? words << 16 : words & 0xFFFF0000)
          .bitcast(b.getF32Type());

    int64_t bits = packing.getBits();
    if (operand.isF32())
      return ((words >> bits * part) & ((1 << bits) - 1)).toF32();
    if (operand.isInteger(8))
      return (words >> bits * part) & 0x0F0F0F0F;
    Expr bytes = reinterpret(words, b.getI8Type());
    auto mask = llvm::map_to_vector(llvm::seq(vectorBytes), [&](int64_t i) {
      return i % 2 ? vectorBytes : i / 4 * 4 + 2 * part + i % 4 / 2;
    });
    return reinterpret(
        b.make<vector::ShuffleOp>(bytes, b.constant(bytes.getType(), 0), mask),
        b.getI32Type());
  }

  /// Broadcasts the inputs that meet one part.
  Expr readInputs(Expr address) {
    VectorType words = dot.getWordsType();
    Type unit = keepsPairs() ? b.getF64Type() : words.getElementType();
    Expr copies =
        b.constant(VectorType::get(vectorBytes / getBytes(unit), unit),
                   read(address, unit, kWordBytes));
    return reinterpret(copies, words.getElementType());
  }

  void addLine(const Pass &pass, Expr inputs, Expr weights,
               MutableArrayRef<Expr> sums) {
    for (int64_t part = 0; part < countParts(); ++part) {
      Exprs rhs = llvm::map_to_vector(llvm::seq(pass.columns), [&](int64_t n) {
        return readPart(advance(weights, n * columnBytes), part);
      });
      Expr column = advance(inputs, getInput(0, part) * getBytes(operand));
      for (int64_t m = 0; m < pass.rows; ++m) {
        Expr lhs = readInputs(advance(column, m * inputStride));
        for (int64_t n = 0, i = m * pass.columns; n < pass.columns; ++n, ++i)
          sums[i] = dot.add(sums[i], lhs, rhs[n]);
      }
    }
  }

  Progress addLines(const Pass &pass, Expr inputs, Expr weights, Expr count,
                    const Progress &start) {
    // LLVM would hoist the loads of a longer turn until it had to spill. With
    // 256-bit vectors of floats, one line is bound by the loop's instructions.
    int64_t unrolled = width <= 8 && !packing.isQuantized() ? 2 : 1;
    int64_t inputBytes = getInput(1, 0) * getBytes(operand);
    auto addTurn = [&](Expr turn, const Exprs &state) {
      Progress now = kernel::unpack(start, state);
      now.cursor = prefetch(pass, now.cursor, unrolled * Packing::kLineBytes);
      for (int64_t i = 0; i < unrolled; ++i) {
        Expr line = turn * unrolled + i;
        Expr from = advance(inputs, line * inputBytes);
        addLine(pass, from, advance(weights, line * Packing::kLineBytes),
                now.sums);
      }
      return kernel::pack(now);
    };
    return kernel::unpack(start, b.repeat((count / unrolled).toI64(),
                                          kernel::pack(start), addTurn));
  }

  Expr locateSum(const Pass &pass, int64_t index) const {
    return advance(pass.sums, index / pass.columns * sumStride +
                                  index % pass.columns * columnBytes);
  }

  Expr readSum(const Pass &pass, int64_t index) const {
    return readAgain(locateSum(pass, index),
                     VectorType::get(width, b.getF32Type()));
  }

  Expr locatePair(const Pass &pass, int64_t index) const {
    return advance(pass.pairs, index / pass.columns * 2 * Packing::kLineBytes +
                                   index % pass.columns * vectorBytes);
  }

  Expr readPair(const Pass &pass, int64_t index) const {
    return readAgain(locatePair(pass, index), dot.getWordsType());
  }

  void addPairsToSum(const Pass &pass, int64_t index, Expr low, Expr high) {
    Expr sum = addNeighbours(low, high);
    write(sum + readSum(pass, index), locateSum(pass, index), kWordBytes);
  }

  void addFloats(const Pass &pass, Expr cursor) {
    Progress progress{cursor, {}};
    for (int64_t i = 0; i < pass.rows * pass.columns; ++i)
      progress.sums.push_back(pass.pairs ? readPair(pass, i)
                              : keepsPairs()
                                  ? b.constant(dot.getWordsType(), 0.0)
                                  : readSum(pass, i));
    Exprs sums =
        addLines(pass, pass.inputs, pass.weights, pass.numLines, progress).sums;
    for (auto [i, sum] : llvm::enumerate(sums)) {
      if (pass.pairs)
        write(sum, locatePair(pass, i), kWordBytes);
      else if (!keepsPairs())
        write(sum, locateSum(pass, i), kWordBytes);
      else if (i % 2 == 0)
        addPairsToSum(pass, i, sum, sums[i + 1]);
    }
  }

  /// The registers hold a group's integer sums, and the floats stay in memory.
  void addCodes(const Pass &pass, Expr cursor) {
    int64_t blockBytes = packing.getBlockBytes();
    int64_t rows = pass.rows, columns = pass.columns;
    b.repeat(
        pass.numGroups.toI64(), {cursor}, [&](Expr group, const Exprs &state) {
          Expr factors = advance(pass.factors, group * (2 * kWordBytes));
          auto readFactor = [&](int64_t row, int64_t which, Type type) {
            return read(advance(factors, row * getStride(op.getFactors()) +
                                             which * kWordBytes),
                        type, kWordBytes);
          };
          Progress progress{state[0], {}};
          for (int64_t m = 0; m < rows; ++m)
            progress.sums.append(columns,
                                 dot.start(readFactor(m, 1, b.getI32Type())));
          Expr inputs = advance(
              pass.inputs, group * (Packing::kGroupInputs * getBytes(operand)));
          Expr weights = advance(pass.weights, group * blockBytes);
          progress = addLines(pass, inputs, weights,
                              b.i32(packing.getNumLines()), progress);

          Type bf16 = b.getBF16Type();
          Expr ofBlock = advance(pass.scales, group * blockBytes);
          Exprs scales =
              llvm::map_to_vector(llvm::seq(columns), [&](int64_t n) {
                return widen(
                    readBits(advance(ofBlock, n * width * 2), width, bf16, 2),
                    bf16, b.getF32Type());
              });
          for (int64_t m = 0; m < rows; ++m) {
            Expr ofRow = readFactor(m, 0, b.getF32Type());
            Expr offset = readFactor(m, 1, b.getI32Type());
            for (int64_t n = 0, i = m * columns; n < columns; ++n, ++i) {
              Expr exact = dot.finish(progress.sums[i], offset),
                   scale = scales[n] * ofRow;
              write(kernel::fma(exact, scale, readSum(pass, i)),
                    locateSum(pass, i), kWordBytes);
            }
          }
          return Exprs{prefetch(pass, progress.cursor,
                                blockBytes - packing.getScalesOffset())};
        });
  }

  kernel::Builder &b;
  mutable tile::ProjectOp op;
  Packing packing;
  int64_t width, registers;
  Type operand;
  SimdDot dot;
  /// A column of a register tile takes `columnBytes` of a line.
  int64_t vectorBytes, columnBytes, inputStride, sumStride, maxHeight;
  Streaming streaming;
  /// One over the number of tiles of rows, in fixed point.
  Expr pace;
};
} // namespace

LogicalResult SimdLowering::lower(tile::ProjectOp op) {
  MemRefType inputs = op.getInputs().getType();
  Type operand = inputs.getElementType();
  bool needsVNNI = operand.isInteger(8) && op.getFormat().isInteger(8);
  bool isShort = operand.isInteger(16) && !op.getFormat().isInteger(8);
  if (operand.isF16() || isShort || (needsVNNI && !options.vnni) ||
      (operand.isInteger() && options.width < 8))
    return op.emitOpError("has inputs of a type that this CPU cannot multiply");
  if (op.getTwin() && op.getCapacity() > kMaxHeight)
    return op.emitOpError("has too many rows for a twin");
  if (!inputs.getLayout().isIdentity())
    return op.emitOpError("needs dense inputs on a CPU");
  SimdProjector(b, op, options).build();
  return success();
}
