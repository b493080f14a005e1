//===- Modules.cpp - How configs name a model's matrices ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Modules.h"

#include "llvm/ADT/StringExtras.h"

#include <fnmatch.h>

using namespace llvm;
using namespace mlir::spec;
using namespace mlir::spec::model;

namespace {
/// Each holds spellings, with a space between them.
struct Spellings {
  StringRef blocks, matrices;
};
} // namespace

static Spellings getSpellings(Role role) {
  constexpr StringRef attention = "self_attn attn attention mixer";
  constexpr StringRef recurrence = "linear_attn mamba mixer";
  constexpr StringRef mlp = "mlp feed_forward ffn mixer";
  constexpr StringRef experts =
      "mlp.experts.0 block_sparse_moe.experts.0 feed_forward.experts.0 "
      "ffn.experts.0 mixer.experts.0 experts.0";
  constexpr StringRef shared =
      "mlp.shared_experts mlp.shared_expert feed_forward.shared_expert "
      "ffn.shared_experts mixer.shared_experts shared_experts";
  constexpr StringRef up = "up_proj gate_up_proj w3", down = "down_proj w2";
  switch (role) {
  case Role::AttentionIn:
    return {attention, "q_proj q_b_proj qkv_proj wq wq_b"};
  case Role::AttentionOut:
    return {attention, "o_proj wo wo_b"};
  case Role::RecurrenceIn:
    return {recurrence, "in_proj in_proj_qkv in_proj_qkvz"};
  case Role::RecurrenceOut:
    return {recurrence, "out_proj"};
  case Role::MlpIn:
    return {mlp, up};
  case Role::MlpOut:
    return {mlp, down};
  case Role::ExpertIn:
    return {experts, up};
  case Role::ExpertOut:
    return {experts, down};
  case Role::SharedExpertIn:
    return {shared, up};
  case Role::SharedExpertOut:
    return {shared, down};
  case Role::Router:
    return {mlp, "gate router"};
  case Role::Head:
    return {"", "lm_head language_model.lm_head head output"};
  case Role::Embedding:
    return {"", "model.embed_tokens model.language_model.embed_tokens"};
  }
  llvm_unreachable("unknown role");
}

std::vector<std::string> model::listModuleNames(Role role, int64_t layer) {
  auto [blocks, matrices] = getSpellings(role);
  std::vector<std::string> names;
  for (StringRef matrix : split(matrices, ' ')) {
    if (blocks.empty()) {
      names.push_back(matrix.str());
      continue;
    }
    for (StringRef model : {"", "model.", "model.language_model.",
                            "language_model.model.", "backbone."})
      for (StringRef block : split(blocks, ' '))
        names.push_back(
            (model + "layers." + Twine(layer) + "." + block + "." + matrix)
                .str());
  }
  return names;
}

/// Rewrites what Python's expressions often have, and POSIX's lack.
static std::optional<std::string> toPosix(StringRef python) {
  // LLVM's compiler recurses, and multiplies out nested repeats.
  constexpr size_t kMaxSize = 1024;
  if (python.size() > kMaxSize || python.count('{') > 1)
    return std::nullopt;
  std::string posix;
  while (!python.empty()) {
    if (python.consume_front("\\d")) {
      posix += "[0-9]";
    } else if (python.consume_front("\\w")) {
      posix += "[[:alnum:]_]";
    } else if (python.consume_front("(?:")) {
      posix += '(';
    } else {
      StringRef piece = python.take_front(python.front() == '\\' ? 2 : 1);
      if (piece.size() == 2 && isAlnum(piece.back()))
        return std::nullopt;
      posix += piece;
      python = python.drop_front(piece.size());
    }
  }
  return "^(" + posix + ")";
}

bool ModuleSet::add(StringRef pattern) {
  if (pattern.consume_front("re:")) {
    std::optional<std::string> posix = toPosix(pattern);
    return posix && expressions.emplace_back(*posix).isValid();
  }
  if (pattern.contains('*'))
    wildcards.insert(wildcards.end(), {pattern.str(), (pattern + ".*").str()});
  else
    paths.insert(pattern);
  return true;
}

bool ModuleSet::contains(StringRef name) const {
  for (StringRef tail = name; !tail.empty(); tail = tail.split('.').second) {
    if (paths.contains(tail))
      return true;
    for (size_t end = 0; (end = tail.find('.', end + 1)) != StringRef::npos;)
      if (paths.contains(tail.take_front(end)))
        return true;
  }
  std::string terminated = name.str();
  return any_of(wildcards,
                [&](const std::string &wildcard) {
                  return fnmatch(wildcard.c_str(), terminated.c_str(), 0) == 0;
                }) ||
         any_of(expressions, [&](const Regex &expression) {
           return expression.match(name);
         });
}

bool ModuleSet::containsAny(ArrayRef<std::string> names) const {
  return any_of(names, [&](StringRef name) { return contains(name); });
}
