//===- Recipe.cpp - What an engine knows of its models --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Recipe.h"

#include "Support/Error.h"

#include <nlohmann/json.hpp>

#include <cmath>

using namespace spec::engine;
using nlohmann::json;

double PassCost::getWeightBytes(double rows) const {
  return denseBytes + expertBytes * (1 - std::pow(1 - chosenShare, rows));
}

static size_t findName(const std::string &name,
                       std::initializer_list<const char *> names) {
  const auto *found = std::find(names.begin(), names.end(), name);
  if (found == names.end())
    fail(SPEC_ERROR_LIBRARY, "'", name, "' is unknown");
  return found - names.begin();
}

DLDataType spec::engine::readType(const std::string &name) {
  constexpr DLDataType kTypes[] = {
      kI32, kF32, {kDLFloat, 16, 1}, {kDLBfloat, 16, 1}};
  return kTypes[findName(name, {"I32", "F32", "F16", "BF16"})];
}

Sizes spec::engine::readSizes(const json &list, size_t mostRank) {
  auto sizes = list.get<Sizes>();
  double elements = 1;
  for (int64_t size : sizes)
    elements *= size > 0 ? size : INFINITY;
  if (sizes.size() > mostRank || elements > 0x1p38)
    fail(SPEC_ERROR_LIBRARY, "no tensor can have the shape ", list);
  return sizes;
}

static int32_t readCount(const json &fields, const char *name) {
  auto count = fields.at(name).get<double>();
  if (count < 1 || count > INT32_MAX)
    fail(SPEC_ERROR_LIBRARY, "'", name, "' cannot be ", count);
  return count;
}

static std::vector<ArrayRecipe> readArrays(const json &list) {
  std::vector<ArrayRecipe> arrays;
  for (const json &array : list)
    arrays.push_back({array.at("name"), readType(array.at("type")),
                      readSizes(array.at("shape"), /*mostRank=*/3)});
  return arrays;
}

static ModelRecipe readModel(const json &fields) {
  const json &cost = fields.at("cost");
  return {readCount(fields, "vocabulary"),
          readCount(fields, "positions"),
          readCount(fields, "hidden_size"),
          readType(fields.at("type")),
          {cost.at("dense_bytes"), cost.at("expert_bytes"),
           cost.at("chosen_share"), cost.at("flops_per_row"),
           cost.at("kv_bytes_per_token"), cost.at("attention_flops_per_token")},
          readArrays(fields.at("pages")),
          readArrays(fields.at("states")),
          readArrays(fields.at("records"))};
}

Recipe Recipe::read(const json &fields) {
  Recipe recipe{
      readModel(fields.at("target")), std::nullopt,
      DrafterKind(findName(fields.at("drafter"),
                           {"none", "ngram", "model", "copy", "head", "host"})),
      Drawing(
          findName(fields.at("drawing"), {"coupled", "likeliest", "sampled"}))};
  if (recipe.drafter >= DrafterKind::Model &&
      recipe.drafter <= DrafterKind::Head)
    recipe.draft = readModel(fields.at("draft"));
  return recipe;
}

Recipe Recipe::parse(const std::string &text) {
  return read(json::parse(text));
}
