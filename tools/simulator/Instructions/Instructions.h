//===- Instructions.h - The instruction set ---------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// An instruction is described once, by a function that takes its modifiers and
// operands from a Decoder and emits the closures that execute it.
//
//===----------------------------------------------------------------------===//

#ifndef SPEC_SIMULATOR_INSTRUCTIONS_INSTRUCTIONS_H
#define SPEC_SIMULATOR_INSTRUCTIONS_INSTRUCTIONS_H

#include "Ptx/Decoder.h"

namespace spec::sim {

inline constexpr Type word = Type::untyped(32);

using DecodeFunction = void (*)(Decoder &);
using OpcodeTable = std::map<std::string_view, DecodeFunction>;

OpcodeTable getIntegerOpcodes();
OpcodeTable getBitOpcodes();
/// These take precedence when the mnemonic ends in a float type.
OpcodeTable getFloatOpcodes();
OpcodeTable getComparisonOpcodes();
OpcodeTable getConversionOpcodes();
OpcodeTable getMemoryOpcodes();
OpcodeTable getControlOpcodes();
OpcodeTable getAsyncCopyOpcodes();
OpcodeTable getExchangeOpcodes();
OpcodeTable getMatrixOpcodes();

void decodeInstruction(Decoder &decoder);

/// Applies "add", "min", "max", "and", "or" or "xor", for `atom` and `redux`.
uint64_t reduceIntegers(std::string_view operation, Type type, uint64_t a,
                        uint64_t b);

} // namespace spec::sim

#endif // SPEC_SIMULATOR_INSTRUCTIONS_INSTRUCTIONS_H
