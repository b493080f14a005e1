//===- Quantization.cpp - The type of each of a model's matrices ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Quantization.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace mlir::spec::model;

static constexpr StringRef kUnknown =
    "is of a kind that the planner lacks; name the nearest type with --weights";

static Format getNamedFormat(StringRef name) {
  return cantFail(Format::get(name));
}

/// `group` numbers share `sharedBits` of scale and zero point. Without a group
/// a whole row does, and those bits are too few to count.
static Format getGrouped(StringRef name, int64_t bits,
                         std::optional<int64_t> group, double sharedBits) {
  return {name, (bits + (group > 0 ? sharedBits / *group : 0)) / 8};
}

static std::optional<Format> getIntegers(std::optional<int64_t> bits,
                                         std::optional<int64_t> group,
                                         bool hasZeroPoints) {
  static constexpr StringRef kNames[] = {"int1", "int2", "int3", "int4",
                                         "int5", "int6", "int7", "int8"};
  if (!bits || *bits > static_cast<int64_t>(std::size(kNames)))
    return std::nullopt;
  return getGrouped(kNames[*bits - 1], *bits, group,
                    16 + (hasZeroPoints ? *bits : 0));
}

/// Reads names such as "fbgemm_fp8", "W4A8_MXFP4_FP8" and "W4A16_AWQ", in which
/// the narrowest type is that of the weights.
static std::optional<Format> parseAlgorithm(StringRef spelling,
                                            std::optional<int64_t> group) {
  std::string lower = spelling.lower();
  StringRef name = lower;
  if (name.contains("nvfp4") || name == "modelopt_fp4")
    return getGrouped("fp4", 4, group.value_or(16), 8);
  if (name.contains("fp4"))
    return getNamedFormat("fp4");
  if (name.starts_with("w4a") || name.starts_with("int4"))
    return getIntegers(4, group.value_or(128), /*hasZeroPoints=*/false);
  if (name.contains("mxfp8"))
    return getGrouped("fp8", 8, 32, 8);
  if (name.contains("fp8"))
    return getNamedFormat("fp8");
  if (name.starts_with("w8a") || name.starts_with("int8"))
    return getIntegers(8, group, /*hasZeroPoints=*/false);
  return std::nullopt;
}

static std::optional<int64_t> readGroupSize(const Fields &fields) {
  return fields.findInteger({"group_size"}, -1);
}

static std::optional<Format> readAlgorithm(const Fields &fields,
                                           StringRef field) {
  return parseAlgorithm(fields.findString(field).value_or(""),
                        readGroupSize(fields));
}

/// Reads compressed-tensors' description of numbers.
static std::optional<Format> readScheme(const Fields &scheme) {
  int64_t bits = scheme.findInteger({"num_bits"}).value_or(8);
  if (!scheme.is({"type"}, "float"))
    return getIntegers(bits, readGroupSize(scheme),
                       scheme.findFlag({"symmetric"}) == false);
  if (bits != 4 && bits != 8)
    return std::nullopt;
  return getGrouped(bits == 4 ? "fp4" : "fp8", bits, readGroupSize(scheme), 8);
}

/// Reads the methods that have one format for all that they quantise.
static std::optional<Format> readMethod(const Fields &settings) {
  if (std::optional<Format> format = readAlgorithm(settings, "quant_algo"))
    return format;
  if (std::optional<Format> format = readAlgorithm(settings, "quant_method"))
    return format;
  if (settings.findFlag({"load_in_4bit"}) == true)
    return getNamedFormat("int4");
  if (settings.findFlag({"load_in_8bit"}) == true)
    return getIntegers(8, std::nullopt, /*hasZeroPoints=*/false);
  return getIntegers(settings.findInteger({"bits"}),
                     readGroupSize(settings).value_or(128),
                     /*hasZeroPoints=*/true);
}

static std::optional<Format> readCache(const Fields &settings) {
  if (settings.is({"kv_cache_scheme"}, "FP8"))
    return getNamedFormat("fp8");
  if (std::optional<Fields> scheme = settings.findObject({"kv_cache_scheme"}))
    return readScheme(*scheme);
  return parseAlgorithm(
      settings.findString({"kv_cache_quant_algo"}).value_or(""), std::nullopt);
}

void Quantization::addRule(const Fields &fields, Fields::Names list,
                           Format format) {
  Rule &rule = rules.emplace_back(Rule{{}, format});
  for (StringRef pattern : fields.getStrings(list))
    if (!rule.modules.add(pattern))
      fields.fail(list, "holds '" + pattern + "', which " + kUnknown);
}

void Quantization::readExclusions(const Fields &settings) {
  // On top of an FP8 checkpoint, ModelOpt's list is of what stays FP8.
  if (!settings.is({"quant_method"}, "fp8"))
    addRule(settings, {"ignore", "exclude_modules"}, unquantized);
  addRule(settings,
          {"modules_to_not_convert", "ignored_layers", "llm_int8_skip_modules"},
          unquantized);
}

void Quantization::readLayers(const Fields &layers) {
  // There can be an entry for each expert, so those of a format share a rule.
  size_t first = rules.size();
  for (StringRef name : layers.getNames()) {
    std::optional<Fields> layer = layers.findObject(name);
    std::optional<Format> format =
        layer ? readAlgorithm(*layer, "quant_algo") : std::nullopt;
    if (!format)
      return layers.fail(name, kUnknown);
    auto rule = std::find_if(
        rules.begin() + first, rules.end(),
        [&](const Rule &earlier) { return earlier.format == *format; });
    Rule &own =
        rule != rules.end() ? *rule : rules.emplace_back(Rule{{}, *format});
    if (!own.modules.add(name))
      return layers.fail(name, kUnknown);
  }
}

void Quantization::readGroups(const Fields &groups) {
  for (StringRef name : groups.getNames()) {
    std::optional<Fields> group = groups.findObject(name);
    // A group may quantise activations alone.
    std::optional<Fields> scheme =
        group ? group->findObject({"weights"}) : std::nullopt;
    if (!scheme)
      continue;
    std::optional<Format> format = readScheme(*scheme);
    if (!format)
      return group->fail({"weights"}, kUnknown);
    addRule(*group, {"targets"}, *format);
    std::vector<StringRef> targets = group->getStrings({"targets"});
    if (targets.empty() || is_contained(targets, "Linear"))
      linear = head = format;
    if (is_contained(targets, "Embedding"))
      embedding = format;
  }
}

void Quantization::readSettings(const Fields &settings) {
  std::optional<Fields> layers = settings.findObject({"quantized_layers"});
  std::optional<Fields> groups = settings.findObject({"config_groups"});
  bool listsLayers = layers && !layers->getNames().empty();
  if (listsLayers)
    readLayers(*layers);
  readExclusions(settings);
  // GPTQModel's patterns give modules other bits, or leave them unquantised.
  if (settings.has({"bits"}))
    if (std::optional<Fields> overrides = settings.findObject({"dynamic"}))
      if (!overrides->getNames().empty())
        settings.fail({"dynamic"}, kUnknown);

  linear = readMethod(settings);
  if (settings.findFlag({"lm_head"}) == true)
    head = linear;
  // ModelOpt repeats itself in groups, with less detail.
  if (groups && !listsLayers && !linear)
    readGroups(*groups);
  cache = readCache(settings);
  if (!linear && !listsLayers && !groups && !cache)
    settings.fail({"quant_algo", "quant_method"}, kUnknown);
}

static Format readFloats(const Fields &config, const Fields &text) {
  const StringRef names[] = {"dtype", "torch_dtype"};
  StringRef type =
      (text.has(names) ? text : config).findString(names).value_or("");
  return getNamedFormat(type == "float32" || type == "float16" ? type : "bf16");
}

Expected<Quantization>
Quantization::read(const Fields &config, const Fields &text, StringRef folder) {
  Quantization result(readFloats(config, text));
  const StringRef names[] = {"quantization_config", "compression_config"};
  std::optional<Fields> settings =
      (config.has(names) ? config : text).findObject(names);

  SmallString<128> beside(folder);
  sys::path::append(beside, "hf_quant_config.json");
  if (!settings && sys::fs::exists(beside))
    if (Error error = Fields::read(beside).moveInto(settings))
      return std::move(error);
  if (settings)
    settings = settings->findObject({"quantization"}).value_or(*settings);
  // MLX quantises the tables too, and may repeat its settings with no method.
  if (config.has({"quantization"}) &&
      !(settings && settings->has({"quant_method", "quant_algo"}))) {
    config.fail({"quantization"}, kUnknown);
    return config.takeError();
  }
  if (settings)
    result.readSettings(*settings);

  StringRef field = "expert_dtype";
  for (const Fields &holder : {config, text, settings.value_or(config)}) {
    std::optional<StringRef> type = holder.findString(field);
    if (!type)
      continue;
    result.experts = parseAlgorithm(*type, std::nullopt);
    if (!result.experts)
      result.experts = expectedToOptional(Format::get(*type));
    if (!result.experts)
      holder.fail(field, kUnknown);
  }
  if (Error error = settings.value_or(config).takeError())
    return std::move(error);
  return result;
}

Format Quantization::getFormat(Role role, int64_t layer) const {
  if (!rules.empty()) {
    std::vector<std::string> names = listModuleNames(role, layer);
    for (const Rule &rule : rules)
      if (rule.modules.containsAny(names))
        return rule.format;
  }
  switch (role) {
  case Role::Head:
    return head.value_or(unquantized);
  case Role::Embedding:
    return embedding.value_or(unquantized);
  case Role::Router:
    return unquantized;
  case Role::ExpertIn:
  case Role::ExpertOut:
    return experts.value_or(linear.value_or(unquantized));
  default:
    return linear.value_or(unquantized);
  }
}
