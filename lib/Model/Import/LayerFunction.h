//===- LayerFunction.h - The function of one kind of layer ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_MODEL_IMPORT_LAYERFUNCTION_H
#define SPEC_LIB_MODEL_IMPORT_LAYERFUNCTION_H

#include "Function.h"

namespace mlir::spec::model {

/// The slots on a page of a KV cache.
inline constexpr int64_t kPageSize = 64;

/// Takes the residual stream as `x`, and returns it. Gemma 4's also takes
/// `layer_input`.
class LayerFunction : public Function {
public:
  LayerFunction(ModuleOp module, const Model &model,
                const ImportOptions &options, const Layer &layer,
                Layout layout);

  func::FuncOp build();

private:
  // LayerFunction.cpp
  Value addResidual(Value x, Value change);
  Value addLayerInput(Value x);

  // Mixers.cpp
  struct Heads {
    Value queries, gates, keys, values;
  };
  /// The operands that say which rows a request has.
  struct Rows {
    Value offsets, maxDrafts, parents;
  };
  Value attend(Value x);
  Heads projectHeads(Value x);
  Value rotate(Value heads);
  Value takeCache(StringRef name);
  Value recur(Value x);
  /// Returns the channels, the gates, b and a of a gated delta net.
  std::array<Value, 4> projectChannels(Value x);
  Value takeState(StringRef name, ArrayRef<int64_t> shape, Type element);
  Rows takeRows();
  /// A level's rows have a dimension for their request. Others stay as they
  /// are.
  Value groupRows(Value x);
  Value ungroupRows(Value x);

  // FeedForward.cpp
  /// `stream` is the residual stream that `x` is the norm of.
  Value feedForward(Value x, Value stream);
  Value applyMlp(Value x, StringRef name, StringRef module, int64_t size);
  Value applyExperts(Value x, StringRef module, Value scores,
                     Value scales = {});
  Value applyMatrices(Value x, Value chosen, StringRef module, StringRef name,
                      int64_t outputs, bool isGated);
  Value addSharedExpert(Value routed, Value x);
  Value applyGemmaMixture(Value dense, Value stream);

  const Layer &layer;
  Layout layout;
  Activation activation;
};

} // namespace mlir::spec::model

#endif // SPEC_LIB_MODEL_IMPORT_LAYERFUNCTION_H
