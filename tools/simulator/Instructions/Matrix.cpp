//===- Matrix.cpp - ldmatrix and the tensor cores -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// In every fragment, a register holds two neighbours in a row of an 8x8 tile,
// and lane 4 * row + column / 2 holds the element at (row, column). With 8-bit
// inputs, each of those elements is two neighbours.
//
//===----------------------------------------------------------------------===//

#include "FloatFormat.h"
#include "Instructions/Access.h"
#include "Instructions/Instructions.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <type_traits>

using namespace spec::sim;

static constexpr Type single = {Type::Float, 32};
static constexpr unsigned tileSize = 8;

static unsigned getOwner(unsigned row, unsigned column) {
  return 4 * (row % tileSize) + column % tileSize / 2;
}

static void expectWholeWarp(Decoder &decoder) {
  decoder.expect("sync");
  decoder.expect("aligned");
  decoder.waitForWholeWarp();
  decoder.emit([](Warp &, LaneMask lanes) {
    if (lanes != allLanes)
      fault(Status::IllegalInstruction, firstLane(lanes),
            "all 32 lanes must take part, but only ", toHex(lanes), " do");
  });
}

static void decodeLoadMatrix(Decoder &decoder) {
  expectWholeWarp(decoder);
  decoder.expect("m8n8");
  decoder.expect("b16");
  unsigned tiles = decoder.expect("x1 x2 x4").back() - '0';
  bool transposes = decoder.take("trans");
  Space space = decoder.takeSpace("shared shared::cta");
  std::vector<Operand> results = decoder.parseResults(tiles, word);
  Access access = {space, decoder.parseAddress(space), 2 * tileSize,
                   Direction::Read};

  decoder.emit([=](Warp &warp, LaneMask) {
    auto addressLanes = LaneMask(lowBits(tiles * tileSize));
    Locations locations = access.locate(warp, addressLanes);
    Payloads fragments;
    for (unsigned lane : EachLane(addressLanes)) {
      if (locations[lane].space != Space::Shared)
        fault(Status::IllegalAddress, lane, "the row is not in shared memory");
      Payload loaded = warp.block.memory.load(warp.getThread(lane),
                                              locations[lane], Touch::Read);
      for (unsigned element = 0; element < tileSize; ++element) {
        unsigned row = lane % tileSize, column = element;
        if (transposes)
          std::swap(row, column);
        Payload &fragment = fragments[getOwner(row, column)];
        unsigned offset = lane / tileSize * 4 + column % 2 * 2;
        fragment.data.insert(offset, 2, loaded.data.extract(2 * element));
        fragment.poison.insert(offset, 2, loaded.poison.extract(2 * element));
      }
    }
    scatterPayloads(warp, allLanes, fragments, results, word);
  });
}

namespace {

/// A number, with the exponent by which a tensor core aligns it.
struct Term {
  Term() = default;
  Term(double value, int exponent) : value(value), exponent(exponent) {}
  Term(double value, Type type)
      : value(value),
        exponent(std::isnormal(value)
                     ? std::max(std::ilogb(value), minExponent(type))
                     : 0) {}

  /// Products are not normalized, so their significands reach up to 4.
  Term operator*(Term other) const {
    return {value * other.value, exponent + other.exponent};
  }

  double value = 0;
  int exponent = 0;
};

/// A row of A or a column of B. An element is a `Term`, or an 8-bit integer.
template <typename Element>
struct Line {
  static constexpr unsigned perWord = std::is_integral_v<Element> ? 4 : 2;
  static constexpr unsigned maxLength = 8 * perWord;

  std::array<Element, maxLength> terms;
  bool isPoisoned = false;
};

template <typename Element>
struct MatrixMultiply {
  void operator()(Warp &warp, LaneMask) const;

  Type typeOfA, typeOfB;
  unsigned depth;
  std::vector<Operand> d, a, b, c;
};

} // namespace

/// One step of a tensor core: it aligns the terms to their largest exponent,
/// truncates each, adds them exactly, and truncates the sum to f32.
/// This follows the models of the A100 and the H100 in
/// https://github.com/north-numerical-computing/MATLAB-tensor-core. The other
/// devices are assumed to behave like one of those two.
static double addTruncating(const Term *terms, unsigned count,
                            const Device &device) {
  double plainSum = 0;
  int largest = INT_MIN;
  for (const Term *term = terms; term != terms + count; ++term) {
    plainSum += term->value;
    if (term->value != 0)
      largest = std::max(largest, term->exponent);
  }
  if (!std::isfinite(plainSum) || largest == INT_MIN)
    return plainSum;

  double scale = std::ldexp(
      1.0, int(fractionBits(single) + device.mmaExtraBits) - largest);
  int64_t units = 0;
  for (const Term *term = terms; term != terms + count; ++term)
    units += int64_t(term->value * scale);
  double sum = double(units) / scale;
  if (std::fabs(sum) >= 0x1p128)
    return std::copysign(INFINITY, sum);
  return decodeFloat(encodeFloat(sum, single, Rounding::TowardZero), single);
}

static uint32_t accumulate(uint32_t bits, const Line<Term> &row,
                           const Line<Term> &column, unsigned depth,
                           const Device &device) {
  double sum = decodeFloat(bits, single);
  unsigned groupSize = std::min(depth, device.mmaGroupSize);
  for (unsigned first = 0; first < depth; first += groupSize) {
    std::array<Term, Line<Term>::maxLength + 1> terms;
    for (unsigned k = 0; k < groupSize; ++k)
      terms[k] = row.terms[first + k] * column.terms[first + k];
    terms[groupSize] = Term(sum, single);
    sum = addTruncating(terms.data(), groupSize + 1, device);
  }
  return encodeFloat(sum, single, Rounding::Nearest);
}

/// Without .satfinite, an integer sum wraps around.
static uint32_t accumulate(uint32_t sum, const Line<int16_t> &row,
                           const Line<int16_t> &column, unsigned depth,
                           const Device &) {
  for (unsigned k = 0; k < depth; ++k)
    sum += row.terms[k] * column.terms[k];
  return sum;
}

/// The registers of a fragment go through its tiles line by line, then along k.
template <typename Element, size_t count>
static std::array<Line<Element>, count>
readLines(const RegisterFile &registers, const std::vector<Operand> &fragment,
          Type type) {
  std::array<Line<Element>, count> lines;
  constexpr unsigned tilesAcross = count / tileSize;
  constexpr unsigned perWord = Line<Element>::perWord;
  for (unsigned tile = 0; tile < fragment.size(); ++tile) {
    const Lanes &words = registers.read(fragment[tile]);
    Poison poison = registers.getPoison(fragment[tile]);
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      Line<Element> &line = lines[tile % tilesAcross * tileSize + lane / 4];
      unsigned first = (tile / tilesAcross * 4 + lane % 4) * perWord;
      for (unsigned index = 0; index < perWord; ++index) {
        uint64_t bits = words[lane] >> index * type.bits;
        if constexpr (std::is_integral_v<Element>)
          line.terms[first + index] = Element(type.extend(bits));
        else
          line.terms[first + index] = Term(decodeFloat(bits, type), type);
      }
      line.isPoisoned |= poison[lane] != 0;
    }
  }
  return lines;
}

template <typename Element>
void MatrixMultiply<Element>::operator()(Warp &warp, LaneMask) const {
  RegisterFile &registers = warp.registers;
  const Device &device = *warp.block.launch.settings.device;
  auto rows = readLines<Element, 2 * tileSize>(registers, a, typeOfA);
  auto columns = readLines<Element, tileSize>(registers, b, typeOfB);
  constexpr unsigned sumBytes = sizeof(uint32_t);
  Payloads sums = gatherPayloads(warp, allLanes, c, sumBytes);
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    for (unsigned index = 0; index < c.size(); ++index) {
      const Line<Element> &row = rows[index / 2 * tileSize + lane / 4];
      const Line<Element> &column = columns[lane % 4 * 2 + index % 2];
      auto &[data, poison] = sums[lane];
      unsigned offset = index * sumBytes;
      data.insert(offset, sumBytes,
                  accumulate(data.extract(offset), row, column, depth, device));
      if (row.isPoisoned || column.isPoisoned ||
          uint32_t(poison.extract(offset)))
        poison.insert(offset, sumBytes, lowBits(32));
    }
  }
  scatterPayloads(warp, allLanes, sums, d, word);
  ++warp.block.counters.mma;
}

template <typename Element>
static void emitMultiply(Decoder &decoder, unsigned depth, Type sum, Type a,
                         Type b) {
  unsigned words = depth / Line<Element>::perWord;
  decoder.emit(MatrixMultiply<Element>{
      a, b, depth, decoder.parseResults(4, sum),
      decoder.parseSources(words / 2, word),
      decoder.parseSources(words / 4, word), decoder.parseSources(4, sum)});
}

static void decodeIntegerMultiply(Decoder &decoder) {
  Type sum = decoder.expectType("s32");
  Type a = decoder.expectType("u8 s8");
  Type b = decoder.expectType("u8 s8");
  decoder.expect("s32");
  emitMultiply<int16_t>(decoder, 32, sum, a, b);
}

static void decodeFloatMultiply(Decoder &decoder, unsigned depth) {
  constexpr std::string_view anyType = "f16 bf16 f32";
  Type sum = decoder.expectType(anyType);
  Type type = decoder.expectType(anyType);
  if (sum.bits != 32 || type.bits != 16)
    decoder.rejectForm("only 16-bit inputs with f32 sums are supported");
  decoder.expect(type.kind == Type::BFloat ? "bf16" : "f16");
  decoder.expect("f32");
  emitMultiply<Term>(decoder, depth, sum, type, type);
}

static void decodeMatrixMultiply(Decoder &decoder) {
  expectWholeWarp(decoder);
  std::string_view shape = decoder.expect("m16n8k32 m16n8k16 m16n8k8");
  if (decoder.expect("row col") != "row" || decoder.expect("row col") != "col")
    decoder.rejectForm("the layouts must be .row.col");
  if (shape == "m16n8k32")
    decodeIntegerMultiply(decoder);
  else
    decodeFloatMultiply(decoder, shape == "m16n8k16" ? 16 : 8);
}

OpcodeTable spec::sim::getMatrixOpcodes() {
  return {{"ldmatrix", decodeLoadMatrix}, {"mma", decodeMatrixMultiply}};
}
