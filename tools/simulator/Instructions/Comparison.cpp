//===- Comparison.cpp - Instructions that set predicates ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Instructions/Instructions.h"
#include "Instructions/Lanewise.h"

#include <cmath>

using namespace spec::sim;

namespace {

/// A comparison is the set of outcomes for which it holds.
enum Outcome : unsigned { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

} // namespace

static unsigned expectOutcomes(Decoder &decoder, Type type) {
  static const std::map<std::string_view, unsigned> comparisons = {
      {"eq", Equal},
      {"ne", Less | Greater},
      {"lt", Less},
      {"le", Less | Equal},
      {"gt", Greater},
      {"ge", Greater | Equal},
      {"lo", Less},
      {"ls", Less | Equal},
      {"hi", Greater},
      {"hs", Greater | Equal},
      {"num", Less | Equal | Greater},
      {"nan", Unordered}};
  if (type.kind == Type::Untyped)
    return comparisons.at(decoder.expect("eq ne"));
  if (type.kind == Type::Unsigned)
    return comparisons.at(decoder.expect("eq ne lt le gt ge lo ls hi hs"));
  if (type.kind == Type::Signed)
    return comparisons.at(decoder.expect("eq ne lt le gt ge"));
  if (std::string_view name = decoder.takeAny("equ neu ltu leu gtu geu");
      !name.empty())
    return comparisons.at(name.substr(0, 2)) | Unordered;
  return comparisons.at(decoder.expect("eq ne lt le gt ge num nan"));
}

static Computation compare(FloatFormat format, unsigned outcomes) {
  if (!format.type.isFloat())
    return perLane([outcomes, type = format.type](uint64_t a, uint64_t b) {
      a = type.rank(a);
      b = type.rank(b);
      return outcomes >> ((a >= b) + (a > b)) & 1;
    });
  return [=](const Inputs &in) {
    Reals a = format.decode(in[0]), b = format.decode(in[1]);
    Lanes holds;
    for (unsigned i = 0; i < warpSize; ++i)
      holds[i] = outcomes >> ((a[i] >= b[i]) + (a[i] > b[i]) +
                              3 * std::isunordered(a[i], b[i])) &
                 1;
    return holds;
  };
}

static void decodeSetPredicate(Decoder &decoder) {
  FloatFormat format = {decoder.expectType(
      "b16 b32 b64 u16 u32 u64 s16 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64")};
  Type type = format.type;
  format.flushesSubnormals = type.isFloat() && decoder.take("ftz");
  Computation comparison = compare(format, expectOutcomes(decoder, type));
  std::string_view logic = decoder.takeAny("and or xor");

  std::vector<Operand> results = {decoder.parseResult(Type::predicate())};
  if (std::optional<Operand> second = decoder.parseSecondResult())
    results.push_back(*second);
  Operand a = decoder.parseSource(type);
  Operand b = decoder.parseSource(type);
  if (logic.empty() && results.size() == 1 && !type.isPair)
    return emitLanewise(decoder, results.front(), {a, b}, comparison);

  // A result may overwrite the condition, which the second one still needs.
  KernelBuilder &builder = decoder.builder;
  Operand given =
      logic.empty() ? builder.getConstant(0, 1) : decoder.parseCondition();
  Operand condition = builder.createRegister(1);
  emitExtract(decoder, condition, given, 0);

  // The second result is for the high half of a pair, or else the complement.
  for (unsigned index = 0; index < results.size(); ++index) {
    std::vector<Operand> sources = {a, b};
    if (type.isPair)
      sources = {emitHalf(decoder, a, index), emitHalf(decoder, b, index)};
    Operand holds = builder.createRegister(1);
    emitLanewise(decoder, holds, std::move(sources), comparison);
    auto combine = [complements = index && !type.isPair,
                    negates = given.isNegated, isAnd = logic == "and",
                    isOr = logic == "or"](uint64_t p, uint64_t q) {
      p ^= complements;
      q ^= negates;
      return isAnd ? p & q : isOr ? p | q : p ^ q;
    };
    emitLanewise(decoder, results[index], {holds, condition}, perLane(combine),
                 /*bitwise=*/2);
  }
}

static void decodeTestProperty(Decoder &decoder) {
  std::string_view property =
      decoder.expect("finite infinite number notanumber");
  Type type = decoder.expectType("f32 f64");
  bool ifFinite = property == "finite" || property == "number";
  bool ifInfinite = property == "infinite" || property == "number";
  bool ifNaN = property == "notanumber";
  auto test = [=](uint64_t bits) {
    double value = decodeFloat(bits, type);
    return std::isnan(value)   ? ifNaN
           : std::isinf(value) ? ifInfinite
                               : ifFinite;
  };
  decodeLanewise(decoder, Type::predicate(), {type}, perLane(test));
}

OpcodeTable spec::sim::getComparisonOpcodes() {
  return {{"setp", decodeSetPredicate}, {"testp", decodeTestProperty}};
}
