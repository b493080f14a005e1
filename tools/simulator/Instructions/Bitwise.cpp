//===- Bitwise.cpp - Moves, logic, shifts and bit fields ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Instructions/Instructions.h"
#include "Instructions/Lanewise.h"

#include <algorithm>

using namespace spec::sim;

static void decodeMove(Decoder &decoder) {
  Type type =
      decoder.expectType("pred b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64");
  auto getPartType = [&](unsigned count) {
    if (type.kind != Type::Untyped || (count != 2 && count != 4) ||
        type.bits / count < 8)
      decoder.rejectForm(concat("the type cannot be split into ", count));
    return Type::untyped(type.bits / count);
  };

  if (unsigned count = decoder.countElements()) {
    Type partType = getPartType(count);
    std::vector<Operand> parts = decoder.parseResults(count, partType);
    Operand whole = decoder.parseSource(type);
    for (unsigned index = 0; index < count; ++index)
      emitExtract(decoder, parts[index], whole, index * partType.bits);
    return;
  }
  Operand result = decoder.parseResult(type);
  if (unsigned count = decoder.countElements())
    emitPack(decoder, result, decoder.parseSources(count, getPartType(count)));
  else
    emitExtract(decoder, result, decoder.parseSource(type), 0);
}

static void decodeSelect(Decoder &decoder) {
  Type type = decoder.expectType("b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64");
  auto select = [](uint64_t a, uint64_t b, uint64_t condition) {
    return b ^ ((a ^ b) & -(condition & 1));
  };
  decodeLanewise(decoder, type, {type, type, Type::predicate()},
                 perLane(select), /*bitwise=*/3);
}

template <typename Operator>
static void decodeLogic(Decoder &decoder) {
  Type type = decoder.expectType("pred b16 b32 b64");
  decodeLanewise(decoder, type, {type, type}, perLane(Operator()),
                 /*bitwise=*/2);
}

static void decodeNot(Decoder &decoder) {
  Type type = decoder.expectType("pred b16 b32 b64");
  decodeLanewise(decoder, type, {type}, perLane(std::bit_not<uint64_t>()),
                 /*bitwise=*/1);
}

static void decodeLookUpTable(Decoder &decoder) {
  decoder.expect("b32");
  auto lookUp = [](uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
    uint64_t result = 0;
    for (unsigned row = 0; row < 8; ++row)
      if (table >> row & 1)
        result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
  };
  decodeLanewise(decoder, word, {word, word, word, word}, perLane(lookUp),
                 /*bitwise=*/3);
}

//===----------------------------------------------------------------------===//
// Shifts
//===----------------------------------------------------------------------===//

static uint64_t shiftLeft(uint64_t value, uint32_t count) {
  return count < 64 ? value << count : 0;
}

static uint64_t shiftRight(Type type, uint64_t value, uint32_t count) {
  value = type.extend(value);
  if (type.isSigned())
    return int64_t(value) >> std::min(count, 63u);
  return count < 64 ? value >> count : 0;
}

static void decodeShiftLeft(Decoder &decoder) {
  Type type = decoder.expectType("b16 b32 b64");
  auto shift = [](uint64_t a, uint64_t count) { return shiftLeft(a, count); };
  decodeLanewise(decoder, type, {type, word}, perLane(shift), /*bitwise=*/1);
}

static void decodeShiftRight(Decoder &decoder) {
  Type type = decoder.expectType("b16 b32 b64 u16 u32 u64 s16 s32 s64");
  auto shift = [=](uint64_t a, uint64_t count) {
    return shiftRight(type, a, count);
  };
  decodeLanewise(decoder, type, {type, word}, perLane(shift), /*bitwise=*/1);
}

/// Takes .clamp or .wrap, and returns what that does to a bit count.
static auto expectCountMode(Decoder &decoder) {
  bool clamps = decoder.expect("clamp wrap") == "clamp";
  return [=](uint32_t count) {
    return clamps ? std::min(count, 32u) : count % 32;
  };
}

static void decodeFunnelShift(Decoder &decoder) {
  bool left = decoder.expect("l r") == "l";
  auto limit = expectCountMode(decoder);
  decoder.expect("b32");
  auto shift = [=](uint64_t low, uint64_t high, uint64_t count) {
    uint64_t both = high << 32 | uint32_t(low);
    return both >> (left ? 32 - limit(count) : limit(count));
  };
  decodeLanewise(decoder, word, {word, word, word}, perLane(shift),
                 /*bitwise=*/2);
}

static void decodePermute(Decoder &decoder) {
  decoder.expect("b32");
  auto permute = [](uint64_t low, uint64_t high, uint64_t selectors) {
    uint64_t bytes = high << 32 | uint32_t(low);
    uint64_t result = 0;
    for (unsigned place = 0; place < 4; ++place, selectors >>= 4) {
      uint64_t byte = bytes >> 8 * (selectors & 7) & 0xff;
      bool spreadsSign = selectors & 8;
      result |= (spreadsSign ? (byte >> 7) * 0xff : byte) << 8 * place;
    }
    return result;
  };
  decodeLanewise(decoder, word, {word, word, word}, perLane(permute),
                 /*bitwise=*/2);
}

//===----------------------------------------------------------------------===//
// Bit fields
//===----------------------------------------------------------------------===//

static uint64_t extendField(Type type, uint64_t value, unsigned length) {
  return length ? Type{type.kind, std::min(length, 64u)}.extend(value) : 0;
}

static void decodeExtractField(Decoder &decoder) {
  Type type = decoder.expectType("u32 u64 s32 s64");
  auto extract = [=](uint64_t a, uint8_t position, uint8_t length) {
    return extendField(type, shiftRight(type, a, position), length);
  };
  decodeLanewise(decoder, type, {type, word, word}, perLane(extract),
                 /*bitwise=*/1);
}

static void decodeInsertField(Decoder &decoder) {
  Type type = decoder.expectType("b32 b64");
  auto insert = [](uint64_t field, uint64_t base, uint8_t position,
                   uint8_t length) {
    uint64_t mask = shiftLeft(lowBits(length), position);
    return (base & ~mask) | (shiftLeft(field, position) & mask);
  };
  decodeLanewise(decoder, type, {type, type, word, word}, perLane(insert),
                 /*bitwise=*/2);
}

static void decodeExtend(Decoder &decoder) {
  auto limit = expectCountMode(decoder);
  Type type = decoder.expectType("u32 s32");
  auto extend = [=](uint64_t a, uint64_t length) {
    return extendField(type, a, limit(length));
  };
  decodeLanewise(decoder, type, {type, word}, perLane(extend), /*bitwise=*/1);
}

static void decodeMask(Decoder &decoder) {
  auto limit = expectCountMode(decoder);
  auto mask = [=](uint64_t position, uint64_t length) {
    return lowBits(limit(length)) << limit(position);
  };
  decodeElementwise(decoder, decoder.expectType("b32"), 2, perLane(mask));
}

static void decodeReverse(Decoder &decoder) {
  Type type = decoder.expectType("b32 b64");
  auto reverse = [=](uint64_t a) {
    uint64_t reversed = 0;
    for (unsigned bit = 0; bit < type.bits; ++bit)
      reversed = reversed << 1 | (a >> bit & 1);
    return reversed;
  };
  decodeLanewise(decoder, type, {type}, perLane(reverse), /*bitwise=*/1);
}

static void decodeCountBits(Decoder &decoder) {
  bool countsOnes = decoder.getOpcode() == "popc";
  Type type = decoder.expectType("b32 b64");
  auto count = [=](uint64_t a) {
    return countsOnes ? countOnes(type.extend(a))
                      : type.bits - bitWidth(type.extend(a));
  };
  decodeLanewise(decoder, word, {type}, perLane(count));
}

static void decodeFindBit(Decoder &decoder) {
  bool countsFromTop = decoder.take("shiftamt");
  Type type = decoder.expectType("u32 u64 s32 s64");
  auto find = [=](uint64_t a) {
    unsigned width = bitWidth(type.extend(a & type.signBit() ? ~a : a));
    return countsFromTop && width ? type.bits - width : width - 1;
  };
  decodeLanewise(decoder, word, {type}, perLane(find));
}

OpcodeTable spec::sim::getBitOpcodes() {
  return {{"mov", decodeMove},
          {"selp", decodeSelect},
          {"and", decodeLogic<std::bit_and<uint64_t>>},
          {"or", decodeLogic<std::bit_or<uint64_t>>},
          {"xor", decodeLogic<std::bit_xor<uint64_t>>},
          {"not", decodeNot},
          {"lop3", decodeLookUpTable},
          {"shl", decodeShiftLeft},
          {"shr", decodeShiftRight},
          {"shf", decodeFunnelShift},
          {"prmt", decodePermute},
          {"bfe", decodeExtractField},
          {"bfi", decodeInsertField},
          {"szext", decodeExtend},
          {"bmsk", decodeMask},
          {"brev", decodeReverse},
          {"popc", decodeCountBits},
          {"clz", decodeCountBits},
          {"bfind", decodeFindBit}};
}
