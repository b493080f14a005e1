//===- Mixers.cpp - Attention, and the gated delta net --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "LayerFunction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::model;

//===----------------------------------------------------------------------===//
// Rows and states
//===----------------------------------------------------------------------===//

LayerFunction::Rows LayerFunction::takeRows() {
  Rows rows;
  if (layout != Layout::Levels) {
    rows.offsets = takeIds("row_offsets");
    rows.maxDrafts = takeStep("max_drafts", b.getI32Type());
  }
  if (layout != Layout::Chains)
    rows.parents = takeIds("parents", 2);
  return rows;
}

/// Groups the first two of `rank` dimensions.
static SmallVector<ReassociationIndices> groupFirstTwo(int64_t rank) {
  SmallVector<ReassociationIndices> groups{{0, 1}};
  for (int64_t dim : llvm::seq<int64_t>(2, rank))
    groups.push_back({dim});
  return groups;
}

Value LayerFunction::groupRows(Value x) {
  if (layout != Layout::Levels)
    return x;
  auto type = cast<RankedTensorType>(x.getType());
  Value like = takeIds("positions", 2);
  auto sizes = tensor::getMixedSizes(b, b.getLoc(), like);
  for (int64_t size : type.getShape().drop_front())
    sizes.push_back(b.getIndexAttr(size));
  return tensor::ExpandShapeOp::create(
      b, getRows(type.getShape(), type.getElementType()), x,
      groupFirstTwo(sizes.size()), sizes);
}

Value LayerFunction::ungroupRows(Value x) {
  if (layout != Layout::Levels)
    return x;
  return tensor::CollapseShapeOp::create(
      b, x, groupFirstTwo(cast<ShapedType>(x.getType()).getRank()));
}

Value LayerFunction::takeState(StringRef name, ArrayRef<int64_t> shape,
                               Type element) {
  Argument state{name.str(), Role::State,
                 MemRefType::get(getRows(shape).getShape(), element)};
  state.isPerLayer = true;
  return take(state);
}

//===----------------------------------------------------------------------===//
// Attention
//===----------------------------------------------------------------------===//

/// A head's keys lie together on a page, which a CPU streams faster.
Value LayerFunction::takeCache(StringRef name) {
  const Attention &own = *layer.attention;
  return takeState(name, {own.kvHeads, kPageSize, own.keySize},
                   options.element);
}

Value LayerFunction::rotate(Value heads) {
  const Attention &own = *layer.attention;
  if (own.rotaryPairs == 0)
    return heads;
  std::string kind;
  if (has(RotaryByKind))
    kind = own.window ? "sliding_attention_" : "full_attention_";
  auto takeShared = [&](StringRef name, Type type, StringRef attribute) {
    Argument shared = describe(kind + name, Role::Values, type, "rotary_emb",
                               (kind + attribute).str());
    shared.isPerLayer = false;
    return take(shared);
  };
  Value positions = takeIds("positions", layout == Layout::Levels ? 2 : 1);
  Value frequencies = takeShared(
      "frequencies", RankedTensorType::get(own.rotaryPairs, b.getF32Type()),
      "inv_freq");
  Value scale = takeShared("rotary_scale", b.getF32Type(), "attention_scaling");
  return RotaryOp::create(b, heads, positions, frequencies, scale);
}

LayerFunction::Heads LayerFunction::projectHeads(Value x) {
  const Attention &own = *layer.attention;
  int64_t size = own.keySize, keyWidth = own.kvHeads * size;
  int64_t queryWidth = own.heads * size * (has(GatedAttention) ? 2 : 1);
  int64_t numOthers = own.cacheOwner ? 0 : own.valuesAreKeys ? 1 : 2;
  constexpr StringRef kModules[] = {
      "self_attn.q_proj", "self_attn.q_proj self_attn.k_proj",
      "self_attn.q_proj self_attn.k_proj self_attn.v_proj"};
  Value all = project(
      x, {"qkv", has(JoinedQkv) ? "self_attn.qkv_proj" : kModules[numOthers],
          queryWidth + numOthers * keyWidth, model.settings.hasQkvBias});

  auto cut = [&](int64_t first, int64_t width, int64_t each, StringRef norm) {
    Value part = slice(all, first, width);
    if (has(ProjectionNorms) && !norm.empty())
      part = normalize(part, norm);
    return groupRows(split(part, each));
  };
  auto turn = [&](Value heads, StringRef norm) {
    return rotate(has(HeadNorms) ? normalize(heads, norm) : heads);
  };
  Heads heads;
  Value queries =
      cut(0, queryWidth, queryWidth / own.heads, "self_attn.q_norm");
  if (has(GatedAttention))
    heads.gates = slice(queries, size, size);
  heads.queries = turn(slice(queries, 0, size), "self_attn.q_norm");
  if (own.cacheOwner)
    return heads;
  heads.keys = turn(cut(queryWidth, keyWidth, size, "self_attn.k_norm"),
                    "self_attn.k_norm");
  heads.values = cut(getWidth(all) - keyWidth, keyWidth, size, {});
  if (has(Gemma4Layers))
    heads.values = normalize(heads.values, {});
  return heads;
}

Value LayerFunction::attend(Value x) {
  const Attention &own = *layer.attention;
  Heads heads = projectHeads(x);
  Value keys = takeCache("k_cache"), values = takeCache("v_cache");
  Value contexts = takeIds("context_lens"), pages = takeIds("page_table", 2);
  Rows rows = takeRows();
  if (heads.keys)
    AppendKVOp::create(
        b, heads.keys, heads.values, keys, values,
        layout == Layout::Levels ? takeIds("first_slots") : contexts,
        /*last_page_lens=*/nullptr, pages, /*page_indices=*/nullptr,
        /*page_offsets=*/nullptr, rows.offsets, rows.maxDrafts, /*hnd=*/true,
        /*k_scale=*/nullptr, /*v_scale=*/nullptr, /*depth=*/nullptr);

  auto getNumber = [&](std::optional<double> number) -> Value {
    return number ? arith::ConstantOp::create(b, b.getF32FloatAttr(*number))
                  : Value();
  };
  Value scale = getNumber(own.scale), cap = getNumber(model.settings.scoreCap);
  Value window, sinks;
  if (own.window)
    window = arith::ConstantOp::create(b, b.getI32IntegerAttr(*own.window));
  if (has(Sinks))
    sinks = takeValues("self_attn", "sinks", own.heads, b.getF32Type());
  Value y = TreeAttentionOp::create(
                b, heads.queries, keys, values, contexts,
                /*last_page_lens=*/nullptr, pages, /*page_indices=*/nullptr,
                /*page_offsets=*/nullptr, rows.offsets, rows.maxDrafts,
                /*hnd=*/true, /*k_scale=*/nullptr, /*v_scale=*/nullptr,
                rows.parents, scale, window, cap, sinks, /*tree=*/nullptr,
                /*depth=*/nullptr)
                .getOutput();
  if (heads.gates)
    y = map({y, heads.gates},
            [](const Exprs &in) { return sigmoid(in[1]) * in[0]; });
  return project(join(ungroupRows(y)),
                 {"attention_out", "self_attn.o_proj", model.hiddenSize,
                  model.settings.hasOutputBias});
}

//===----------------------------------------------------------------------===//
// The gated delta net
//===----------------------------------------------------------------------===//

std::array<Value, 4> LayerFunction::projectChannels(Value x) {
  const DeltaShape &net = *layer.deltaNet;
  int64_t channels = net.getNumChannels(), heads = net.valueHeads;
  int64_t wide = channels + heads * net.valueSize;
  StringRef modules = has(KeyHeadOrder)
                          ? "linear_attn.in_proj_qkvz linear_attn.in_proj_ba"
                          : "linear_attn.in_proj_qkv linear_attn.in_proj_z "
                            "linear_attn.in_proj_b linear_attn.in_proj_a";
  Value all = project(x, {"delta_in", modules, wide + 2 * heads});
  if (!has(KeyHeadOrder))
    return {slice(all, 0, channels), slice(all, channels, wide - channels),
            slice(all, wide, heads), slice(all, wide + heads, heads)};

  int64_t group = net.getGroup(), key = net.keySize;
  int64_t values = group * net.valueSize;
  Value qkvz = split(slice(all, 0, wide), wide / net.keyHeads);
  Value ba = split(slice(all, wide, 2 * heads), 2 * group);
  auto gather = [&](Value byHead, int64_t first, int64_t count) {
    return join(slice(byHead, first, count));
  };
  Value qkv = tensor::ConcatOp::create(
      b, /*dim=*/1,
      ValueRange{gather(qkvz, 0, key), gather(qkvz, key, key),
                 gather(qkvz, 2 * key, values)});
  return {qkv, gather(qkvz, 2 * key + values, values), gather(ba, 0, group),
          gather(ba, group, group)};
}

Value LayerFunction::recur(Value x) {
  const DeltaShape &net = *layer.deltaNet;
  Type f32 = b.getF32Type();
  auto [qkv, gates, betas, decays] = projectChannels(x);
  for (Value *rows : {&qkv, &betas, &decays})
    *rows = groupRows(*rows);
  Value aLog = takeValues("linear_attn", "A_log", net.valueHeads, f32);
  Value dtBias = takeValues("linear_attn", "dt_bias", net.valueHeads, f32);
  Argument taps =
      describe("conv_weight", Role::Values,
               RankedTensorType::get({net.lag + 1, net.getNumChannels()},
                                     options.element),
               "linear_attn.conv1d", "weight");
  taps.isTransposed = true;
  Value weight = take(taps);
  Value convState =
      takeState("conv_state", {net.lag, net.getNumChannels()}, options.element);
  Value state =
      takeState("state", {net.valueHeads, net.keySize, net.valueSize}, f32);
  Value records =
      takeState("records", {ShapedType::kDynamic, net.getRecordSize()}, f32);
  Value stateIds = takeIds("state_ids");
  Value pending = takeIds("pending");
  Rows rows = takeRows();
  Value y =
      TreeDeltaRuleOp::create(b, qkv, decays, betas, aLog, dtBias, weight,
                              convState, state, records, stateIds, pending,
                              rows.offsets, rows.maxDrafts, rows.parents,
                              /*tree=*/nullptr, /*depth=*/nullptr)
          .getOutput();

  // This norm rounds first, whatever the family's others do.
  y = ungroupRows(y);
  Value gain = take(describe("delta_norm", Role::Values,
                             RankedTensorType::get(net.valueSize, f32),
                             "linear_attn.norm", "weight"));
  y = RMSNormOp::create(b, y.getType(), y, gain,
                        APFloat(static_cast<float>(model.settings.epsilon)),
                        /*plus_one=*/false, /*round_first=*/true);
  y = map({y, split(gates, net.valueSize)}, [](const Exprs &in) {
    return activate(Activation::Silu, in[1]) * in[0];
  });
  return project(join(y),
                 {"delta_out", "linear_attn.out_proj", model.hiddenSize});
}
