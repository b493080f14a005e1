//===- Config.cpp - Reads a Hugging Face config.json ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Blocks.h"
#include "Settings.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace mlir::spec::model;

namespace {
enum class Kind { Full, Sliding, Chunked, Recurrent, Mlp, Experts, Unknown };

class LayerReader {
public:
  LayerReader(const Fields &config, const Family &family)
      : config(config), family(family) {}

  std::vector<Kind> readKinds() const;
  Layer read(Kind kind, int64_t index, const BlockReader &blocks) const;

private:
  std::vector<Kind> readListedKinds() const;
  Kind inferKind(int64_t index) const;
  bool isSparse(int64_t index) const;
  /// Of a family whose code is not known, any field may count.
  bool heeds(StringRef field) const {
    return !family.has(Imported) || family.reads(field);
  }
  bool endsPeriod(Fields::Names period, int64_t index) const {
    return (index + 1) % config.findInteger(period).value_or(1) == 0;
  }

  const Fields &config;
  const Family &family;
};
} // namespace

static constexpr int64_t kMaxLayers = 4096;
static constexpr StringRef kLayers[] = {"num_hidden_layers", "n_layer",
                                        "num_layers", "n_layers"};
static constexpr StringRef kKinds[] = {"layer_types", "layers_block_type",
                                       "hybrid_override_pattern"};

std::vector<Kind> LayerReader::readListedKinds() const {
  if (!heeds("layer_types"))
    return {};
  std::vector<StringRef> names =
      config.getStrings({"layer_types", "layers_block_type"});
  if (names.empty()) {
    StringRef letters =
        config.findString({"hybrid_override_pattern"}).value_or("");
    for (size_t i = 0; i < letters.size(); ++i)
      names.push_back(letters.substr(i, 1));
  }
  std::vector<Kind> kinds;
  for (StringRef name : names) {
    kinds.push_back(
        StringSwitch<Kind>(name)
            .Cases({"full_attention", "attention", "*"}, Kind::Full)
            .Case("sliding_attention", Kind::Sliding)
            .Case("chunked_attention", Kind::Chunked)
            .Cases({"linear_attention", "mamba", "M"}, Kind::Recurrent)
            .Cases({"mlp", "-"}, Kind::Mlp)
            .Cases({"moe", "E"}, Kind::Experts)
            .Default(Kind::Unknown));
    if (kinds.back() == Kind::Unknown)
      config.fail(kKinds,
                  "holds '" + name + "', a kind of layer that is not known");
  }
  return kinds;
}

Kind LayerReader::inferKind(int64_t index) const {
  auto fullOr = [](bool isFull, Kind other) {
    return isFull ? Kind::Full : other;
  };
  if (auto period = config.findInteger({"attn_layer_period"}))
    return fullOr(index % *period ==
                      config.getInteger({"attn_layer_offset"}, 0),
                  Kind::Recurrent);
  if (family.has(Recurrent))
    return fullOr(
        is_contained(config.getNumbers({"attn_layer_indices"}), index),
        Kind::Recurrent);
  if (config.has({"full_attention_interval"}))
    return fullOr(endsPeriod({"full_attention_interval"}, index),
                  Kind::Recurrent);
  if (config.has({"attention_chunk_size"}))
    return fullOr(endsPeriod({"no_rope_layer_interval"}, index), Kind::Chunked);
  if (!heeds("sliding_window") ||
      (heeds("use_sliding_window") &&
       config.findFlag({"use_sliding_window"}) == false) ||
      config.findInteger({"sliding_window"}, -1).value_or(0) <= 0)
    return Kind::Full;
  if (!heeds("layer_types"))
    return Kind::Sliding;
  if (family.reads("no_rope_layers"))
    return fullOr(hasRotary(config, index), Kind::Sliding);
  if (config.has({"sliding_window_pattern"}))
    return fullOr(endsPeriod({"sliding_window_pattern"}, index), Kind::Sliding);
  return fullOr(index <
                    config.findInteger({"max_window_layers"}, 0).value_or(0),
                Kind::Sliding);
}

std::vector<Kind> LayerReader::readKinds() const {
  std::vector<Kind> kinds = readListedKinds();
  int64_t listed = kinds.size();
  int64_t count =
      listed && !config.has(kLayers) ? listed : config.getInteger(kLayers);
  if (count > kMaxLayers) {
    config.fail(kLayers, "must be at most " + Twine(kMaxLayers));
    return {};
  }
  if (listed && listed != count)
    config.fail(kKinds, "has " + Twine(listed) + " entries for " +
                            Twine(count) + " layers");
  for (int64_t index = 0; !listed && index < count; ++index)
    kinds.push_back(inferKind(index));
  if (family.has(Gemma4Layers) && !kinds.empty())
    kinds.back() = Kind::Full;
  return kinds;
}

bool LayerReader::isSparse(int64_t index) const {
  if (!BlockReader::hasExperts(config, family) ||
      (family.has(Gemma4Layers) &&
       config.findFlag({"enable_moe_block"}) != true))
    return false;
  std::vector<StringRef> listed = config.getStrings({"mlp_layer_types"});
  if (index < static_cast<int64_t>(listed.size()))
    return listed[index] != "dense";
  if (auto period = config.findInteger({"expert_layer_period"}))
    return index % *period == config.getInteger({"expert_layer_offset"}, 0);
  return index >=
             config.findInteger({"first_k_dense_replace"}, 0).value_or(0) &&
         !is_contained(config.getNumbers({"mlp_only_layers"}), index) &&
         endsPeriod({"decoder_sparse_step", "interleave_moe_layer_step"},
                    index);
}

Layer LayerReader::read(Kind kind, int64_t index,
                        const BlockReader &blocks) const {
  Layer layer;
  bool attends =
      kind == Kind::Full || kind == Kind::Sliding || kind == Kind::Chunked;
  if (attends)
    blocks.addAttention(layer, kind == Kind::Sliding);
  if (kind == Kind::Sliding)
    layer.attention->window = config.getInteger({"sliding_window"});
  if (kind == Kind::Chunked)
    layer.attention->window = config.getInteger({"attention_chunk_size"});

  if (kind == Kind::Recurrent || family.has(ParallelMixers))
    blocks.addRecurrence(layer);

  bool hasMlp = !family.has(SingleBlocks);
  bool hasExperts = kind == Kind::Experts || (hasMlp && isSparse(index));
  if (hasExperts)
    blocks.addExperts(layer);
  if (hasExperts ? family.has(Gemma4Layers) : kind == Kind::Mlp || hasMlp)
    blocks.addMlp(layer);
  return layer;
}

/// A layer that shares a cache reads that of the last layer of its kind that
/// has its own.
static void findCacheOwners(std::vector<Layer> &layers, const Fields &config) {
  std::optional<int64_t> latest[2];
  for (auto [index, layer] : enumerate(layers)) {
    if (!layer.attention)
      continue;
    std::optional<int64_t> &owner = latest[layer.attention->window.has_value()];
    if (!layer.attention->cacheOwner)
      owner = index;
    else if (owner)
      layer.attention->cacheOwner = owner;
    else
      config.fail({"num_kv_shared_layers"},
                  "leaves a kind of layer with no cache to share");
  }
}

static void readLayerInputs(Model &model, const Fields &text, Format tables) {
  model.layerInputSize =
      text.findInteger({"hidden_size_per_layer_input"}, 0).value_or(0);
  if (model.layerInputSize == 0)
    return;
  model.layerInputVocabulary = text.getInteger({"vocab_size_per_layer_input"});
  double size = model.layerInputSize;
  model.embeddings.add(tables,
                       size * model.layers.size() * model.layerInputVocabulary);
  // One matrix gives the input, one gates it, and one takes it to the stream.
  for (Layer &layer : model.layers)
    layer.weights.add(layer.weights.getMainFormat(),
                      3 * size * model.hiddenSize);
}

static void readEmbeddings(Model &model, const Fields &config,
                           const Fields &text, const Family &family,
                           const Quantization &quantization) {
  model.vocabulary = text.getInteger({"vocab_size"});
  // OPT may embed in fewer dimensions, and project to and from them.
  double width =
      text.findInteger({"word_embed_proj_dim"}).value_or(model.hiddenSize);
  double head =
      width * text.findInteger({"draft_vocab_size"}).value_or(model.vocabulary);
  if (width != model.hiddenSize)
    head += 2 * width * model.hiddenSize;

  // Releases of transformers differ in which of the two configs holds this.
  StringRef field = "tie_word_embeddings";
  model.isTied =
      config.findFlag(field) == true || (text.has(field) ? text : config)
                                            .findFlag(field)
                                            .value_or(family.has(Tied));
  Format tables = quantization.getFormat(Role::Embedding);
  model.head.add(model.isTied ? tables : quantization.getFormat(Role::Head),
                 head);
  if (!model.isTied)
    model.embeddings.add(tables, width * model.vocabulary);
  if (family.has(LearnedPositions))
    model.learnedPositions =
        text.getInteger({"max_position_embeddings", "n_positions"});
  model.embeddings.add(tables, model.hiddenSize * model.learnedPositions);
  if (family.has(Gemma4Layers))
    readLayerInputs(model, text, tables);
}

Expected<Model> Model::read(StringRef path, std::optional<Format> format) {
  std::string file =
      sys::fs::is_directory(path) ? (path + "/config.json").str() : path.str();
  Expected<Fields> config = Fields::read(file);
  if (!config)
    return config.takeError();
  if (config->findFlag({"is_encoder_decoder"}) == true)
    config->fail({"is_encoder_decoder"},
                 "is true, but only decoder-only models can be read");
  std::optional<Fields> nested =
      config->findObject({"text_config", "llm_config", "language_config"});
  Fields text = nested.value_or(*config);

  Model model;
  model.type = text.findString({"model_type"}).value_or("");
  const Family &family = model.family = Family::find(model.type);
  text.addDefaults(family.defaults);
  if (nested)
    text.addDefaults(family.nestedDefaults);

  Expected<Quantization> quantization =
      format ? Quantization(*format)
             : Quantization::read(*config, text, sys::path::parent_path(file));
  if (!quantization)
    return quantization.takeError();
  model.cacheFormat = quantization->cache;
  model.hiddenSize =
      text.getInteger({"hidden_size", "n_embd", "n_embed", "d_model"});
  LayerReader reader(text, family);
  for (Kind kind : reader.readKinds()) {
    int64_t index = model.layers.size();
    model.layers.push_back(reader.read(
        kind, index, {text, family, *quantization, model.hiddenSize, index}));
  }
  findCacheOwners(model.layers, text);
  readEmbeddings(model, *config, text, family, *quantization);
  if (nested)
    model.wrapperType = config->findString({"model_type"}).value_or("").str();
  if (family.has(Imported))
    readSettings(model, text);
  if (family.has(Imported) && nested)
    readWrapperSettings(model, *config, text);
  if (Error error = config->takeError())
    return std::move(error);
  return model;
}
