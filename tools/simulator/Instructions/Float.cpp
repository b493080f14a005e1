//===- Float.cpp - Floating-point arithmetic ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Instructions/Instructions.h"
#include "Instructions/Lanewise.h"

#include <algorithm>
#include <cfenv>
#include <cmath>

using namespace spec::sim;

static constexpr std::string_view roundings = "rn rz rm rp";
static constexpr std::string_view floatTypes = "f16 f16x2 bf16 bf16x2 f32 f64";
static constexpr std::string_view arithmeticTypes =
    "f16 f16x2 bf16 bf16x2 f32 f32x2 f64";

static FloatFormat expectFormat(Decoder &decoder, std::string_view types,
                                std::string_view rounding = {}) {
  FloatFormat format = {decoder.expectType(types), parseRounding(rounding)};
  if (format.type.isPair && format.type.bits == 32)
    decoder.requireArchitecture(100);
  if (format.type.bits == 16 && format.rounding != Rounding::Nearest)
    decoder.rejectForm("16-bit floats only round to nearest");
  format.flushesSubnormals = decoder.take("ftz");
  return format;
}

/// Lifts a function of one to three doubles.
template <typename Function>
static Computation perReal(FloatFormat format, Function function) {
  return [=](const Inputs &in) {
    Reals a = format.decode(in[0]);
    if constexpr (std::is_invocable_v<Function, double>) {
      std::transform(a.begin(), a.end(), a.begin(), function);
    } else if constexpr (std::is_invocable_v<Function, double, double>) {
      Reals b = format.decode(in[1]);
      std::transform(a.begin(), a.end(), b.begin(), a.begin(), function);
    } else {
      Reals b = format.decode(in[1]), c = format.decode(in[2]);
      for (unsigned lane = 0; lane < warpSize; ++lane)
        a[lane] = function(a[lane], b[lane], c[lane]);
    }
    return format.encode(a);
  };
}

/// Makes the host round in the same direction as the result's format.
static Computation withRounding(Rounding rounding, Computation compute) {
  if (rounding == Rounding::Nearest)
    return compute;
  int mode = rounding == Rounding::TowardZero ? FE_TOWARDZERO
             : rounding == Rounding::Down     ? FE_DOWNWARD
                                              : FE_UPWARD;
  return [mode, compute = std::move(compute)](const Inputs &in) {
    std::fesetround(mode);
    Lanes out = compute(in);
    std::fesetround(FE_TONEAREST);
    return out;
  };
}

template <typename Function>
static void decodeRounded(Decoder &decoder, FloatFormat format, unsigned arity,
                          Function function) {
  decodeElementwise(decoder, format.type, arity,
                    withRounding(format.rounding, perReal(format, function)));
}

//===----------------------------------------------------------------------===//
// Correctly rounded instructions
//===----------------------------------------------------------------------===//

/// Also decodes forms such as `add.f32.bf16`, in which all sources but the last
/// have a narrower type.
static void decodeMaybeMixed(Decoder &decoder, FloatFormat format,
                             unsigned arity, Computation compute) {
  compute = withRounding(format.rounding, std::move(compute));
  bool canMix = format.type.totalBits() == 32 && !format.type.isPair &&
                decoder.getOpcode() != "mul";
  std::optional<Type> narrow =
      Type::parse(canMix ? decoder.takeAny("f16 bf16") : "");
  if (!narrow)
    return decodeElementwise(decoder, format.type, arity, compute);

  decoder.requireArchitecture(100);
  auto widen = [from = FloatFormat{*narrow}, to = FloatFormat{format.type}](
                   const Inputs &in) { return to.encode(from.decode(in[0])); };
  Operand result = decoder.parseResult(format.type);
  std::vector<Operand> sources;
  while (sources.size() + 1 < arity) {
    sources.push_back(decoder.builder.createRegister(format.type.bits));
    emitLanewise(decoder, sources.back(), {decoder.parseSource(*narrow)},
                 widen);
  }
  sources.push_back(decoder.parseSource(format.type));
  emitLanewise(decoder, result, std::move(sources), std::move(compute));
}

template <typename Operator>
static void decodeBinary(Decoder &decoder) {
  FloatFormat format =
      expectFormat(decoder, arithmeticTypes, decoder.takeAny(roundings));
  format.saturates = decoder.take("sat");
  decodeMaybeMixed(decoder, format, 2, perReal(format, Operator()));
}

/// Adds, and rounds an inexact sum to its odd neighbour. It then cannot pass
/// for a tie when it is rounded again, to a narrower type.
static double addToOdd(double a, double b) {
  double sum = a + b;
  double partOfB = sum - a;
  double error = (a - (sum - partOfB)) + (b - partOfB);
  if (error == 0 || std::isnan(error))
    return sum;
  bool overshot = (error < 0) != (sum < 0);
  return bitCast<double>((bitCast<uint64_t>(sum) - overshot) | 1);
}

static void decodeMultiplyAdd(Decoder &decoder) {
  FloatFormat format =
      expectFormat(decoder, arithmeticTypes, decoder.expect(roundings));
  format.saturates = decoder.take("sat");
  format.rectifies = format.type.bits == 16 && decoder.take("relu");
  auto narrow = [](double a, double b, double c) { return addToOdd(a * b, c); };
  auto wide = [](double a, double b, double c) { return std::fma(a, b, c); };
  bool mayRoundTwice =
      format.type.bits < 64 && format.rounding == Rounding::Nearest;
  decodeMaybeMixed(decoder, format, 3,
                   mayRoundTwice ? perReal(format, narrow)
                                 : perReal(format, wide));
}

static void decodeMinOrMax(Decoder &decoder) {
  bool isMin = decoder.getOpcode() == "min";
  bool keepsNaN = decoder.take("NaN");
  FloatFormat format = expectFormat(decoder, floatTypes);
  auto choose = [=](double a, double b) {
    if (std::isunordered(a, b))
      return std::isnan(a) == keepsNaN ? a : b;
    bool isLess = a == b ? std::signbit(a) : a < b;
    return isLess == isMin ? a : b;
  };
  if (format.type.bits != 32 || decoder.countOperands() != 4)
    return decodeRounded(decoder, format, 2, choose);
  decoder.requireArchitecture(100);
  decodeRounded(decoder, format, 3, [=](double a, double b, double c) {
    return choose(choose(a, b), c);
  });
}

static void decodeNegate(Decoder &decoder) {
  decodeRounded(decoder, expectFormat(decoder, floatTypes), 1,
                std::negate<double>());
}

static void decodeAbsolute(Decoder &decoder) {
  decodeRounded(decoder, expectFormat(decoder, floatTypes), 1,
                [](double a) { return std::fabs(a); });
}

static void decodeCopySign(Decoder &decoder) {
  Type type = decoder.expectType("f32 f64");
  uint64_t magnitude = lowBits(type.bits - 1);
  auto combine = [=](uint64_t sign, uint64_t a) {
    return (sign & ~magnitude) | (a & magnitude);
  };
  decodeLanewise(decoder, type, {type, type}, perLane(combine), /*bitwise=*/2);
}

//===----------------------------------------------------------------------===//
// Approximate instructions
//===----------------------------------------------------------------------===//

namespace {

/// How far an approximation may be off: by the largest of these.
struct Tolerance {
  double ulps = 0;
  double relative = 0;
  double absolute = 0;
};

} // namespace

/// Moves `exact` to a value of `type` within the tolerance, chosen by `noise`.
static double perturb(double exact, Type type, Tolerance tolerance,
                      uint64_t noise) {
  if (!std::isnormal(exact))
    return exact;
  double ulp = std::ldexp(1.0, std::ilogb(exact) - int(fractionBits(type)));
  double bound =
      std::max({tolerance.ulps * ulp, tolerance.relative * std::fabs(exact),
                tolerance.absolute});
  double moved = exact + bound * 0x1p-63 * double(int64_t(noise));
  moved = decodeFloat(encodeFloat(moved, type, Rounding::Nearest), type);
  return std::fabs(moved - exact) <= bound ? moved : exact;
}

/// Computes `function` exactly and, if the settings say so, perturbs it. The
/// special cases, those of a zero or infinite operand, always stay exact.
template <typename Function>
static void decodeApproximation(Decoder &decoder, FloatFormat format,
                                Tolerance tolerance, Function function) {
  constexpr bool isUnary = std::is_invocable_v<Function, double>;
  auto compute = [=](const Inputs &in) {
    Reals a = format.decode(in[0]);
    Reals values = isUnary ? a : format.decode(in[1]);
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      double &value = values[lane];
      if constexpr (isUnary)
        value = function(a[lane]);
      else
        value = function(a[lane], value);
      if (in.perturbationSeed && std::isnormal(a[lane]))
        value = perturb(
            value, format.type, tolerance,
            scramble(bitCast<uint64_t>(value) ^ scramble(in.perturbationSeed)));
    }
    return format.encode(values);
  };
  decodeElementwise(decoder, format.type, isUnary ? 1 : 2, compute);
}

/// Decodes an instruction that has both an approximate and a rounded form.
template <typename Function>
static void decodeRoundedOrApproximate(Decoder &decoder, Tolerance tolerance,
                                       Function function) {
  std::string_view mode = decoder.expect("approx rn rz rm rp");
  FloatFormat format = expectFormat(decoder, "f32 f64", mode);
  if (mode == "approx")
    decodeApproximation(decoder, format, tolerance, function);
  else
    decodeRounded(decoder, format, 1, function);
}

static void decodeDivide(Decoder &decoder) {
  std::string_view mode = decoder.expect("approx full rn rz rm rp");
  if (mode != "approx" && mode != "full")
    return decodeRounded(decoder, expectFormat(decoder, "f32 f64", mode), 2,
                         std::divides<double>());
  // div.approx multiplies by a reciprocal, which underflows for a huge divisor.
  double hugeDivisor = mode == "approx" ? 0x1p126 : INFINITY;
  decodeApproximation(decoder, expectFormat(decoder, "f32"), {/*ulps=*/2},
                      [=](double a, double b) {
                        return std::fabs(b) > hugeDivisor
                                   ? a * std::copysign(0.0, b)
                                   : a / b;
                      });
}

static void decodeReciprocal(Decoder &decoder) {
  decodeRoundedOrApproximate(decoder, {/*ulps=*/1},
                             [](double a) { return 1 / a; });
}

static void decodeSquareRoot(Decoder &decoder) {
  decodeRoundedOrApproximate(decoder, {0, /*relative=*/0x1p-23},
                             [](double a) { return std::sqrt(a); });
}

static FloatFormat expectApproximate(Decoder &decoder, std::string_view types) {
  decoder.expect("approx");
  return expectFormat(decoder, types);
}

static void decodeInverseRoot(Decoder &decoder) {
  FloatFormat format = expectApproximate(decoder, "f32 f64");
  Tolerance tolerance = {0, format.type.bits == 32 ? std::exp2(-22.9) : 0};
  decodeApproximation(decoder, format, tolerance,
                      [](double a) { return 1 / std::sqrt(a); });
}

static void decodeExponential(Decoder &decoder) {
  FloatFormat format = expectApproximate(decoder, "f16 f16x2 bf16 bf16x2 f32");
  Tolerance tolerance = {/*ulps=*/2};
  if (format.type.bits == 16)
    tolerance = {0, std::exp2(format.type.kind == Type::BFloat ? -7 : -9.9)};
  decodeApproximation(decoder, format, tolerance,
                      [](double a) { return std::exp2(a); });
}

static void decodeLogarithm(Decoder &decoder) {
  decodeApproximation(decoder, expectApproximate(decoder, "f32"),
                      {0, 0x1p-22, 0x1p-22},
                      [](double a) { return std::log2(a); });
}

static void decodeSineOrCosine(Decoder &decoder) {
  bool isSine = decoder.getOpcode() == "sin";
  decodeApproximation(decoder, expectApproximate(decoder, "f32"),
                      {0, 0, /*absolute=*/std::exp2(-20.5)}, [=](double a) {
                        return isSine ? std::sin(a) : std::cos(a);
                      });
}

static void decodeHyperbolicTangent(Decoder &decoder) {
  FloatFormat format = expectApproximate(decoder, "f16 f16x2 bf16 bf16x2 f32");
  Tolerance tolerance = {0, /*relative=*/0x1p-11};
  if (format.type.bits == 16)
    tolerance = {0, 0,
                 std::exp2(format.type.kind == Type::BFloat ? -8 : -10.987)};
  decodeApproximation(decoder, format, tolerance,
                      [](double a) { return std::tanh(a); });
}

OpcodeTable spec::sim::getFloatOpcodes() {
  return {{"add", decodeBinary<std::plus<double>>},
          {"sub", decodeBinary<std::minus<double>>},
          {"mul", decodeBinary<std::multiplies<double>>},
          {"fma", decodeMultiplyAdd},
          {"mad", decodeMultiplyAdd},
          {"min", decodeMinOrMax},
          {"max", decodeMinOrMax},
          {"neg", decodeNegate},
          {"abs", decodeAbsolute},
          {"copysign", decodeCopySign},
          {"div", decodeDivide},
          {"rcp", decodeReciprocal},
          {"sqrt", decodeSquareRoot},
          {"rsqrt", decodeInverseRoot},
          {"ex2", decodeExponential},
          {"lg2", decodeLogarithm},
          {"sin", decodeSineOrCosine},
          {"cos", decodeSineOrCosine},
          {"tanh", decodeHyperbolicTangent}};
}
