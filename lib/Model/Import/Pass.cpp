//===- Pass.cpp - The entry point of a model's pass -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Function.h"
#include "Stack.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "spec/Support/Limits.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::model;
using llvm::createStringError;

static bool hasLayers(Part part) {
  return part == Part::Pass || part == Part::Layers;
}

static std::string nameEntry(Part part, Layout layout) {
  if (!hasLayers(part))
    return part == Part::Head         ? "head"
           : part == Part::CommitKeys ? "commit_keys"
                                      : "commit_states";
  return std::string(part == Part::Pass ? "pass" : "layers") +
         (layout == Layout::Chains   ? "_on_chains"
          : layout == Layout::Levels ? "_on_levels"
                                     : "");
}

namespace {
class PassFunction : public Function {
public:
  PassFunction(ModuleOp module, const Model &model,
               const ImportOptions &options, Layout layout)
      : Function(module, nameEntry(options.part, layout), model, options,
                 /*isLayer=*/false),
        module(module), layout(layout) {}

  ImportedPass::Entry build() {
    if (options.part == Part::Head)
      return finishEntry({{"logits", applyHead(takeHidden())}});

    Stack stack(module, model, options, layout);
    if (!hasLayers(options.part))
      return finishEntry({{"status", commit(stack)}});

    Value tokens =
        clampIds(dropPlaceholders(takeIds("tokens")), model.vocabulary);
    takeSharedArguments(stack);
    Value x = embed(tokens);
    if (model.layerInputSize)
      layerInputs = embedForLayers(tokens, x);

    SmallVector<Result> results;
    int64_t done = 0;
    for (int64_t tap : options.taps) {
      x = applyLayers(stack, x, std::exchange(done, tap + 1), tap + 1);
      results.push_back({"tap_" + std::to_string(tap), x});
    }
    x = normalize(applyLayers(stack, x, done, model.layers.size()), "norm");
    results.insert(results.begin(), {"hidden_states", x});
    if (options.part == Part::Pass) {
      Value chosen = GatherOp::create(b, x.getType(), takeIds("head_rows"), x);
      results.insert(results.begin(), {"logits", applyHead(chosen)});
    }
    return finishEntry(results);
  }

private:
  struct Result {
    std::string name;
    Value value;
  };

  Value takeHidden() { return takeStep("hidden", getRows(model.hiddenSize)); }

  ImportedPass::Entry finishEntry(ArrayRef<Result> results) {
    finish(llvm::map_to_vector(results, [](auto &own) { return own.value; }));
    StringRef key = SpecDialect::NameAttrHelper::getNameStr();
    for (auto [index, argument] : llvm::enumerate(getArguments()))
      function.setArgAttr(index, key, b.getStringAttr(argument.name));
    for (auto [index, result] : llvm::enumerate(results))
      function.setResultAttr(index, key, b.getStringAttr(result.name));
    // It follows the functions that it calls.
    function->moveAfter(&module.getBody()->back());
    return {function.getName().str(), getArguments()};
  }

  /// What changes with each pass comes first.
  void takeSharedArguments(const Stack &stack) {
    for (int64_t layer : llvm::seq<int64_t>(model.layers.size()))
      for (const Argument &argument : stack.getKind(layer).arguments)
        if (argument.role == Role::Step && argument.name != "x" &&
            argument.name != "layer_input")
          take(argument);
  }

  //===--------------------------------------------------------------------===//
  // Before the layers
  //===--------------------------------------------------------------------===//

  Value fillLike(Value ids, int64_t number) {
    Value scalar = arith::ConstantOp::create(b, b.getI32IntegerAttr(number));
    return BroadcastOp::create(b, ids.getType(), scalar, nullptr, ids);
  }

  /// A draft may be no token, and must still not put NaNs into the cache.
  Value clampIds(Value ids, int64_t count) {
    Value natural = arith::MaxSIOp::create(b, ids, fillLike(ids, 0));
    return arith::MinSIOp::create(b, natural, fillLike(ids, count - 1));
  }

  Value dropPlaceholders(Value tokens) {
    for (int64_t id : model.settings.placeholders) {
      Value matches = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, tokens,
                                            fillLike(tokens, id));
      tokens = arith::SelectOp::create(
          b, matches, fillLike(tokens, model.settings.padding), tokens);
    }
    return tokens;
  }

  Value lookUp(Value ids, StringRef table, int64_t count, int64_t width) {
    return GatherOp::create(
        b, getRows(width), ids,
        takeValues(table, "weight", {count, width}, options.element));
  }

  Value embed(Value tokens) {
    int64_t size = model.hiddenSize;
    Value x;
    if (model.isTied) {
      Value table =
          take(describe("head", Role::Linear,
                        getPacked(model.vocabulary, size, options.format),
                        "lm_head", "weight"));
      x = EmbedOp::create(b, getRows(size), tokens.getType(), tokens, table)
              .getY();
    } else {
      x = lookUp(tokens, "embed_tokens", model.vocabulary, size);
    }
    x = multiply(x, has(ScaledEmbeddings) ? roundNumber(std::sqrt(size))
                                          : model.settings.embeddingScale);
    if (int64_t count = model.learnedPositions) {
      Value positions = layout == Layout::Levels ? join(takeIds("positions", 2))
                                                 : takeIds("positions");
      x = arith::AddFOp::create(
          b, x,
          lookUp(clampIds(positions, count), "embed_positions", count, size));
    }
    if (!options.isMtp)
      return x;
    Value joined = tensor::ConcatOp::create(
        b, /*dim=*/1,
        ValueRange{normalize(x, "pre_fc_norm_embedding"),
                   normalize(takeHidden(), "pre_fc_norm_hidden")});
    return project(joined, {"fc", "fc", size});
  }

  /// Returns the inputs of all layers, side by side.
  Value embedForLayers(Value tokens, Value x) {
    int64_t size = model.layerInputSize, width = size * model.layers.size();
    Value own = lookUp(tokens, "embed_tokens_per_layer",
                       model.layerInputVocabulary, width);
    own = multiply(own, roundNumber(std::sqrt(size)));
    Value mixed =
        project(x, {"input_mix", "per_layer_model_projection", width});
    mixed = multiply(mixed, 1 / std::sqrt(model.hiddenSize));
    mixed = join(normalize(split(mixed, size), "per_layer_projection_norm"));
    return map({mixed, own}, [](const Exprs &in) {
      return (in[0] + in[1]) * llvm::numbers::inv_sqrt2;
    });
  }

  //===--------------------------------------------------------------------===//
  // The layers
  //===--------------------------------------------------------------------===//

  Value getIndex(int64_t number) {
    return arith::ConstantIndexOp::create(b, number);
  }

  /// Returns `first + trip * step`. Outside a loop, `trip` is null.
  Value advance(int64_t first, Value trip, int64_t step) {
    if (!trip || step == 0)
      return getIndex(first);
    if (step != 1)
      trip = arith::MulIOp::create(b, trip, getIndex(step));
    return first ? arith::AddIOp::create(b, trip, getIndex(first)) : trip;
  }

  /// Calls the layer that comes `trip` periods after `layer`.
  Value applyLayer(const Stack &stack, Value x, int64_t layer, Value trip,
                   int64_t period) {
    auto find = [&](const Argument &argument) -> Value {
      if (argument.name == "x")
        return x;
      if (int64_t size = model.layerInputSize; argument.name == "layer_input")
        return slice(layerInputs, advance(layer * size, trip, period * size),
                     size);
      if (!argument.isPerLayer)
        return take(argument);
      Stack::Place place = stack.getPlace(layer, argument.name);
      int64_t step = trip
                         ? stack.getPlace(layer + period, argument.name).index -
                               place.index
                         : 0;
      return ElementOp::create(
          b, NameLoc::get(b.getStringAttr("own_" + argument.name)),
          argument.type, take(stack.getLists()[place.list]),
          advance(place.index, trip, step));
    };
    const Stack::Kind &kind = stack.getKind(layer);
    return func::CallOp::create(b, kind.function,
                                llvm::map_to_vector(kind.arguments, find))
        .getResult(0);
  }

  Value applyLayers(const Stack &stack, Value x, int64_t first, int64_t end) {
    while (first < end) {
      Stack::Run run = stack.findRun(first, end);
      first += run.repeats * run.period;
      if (run.repeats == 1) {
        x = applyLayer(stack, x, run.first, /*trip=*/{}, run.period);
        continue;
      }
      Value zero = getIndex(0), repeats = getIndex(run.repeats);
      auto loop = scf::ForOp::create(b, zero, repeats, getIndex(1), x);
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(loop.getBody());
      x = loop.getRegionIterArg(0);
      for (int64_t layer : llvm::seq(run.first, run.first + run.period))
        x = applyLayer(stack, x, layer, loop.getInductionVar(), run.period);
      scf::YieldOp::create(b, x);
      x = loop.getResult(0);
    }
    return x;
  }

  //===--------------------------------------------------------------------===//
  // The head
  //===--------------------------------------------------------------------===//

  Value applyHead(Value x) {
    const Settings &settings = model.settings;
    Value logits = project(x, {"head", "lm_head", model.vocabulary});
    if (settings.logitDivisor != 1)
      logits = map(logits, [&](const Exprs &in) {
        return in[0] / settings.logitDivisor;
      });
    if (std::optional<double> cap = settings.logitCap)
      logits = map(logits, [&](const Exprs &in) {
        return in[0].getBuilder().make<math::TanhOp>(in[0] / *cap) * *cap;
      });
    return logits;
  }

  //===--------------------------------------------------------------------===//
  // After the verdict
  //===--------------------------------------------------------------------===//

  SmallVector<Value> takeElements(const Argument &list) {
    return llvm::map_to_vector(
        llvm::seq<int64_t>(list.sources.size()), [&](int64_t index) -> Value {
          return ElementOp::create(b, list.type, take(list), getIndex(index));
        });
  }

  /// Returns the status.
  Value commit(const Stack &stack) {
    Value path = takeIds("path", 2), counts = takeIds("counts");
    return options.part == Part::CommitKeys ? commitKeys(stack, path, counts)
                                            : commitStates(stack, path, counts);
  }

  Value commitKeys(const Stack &stack, Value path, Value counts) {
    Value contexts = takeIds("context_lens"), pages = takeIds("page_table", 2);
    Value status;
    for (const Argument &list : stack.getLists()) {
      if (!StringRef(list.name).starts_with("k_cache"))
        continue;
      Argument values = list;
      values.name[0] = 'v';
      SmallVector<Value> caches = takeElements(list);
      caches.append(takeElements(values));
      for (ArrayRef<Value> rest = caches; !rest.empty();) {
        ArrayRef<Value> some = rest.take_front(kMaxCaches);
        rest = rest.drop_front(some.size());
        status = CommitKVOp::create(
                     b, path, some, contexts, /*last_page_lens=*/nullptr, pages,
                     /*page_indices=*/nullptr, /*page_offsets=*/nullptr,
                     /*row_offsets=*/nullptr, /*max_drafts=*/nullptr,
                     /*hnd=*/true, /*gather=*/{}, counts, /*history=*/nullptr,
                     /*tokens=*/nullptr)
                     .getStatus();
      }
    }
    return status;
  }

  Value commitStates(const Stack &stack, Value path, Value counts) {
    Value ids = takeIds("state_ids"), pending = takeIds("pending");
    llvm::StringMap<SmallVector<Value>> lists;
    for (const Argument &list : stack.getLists())
      if (llvm::is_contained({"state", "conv_state", "records"}, list.name))
        lists[list.name] = takeElements(list);
    return CommitStateOp::create(b, path, counts, lists["state"],
                                 lists["conv_state"], lists["records"], ids,
                                 pending);
  }

  ModuleOp module;
  Layout layout;
  Value layerInputs;
};
} // namespace

/// Returns why the model has no pass, or nothing.
static std::string findObstacle(const Model &model,
                                const ImportOptions &options) {
  // Given text alone, these do little more than their text model and a head.
  constexpr StringRef kWrappers[] = {"gemma3",   "gemma4",  "llava",
                                     "mistral3", "qwen3_5", "qwen3_5_moe"};
  bool isWrapperKnown =
      !model.wrapperType || llvm::is_contained(kWrappers, *model.wrapperType);
  if (!isWrapperKnown || !model.family.has(Imported))
    return "there is no compiled pass for the model_type '" +
           (isWrapperKnown ? model.type : *model.wrapperType) + "'";
  if (model.settings.seesLaterTokens)
    return "it sees later tokens";
  const std::string &activation = model.settings.activation;
  if (!findActivation(activation))
    return "the kernels lack the activation '" + activation + "'";
  if (llvm::none_of(model.layers, [](auto &layer) { return layer.attention; }))
    return "it has no layer with attention";
  for (const Layer &layer : model.layers) {
    bool isUsual = layer.attention
                       ? layer.attention->keySize == layer.attention->valueSize
                       : layer.deltaNet && model.family.has(GatedAttention);
    if (!isUsual ||
        !(layer.experts ? model.family.has(Mixture) : layer.mlpSize))
      return "its config has layers that a model of its type lacks";
    if (layer.deltaNet && findActivation(activation) != Activation::Silu)
      return "a gated delta net needs the activation 'silu'";
  }
  if (options.part == Part::CommitStates &&
      llvm::all_of(model.layers, [](auto &layer) { return layer.attention; }))
    return "it has no recurrent states to commit";
  int64_t least = 0, count = model.layers.size();
  for (int64_t tap : options.taps)
    if (tap < std::exchange(least, tap + 1) || tap >= count)
      return "taps must be increasing numbers of layers, from 0 to " +
             std::to_string(count - 1);
  return {};
}

llvm::Expected<ImportedPass> model::importPass(const Model &model,
                                               const ImportOptions &options,
                                               MLIRContext &context) {
  if (std::string obstacle = findObstacle(model, options); !obstacle.empty())
    return createStringError(obstacle);
  context
      .loadDialect<SpecDialect, arith::ArithDialect, func::FuncDialect,
                   math::MathDialect, scf::SCFDialect, tensor::TensorDialect>();
  std::string fault;
  ScopedDiagnosticHandler keepFirst(&context, [&](Diagnostic &diagnostic) {
    fault = fault.empty() ? diagnostic.str() : fault;
  });

  Builder builder(&context);
  ImportedPass imported{ModuleOp::create(builder.getUnknownLoc()), {}};
  ModuleOp module = *imported.module;
  SpecDialect::VersionAttrHelper(&context).setAttr(
      module, builder.getI64IntegerAttr(kSourceVersion));
  for (Layout layout :
       llvm::SmallSetVector<Layout, 3>(llvm::from_range, options.layouts)) {
    imported.entries.push_back(
        PassFunction(module, model, options, layout).build());
    if (!hasLayers(options.part))
      break;
  }
  PassManager tidy(&context);
  tidy.addPass(createCSEPass());
  tidy.addPass(createSymbolDCEPass());
  if (!fault.empty() || failed(verify(module)) || failed(tidy.run(module)))
    return createStringError("its sizes do not fit the kernels: " + fault);
  return imported;
}
