//===- Instructions.cpp - The instruction set -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Instructions/Instructions.h"

using namespace spec::sim;

static OpcodeTable getGeneralOpcodes() {
  OpcodeTable all;
  for (auto getOpcodes :
       {getIntegerOpcodes, getBitOpcodes, getComparisonOpcodes,
        getConversionOpcodes, getMemoryOpcodes, getControlOpcodes,
        getAsyncCopyOpcodes, getExchangeOpcodes, getMatrixOpcodes})
    all.merge(getOpcodes());
  return all;
}

void spec::sim::decodeInstruction(Decoder &decoder) {
  static const OpcodeTable floats = getFloatOpcodes();
  static const OpcodeTable general = getGeneralOpcodes();
  std::string_view opcode = decoder.getOpcode();
  const OpcodeTable &table =
      decoder.endsInFloatType() && floats.count(opcode) ? floats : general;
  auto entry = table.find(opcode);
  if (entry == table.end())
    decoder.rejectForm("unknown or unsupported instruction");
  entry->second(decoder);
}
