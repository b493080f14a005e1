//===- Type.cpp - PTX's fundamental types ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Type.h"

#include <utility>

using namespace spec::sim;

std::optional<Type> Type::parse(std::string_view name) {
  static constexpr std::pair<std::string_view, Type> types[] = {
      {"b8", {Untyped, 8}},
      {"b16", {Untyped, 16}},
      {"b32", {Untyped, 32}},
      {"b64", {Untyped, 64}},
      {"u8", {Unsigned, 8}},
      {"u16", {Unsigned, 16}},
      {"u32", {Unsigned, 32}},
      {"u64", {Unsigned, 64}},
      {"s8", {Signed, 8}},
      {"s16", {Signed, 16}},
      {"s32", {Signed, 32}},
      {"s64", {Signed, 64}},
      {"f16", {Float, 16}},
      {"f32", {Float, 32}},
      {"f64", {Float, 64}},
      {"bf16", {BFloat, 16}},
      {"pred", {Predicate, 1}},
      {"u16x2", {Unsigned, 16, true}},
      {"s16x2", {Signed, 16, true}},
      {"f16x2", {Float, 16, true}},
      {"bf16x2", {BFloat, 16, true}},
      {"f32x2", {Float, 32, true}}};
  for (const auto &[spelling, type] : types)
    if (spelling == name)
      return type;
  return std::nullopt;
}
