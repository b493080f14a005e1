//===- Lanewise.cpp - Computations within each lane -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Instructions/Lanewise.h"

#include "Machine/Block.h"

using namespace spec::sim;

namespace {

struct LanewiseAction {
  void operator()(Warp &warp, LaneMask lanes) const;
  Poison tracePoison(const RegisterFile &registers, Inputs inputs,
                     const Lanes &value, LaneMask lanes) const;

  Operand result;
  std::vector<Operand> sources;
  Computation compute;
  unsigned bitwise;
};

} // namespace

void LanewiseAction::operator()(Warp &warp, LaneMask lanes) const {
  RegisterFile &registers = warp.registers;
  Inputs inputs = {{}, warp.block.launch.settings.perturbationSeed};
  LaneMask suspect = 0;
  for (size_t index = 0; index < sources.size(); ++index) {
    inputs.operands[index] = &registers.read(sources[index]);
    suspect |= registers.mayBePoisoned(sources[index]) & lanes;
  }
  Lanes value = compute(inputs);
  if (suspect)
    registers.write(result, lanes, value,
                    tracePoison(registers, inputs, value, suspect));
  else
    registers.write(result, lanes, value);
}

/// A result bit is poison if flipping poisoned bits of the sources can change
/// it. As it depends on one bit of each, flipping all of a source's at once,
/// for every subset of the sources, tries every case.
Poison LanewiseAction::tracePoison(const RegisterFile &registers, Inputs inputs,
                                   const Lanes &value, LaneMask lanes) const {
  Poison traced;
  std::array<Lanes, Inputs::maxCount> flipped;
  unsigned flippable = 0;
  for (unsigned index = 0; index < sources.size(); ++index) {
    Poison poison = registers.getPoison(sources[index]);
    if (!(poison.getLanes() & lanes))
      continue;
    traced.origin = poison.origin;
    if (index >= bitwise) {
      traced.fill(poison.getLanes());
      continue;
    }
    flippable |= 1 << index;
    for (unsigned lane = 0; lane < warpSize; ++lane)
      flipped[index][lane] = inputs[index][lane] ^ poison[lane];
  }

  for (unsigned subset = flippable; subset; subset = (subset - 1) & flippable) {
    Inputs trial = inputs;
    for (unsigned index = 0; index < bitwise; ++index)
      if (subset >> index & 1)
        trial.operands[index] = &flipped[index];
    Lanes other = compute(trial);
    for (unsigned lane : EachLane(lanes))
      traced.set(lane, traced[lane] | (other[lane] ^ value[lane]));
  }
  return traced;
}

void spec::sim::emitLanewise(Decoder &decoder, Operand result,
                             std::vector<Operand> sources, Computation compute,
                             unsigned bitwise) {
  decoder.emit(
      LanewiseAction{result, std::move(sources), std::move(compute), bitwise});
}

void spec::sim::decodeLanewise(Decoder &decoder, Type result,
                               std::initializer_list<Type> sources,
                               Computation compute, unsigned bitwise) {
  Operand destination = decoder.parseResult(result);
  std::vector<Operand> operands;
  for (Type type : sources)
    operands.push_back(decoder.parseSource(type));
  emitLanewise(decoder, destination, std::move(operands), std::move(compute),
               bitwise);
}

void spec::sim::decodeElementwise(Decoder &decoder, Type type, unsigned arity,
                                  const Computation &compute) {
  Operand result = decoder.parseResult(type);
  std::vector<Operand> sources(arity);
  for (Operand &source : sources)
    source = decoder.parseSource(type);
  if (!type.isPair)
    return emitLanewise(decoder, result, std::move(sources), compute);

  std::vector<Operand> halves;
  for (unsigned half : {0, 1}) {
    std::vector<Operand> elements = sources;
    for (Operand &element : elements)
      element = emitHalf(decoder, element, half);
    halves.push_back(decoder.builder.createRegister(type.bits));
    emitLanewise(decoder, halves.back(), std::move(elements), compute);
  }
  emitPack(decoder, result, std::move(halves));
}

void spec::sim::emitExtract(Decoder &decoder, Operand result, Operand source,
                            unsigned shift) {
  emitLanewise(decoder, result, {source},
               perLane([=](uint64_t a) { return a >> shift; }),
               /*bitwise=*/1);
}

Operand spec::sim::emitHalf(Decoder &decoder, Operand source, unsigned half) {
  unsigned bits = source.bits / 2;
  if (half == 0)
    return source.truncated(bits);
  Operand high = decoder.builder.createRegister(bits);
  emitExtract(decoder, high, source, bits);
  return high;
}

void spec::sim::emitPack(Decoder &decoder, Operand result,
                         std::vector<Operand> parts) {
  unsigned count = parts.size();
  unsigned bits = parts.front().bits;
  auto pack = [=](const Inputs &in) {
    Lanes out = {};
    for (unsigned part = 0; part < count; ++part)
      for (unsigned lane = 0; lane < warpSize; ++lane)
        out[lane] |= (in[part][lane] & lowBits(bits)) << part * bits;
    return out;
  };
  emitLanewise(decoder, result, std::move(parts), pack, /*bitwise=*/count);
}

Rounding spec::sim::parseRounding(std::string_view modifier) {
  modifier = modifier.substr(0, 2);
  if (modifier == "rz")
    return Rounding::TowardZero;
  if (modifier == "rm")
    return Rounding::Down;
  return modifier == "rp" ? Rounding::Up : Rounding::Nearest;
}
