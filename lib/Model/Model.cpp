//===- Model.cpp - What a model reads and computes ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Model/Model.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <algorithm>
#include <cmath>

using namespace mlir::spec::model;

/// Integers have a 16-bit scale for each 32, as `spec.pack` gives them, and fp4
/// has MXFP4's 8-bit one.
static constexpr Format kFormats[] = {
    {"f32", 4},        {"f16", 2},        {"bf16", 2},      {"fp8", 1},
    {"int8", 8.5 / 8}, {"int4", 4.5 / 8}, {"fp4", 4.25 / 8}};

llvm::Expected<Format> Format::get(llvm::StringRef name) {
  name = llvm::StringSwitch<llvm::StringRef>(name)
             .CasesLower({"fp32", "float32"}, "f32")
             .CasesLower({"fp16", "float16"}, "f16")
             .CaseLower("bfloat16", "bf16")
             .Default(name);
  std::string names;
  for (const Format &format : kFormats) {
    if (name.equals_insensitive(format.name))
      return format;
    names += (names.empty() ? "" : ", ") + format.name.str();
  }
  return llvm::createStringError("'" + name + "' is none of " + names);
}

double Experts::getTouched(double rows) const {
  double missed = 1 - static_cast<double>(active) / count;
  return count * (1 - std::pow(missed, rows));
}

void Weights::add(Format format, double count) {
  auto *part = llvm::find_if(
      parts, [&](const Part &part) { return part.format == format; });
  if (part != parts.end())
    part->count += count;
  else if (count > 0)
    parts.push_back({format, count});
}

void Weights::add(const Weights &other, double times) {
  for (auto [format, count] : other.parts)
    add(format, count * times);
}

double Weights::getCount() const {
  double sum = 0;
  for (const Part &part : parts)
    sum += part.count;
  return sum;
}

double Weights::getBytes() const {
  double sum = 0;
  for (auto [format, count] : parts)
    sum += count * format.bytes;
  return sum;
}

Format Weights::getMainFormat() const {
  auto isLess = [](const Part &a, const Part &b) { return a.count < b.count; };
  return llvm::max_element(parts, isLess)->format;
}

void Model::convertTo(Format format) {
  auto convert = [&](Weights &weights) {
    weights.add(format, std::exchange(weights, {}).getCount());
  };
  convert(head);
  convert(embeddings);
  for (Layer &layer : layers) {
    convert(layer.weights);
    if (layer.experts)
      convert(layer.experts->each);
  }
}

Weights Model::getWeights() const {
  Weights all = head;
  all.add(embeddings);
  for (const Layer &layer : layers) {
    all.add(layer.weights);
    if (layer.experts)
      all.add(layer.experts->each, layer.experts->count);
  }
  return all;
}

double Model::getActiveWeights() const {
  double sum = head.getCount();
  for (const Layer &layer : layers) {
    sum += layer.weights.getCount();
    if (layer.experts)
      sum += layer.experts->active * layer.experts->each.getCount();
  }
  return sum;
}

Model Model::getDraftHead(int64_t draftVocabulary) const {
  auto attends =
      std::find_if(layers.rbegin(), layers.rend(),
                   [](const Layer &layer) { return layer.attention; });
  Layer layer = attends == layers.rend() ? layers.back() : *attends;
  // The projection joins a hidden state and the next token's embedding.
  layer.weights.add(layer.weights.getMainFormat(),
                    2.0 * hiddenSize * hiddenSize);
  ++layer.calls;

  Model drafter = *this;
  drafter.layers = {layer};
  drafter.head = drafter.embeddings = {};
  drafter.head.add(head, static_cast<double>(draftVocabulary) / vocabulary);
  return drafter;
}
