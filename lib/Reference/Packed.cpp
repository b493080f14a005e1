//===- Packed.cpp - Writes and reads packed weights -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Packed.h"

#include <array>

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

static constexpr int64_t kPanelSize = 64, kWordBits = 32, kScaleBits = 16;

namespace {
/// Some adjacent bits of one word.
struct Field {
  uint64_t read(const Array &packed) const {
    return packed.integers[word] >> shift & getMask();
  }
  void write(Array &packed, uint64_t value) const {
    int64_t &bits = packed.integers[word];
    bits = static_cast<int32_t>((bits & ~(getMask() << shift)) |
                                (value & getMask()) << shift);
  }
  uint64_t getMask() const { return llvm::maskTrailingOnes<uint64_t>(width); }

  int64_t word, shift, width;
};

/// Where one output keeps one group of its weights.
class Group {
public:
  Group(PackedType type, int64_t output, int64_t index)
      : format(type.getFormat()), bits(format.getIntOrFloatBitWidth()),
        column(output % kPanelSize) {
    int64_t blockWords = bits * kPanelSize;
    if (isQuantized())
      blockWords += kPanelSize * kScaleBits / kWordBits;
    block = (output / kPanelSize * type.getNumGroups() + index) * blockWords;
  }

  void write(Array &packed, ArrayRef<float> weights) const;
  double read(const Array &packed, int64_t input) const;
  void canonicalize(Array &packed) const;

private:
  bool isQuantized() const { return format.isInteger(); }
  int64_t getZeroCode() const { return int64_t{1} << (bits - 1); }
  Type getScaleType() const { return BFloat16Type::get(format.getContext()); }
  Field locateWeight(int64_t input) const;
  Field locateScale() const {
    return {block + bits * kPanelSize + column / 2, column % 2 * kScaleBits,
            kScaleBits};
  }
  double readScale(const Array &packed) const {
    return decodeReal(locateScale().read(packed), getScaleType());
  }
  float chooseScale(ArrayRef<float> weights) const;

  Type format;
  int64_t bits, column, block;
};
} // namespace

Field Group::locateWeight(int64_t input) const {
  int64_t line = input * bits / kWordBits, shift = input * bits % kWordBits;
  if (bits == 4) {
    line = input % 16 / 4;
    shift = input % 4 * 8 + input / 16 * 4;
  }
  return {block + line * kPanelSize + column, shift, bits};
}

float Group::chooseScale(ArrayRef<float> weights) const {
  float high = 0, low = 0;
  for (float weight : weights) {
    if (!std::isfinite(weight))
      return NAN;
    high = std::max(high, weight);
    low = std::max(low, -weight);
  }
  auto zero = static_cast<float>(getZeroCode());
  APFloat scale(
      std::max({std::max(high, low) / zero, std::min(high, low) / (zero - 0.5F),
                kLeastMagnitude}));
  bool losesInfo = false;
  scale.convert(APFloat::BFloat(), APFloat::rmTowardPositive, &losesInfo);
  return high > low ? -scale.convertToFloat() : scale.convertToFloat();
}

void Group::write(Array &packed, ArrayRef<float> weights) const {
  if (!isQuantized()) {
    for (auto [input, weight] : llvm::enumerate(weights))
      locateWeight(input).write(
          packed, encodeReal(std::isnan(weight) ? NAN : weight, format));
    return;
  }
  float scale = chooseScale(weights), inverse = 1 / scale;
  locateScale().write(packed, encodeReal(scale, getScaleType()));
  for (auto [input, weight] : llvm::enumerate(weights)) {
    int64_t steps = std::isnan(scale) ? 0 : std::lrint(weight * inverse);
    locateWeight(input).write(packed, getZeroCode() +
                                          std::min(steps, getZeroCode() - 1));
  }
}

double Group::read(const Array &packed, int64_t input) const {
  uint64_t code = locateWeight(input).read(packed);
  if (!isQuantized())
    return decodeReal(code, format);
  return (static_cast<int64_t>(code) - getZeroCode()) * readScale(packed);
}

void Group::canonicalize(Array &packed) const {
  if (isQuantized() && !std::isnan(readScale(packed)))
    return;
  std::array<float, kGroupSize> weights;
  for (auto [input, weight] : llvm::enumerate(weights))
    weight = static_cast<float>(read(packed, input));
  write(packed, weights);
}

static void evaluatePack(PackOp op, const Environment &values, Batch &batch) {
  PackedType type = op.getType();
  const std::vector<double> &reals = values.lookup(op.getWeight())->reals;
  auto getWeight = [&](int64_t output, int64_t input) -> double {
    if (output >= type.getNumOutputs() || input >= type.getNumInputs())
      return 0;
    return op.getTransposed() ? reals[input * type.getNumOutputs() + output]
                              : reals[output * type.getNumInputs() + input];
  };

  RankedTensorType storage = type.getStorageType();
  Array packed{llvm::to_vector(storage.getShape()), {}, {}};
  packed.integers.resize(storage.getNumElements());
  for (int64_t output : llvm::seq(type.getNumPanels() * kPanelSize)) {
    for (int64_t index : llvm::seq(type.getNumGroups())) {
      std::array<float, kGroupSize> weights;
      for (auto [input, weight] : llvm::enumerate(weights))
        weight =
            static_cast<float>(getWeight(output, index * kGroupSize + input));
      Group(type, output, index).write(packed, weights);
    }
  }
  batch.written[op.getResult()] = std::move(packed);
}

static const DefinedWhole<PackOp, evaluatePack> kPackReference;

std::vector<double> reference::unpack(PackedType type, const Array &packed,
                                      int64_t output) {
  std::vector<double> weights;
  for (int64_t index : llvm::seq(type.getNumGroups())) {
    Group group(type, output, index);
    for (int64_t input : llvm::seq(kGroupSize))
      weights.push_back(group.read(packed, input));
  }
  weights.resize(type.getNumInputs());
  return weights;
}

static spec_request_status evaluateEmbed(EmbedOp op, const Request &request,
                                         Batch &batch) {
  PackedType type = op.getWeight().getType();
  int64_t token = request.getInteger(op.getTokens());
  if (token == -1)
    return SPEC_REQUEST_OK;
  bool exists = token >= 0 && token < type.getNumOutputs();
  std::vector<double> weights(type.getNumInputs(), NAN);
  if (exists)
    weights = unpack(type, request.get(op.getWeight()), token);
  for (auto [input, weight] : llvm::enumerate(weights))
    batch.written.at(op.getY())
        .reals[request.getIndex() * weights.size() + input] =
        roundTo(weight, op.getY().getType().getElementType());
  return exists ? SPEC_REQUEST_OK : SPEC_REQUEST_TOKEN_OUT_OF_RANGE;
}

static const DefinedPerRequest<EmbedOp, evaluateEmbed> kEmbedReference;

void reference::canonicalizeNaNs(PackedType type, Array &packed) {
  for (int64_t output : llvm::seq(type.getNumOutputs()))
    for (int64_t index : llvm::seq(type.getNumGroups()))
      Group(type, output, index).canonicalize(packed);
}
