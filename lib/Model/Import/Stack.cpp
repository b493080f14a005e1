//===- Stack.cpp - Finds what a model's layers have in common -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Stack.h"

#include "LayerFunction.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::model;

/// Recurrent layers are all alike, and so are mixtures.
static bool areOfOneKind(const Layer &a, const Layer &b) {
  auto describe = [](const Layer &layer) {
    Attention own = layer.attention.value_or(Attention());
    return std::tuple(own.heads, own.kvHeads, own.keySize, own.window,
                      own.cacheOwner, own.valuesAreKeys, own.rotaryPairs,
                      own.scale, layer.mlpSize, layer.experts.has_value());
  };
  return describe(a) == describe(b);
}

Stack::Stack(ModuleOp module, const Model &model, const ImportOptions &options,
             Layout layout) {
  SmallVector<const Layer *> firsts;
  for (auto [index, layer] : llvm::enumerate(model.layers)) {
    const Layer **first = llvm::find_if(firsts, [&, &layer = layer](auto *own) {
      return areOfOneKind(*own, layer);
    });
    kindOf.push_back(first - firsts.begin());
    if (first == firsts.end()) {
      firsts.push_back(&layer);
      LayerFunction builder(module, model, options, layer, layout);
      func::FuncOp function = builder.build();
      kinds.push_back({function, builder.getArguments()});
    }

    std::optional<int64_t> owner =
        layer.attention ? layer.attention->cacheOwner : std::nullopt;
    places.emplace_back();
    for (const Argument &argument : getKind(index).arguments)
      if (argument.isPerLayer)
        places.back()[argument.name] =
            owner && argument.role == Role::State
                ? getPlace(*owner, argument.name)
                : addToList(argument, model.family.rename("layers") + "." +
                                          Twine(index) + ".");
  }
}

Stack::Place Stack::addToList(const Argument &argument,
                              const Twine &layerPath) {
  size_t list = 0;
  while (list < lists.size() &&
         (stems[list] != argument.name || lists[list].type != argument.type))
    ++list;
  if (list == lists.size()) {
    stems.push_back(argument.name);
    lists.emplace_back(argument).sources.clear();
    if (int64_t count = llvm::count(stems, argument.name); count > 1)
      lists.back().name += "_v" + std::to_string(count);
  }
  std::vector<std::string> &paths = lists[list].sources.emplace_back();
  for (const std::string &path : argument.sources.front())
    paths.push_back((layerPath + path).str());
  return {list, static_cast<int64_t>(lists[list].sources.size()) - 1};
}

Stack::Run Stack::findRun(int64_t first, int64_t end) const {
  // Real models have a period of at most 6.
  constexpr int64_t kMaxPeriod = 16;
  Run best{first, /*period=*/1, /*repeats=*/1};
  for (int64_t period = 1; period <= kMaxPeriod; ++period) {
    int64_t next = first + period;
    while (next < end && kindOf[next] == kindOf[next - period])
      ++next;
    int64_t repeats = (next - first) / period;
    if (repeats > 1 && repeats * period > best.repeats * best.period)
      best = {first, period, repeats};
  }
  return best;
}
