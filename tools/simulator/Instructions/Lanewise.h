//===- Lanewise.h - Computations within each lane ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_INSTRUCTIONS_LANEWISE_H
#define SPEC_SIMULATOR_INSTRUCTIONS_LANEWISE_H

#include "FloatFormat.h"
#include "Ptx/Decoder.h"

namespace spec::sim {

struct Inputs {
  static constexpr unsigned maxCount = 4;

  const Lanes &operator[](unsigned index) const { return *operands[index]; }

  std::array<const Lanes *, maxCount> operands;
  uint64_t perturbationSeed;
};

/// Computes all lanes, so it must tolerate any bits in those that are inactive.
using Computation = std::function<Lanes(const Inputs &)>;

/// Lifts a function of one to four words.
template <typename Function>
Computation perLane(Function function) {
  return [function](const Inputs &in) {
    using Word = uint64_t;
    Lanes out;
    for (unsigned i = 0; i < warpSize; ++i) {
      if constexpr (std::is_invocable_v<Function, Word>)
        out[i] = function(in[0][i]);
      else if constexpr (std::is_invocable_v<Function, Word, Word>)
        out[i] = function(in[0][i], in[1][i]);
      else if constexpr (std::is_invocable_v<Function, Word, Word, Word>)
        out[i] = function(in[0][i], in[1][i], in[2][i]);
      else
        out[i] = function(in[0][i], in[1][i], in[2][i], in[3][i]);
    }
    return out;
  };
}

/// Emits `result = compute(sources)`.
///
/// Poison in a source spoils the whole result, except in the first `bitwise`
/// sources. For those, each result bit must depend on at most one bit of each,
/// as in logic, shifts and selections; poison is then traced bit by bit.
void emitLanewise(Decoder &decoder, Operand result,
                  std::vector<Operand> sources, Computation compute,
                  unsigned bitwise = 0);

/// Parses a result and sources of the given types, and emits the computation.
void decodeLanewise(Decoder &decoder, Type result,
                    std::initializer_list<Type> sources, Computation compute,
                    unsigned bitwise = 0);

/// Parses a result and `arity` sources of one type, and emits the computation.
/// If the type is a pair, each half is computed on its own.
void decodeElementwise(Decoder &decoder, Type type, unsigned arity,
                       const Computation &compute);

/// Emits `result = source >> shift`.
void emitExtract(Decoder &decoder, Operand result, Operand source,
                 unsigned shift);

/// The low (0) or high (1) half of `source`.
Operand emitHalf(Decoder &decoder, Operand source, unsigned half);

/// Concatenates two or four parts of equal width, the lowest first.
void emitPack(Decoder &decoder, Operand result, std::vector<Operand> parts);

/// Interprets .rn, .rz, .rm or .rp, with or without the suffix `i`.
Rounding parseRounding(std::string_view modifier);

} // namespace spec::sim

#endif // SPEC_SIMULATOR_INSTRUCTIONS_LANEWISE_H
