//===- Function.h - A function of a model's pass, as it is built ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_MODEL_IMPORT_FUNCTION_H
#define SPEC_LIB_MODEL_IMPORT_FUNCTION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "spec/Dialect/Kernel/Utils/Builder.h"
#include "spec/Dialect/Spec/IR/Spec.h"
#include "spec/Model/Import.h"

namespace mlir::spec::model {

using kernel::Expr;
using kernel::Exprs;
using Role = Argument::Role;

/// Returns the activation that transformers knows by a name, if we have it.
std::optional<Activation> findActivation(StringRef name);

/// Takes an argument for each weight that its ops ask for. Modules are named by
/// their paths in Llama. Tensors have a dynamic first dimension, their rows.
class Function {
public:
  /// A layer's function takes weights of its own, and finds them from there.
  Function(ModuleOp module, StringRef name, const Model &model,
           const ImportOptions &options, bool isLayer);

  ArrayRef<Argument> getArguments() const { return arguments; }
  func::FuncOp finish(ValueRange results);

protected:
  bool has(Trait trait) const { return model.family.has(trait); }

  // Arguments. Asking for a name again gives the same value.
  Value take(Argument argument);
  Value takeStep(StringRef name, Type type);
  Value takeIds(StringRef name, int64_t rank = 1);
  /// Describes `attribute` of each of `modules`, which have spaces between
  /// them.
  Argument describe(const Twine &name, Role role, Type type, StringRef modules,
                    StringRef attribute) const;
  Value takeValues(StringRef module, StringRef attribute,
                   ArrayRef<int64_t> shape, Type element);
  PackedType getPacked(int64_t outputs, int64_t inputs, Type format);

  // Types and views.
  RankedTensorType getRows(ArrayRef<int64_t> shape, Type element = {}) const;
  static int64_t getWidth(Value x);
  /// Returns `count` elements of the last dimension, from `first` on.
  Value slice(Value x, OpFoldResult first, int64_t count, int64_t step = 1);
  Value slice(Value x, int64_t first, int64_t count, int64_t step = 1);
  /// Cuts the last dimension into pieces of `size`, or joins the last two.
  Value split(Value x, int64_t size);
  Value join(Value x);

  // Ops.
  struct Projection {
    StringRef name, modules;
    int64_t outputs;
    bool hasBias = false;
  };
  /// `up` may name a second layer of the same size, whose result is a factor.
  Value project(Value x, const Projection &layer,
                std::optional<Activation> activation = {}, StringRef up = {});
  /// Gives f32 scores, from weights that are not quantised.
  Value score(Value x, const Projection &layer);
  /// Applies the family's kind of norm. With no module, it has no weight.
  Value normalize(Value x, StringRef module);
  /// Computes `body` in f32 on each element, and rounds once. An input with
  /// fewer dimensions has the result's last ones, or if they are rows its
  /// first.
  Value map(ValueRange inputs, function_ref<Expr(const Exprs &)> body);
  Value multiply(Value x, double factor);
  /// Returns `number` as the activations' type holds it.
  double roundNumber(double number) const;
  static Expr sigmoid(Expr z);
  static Expr activate(Activation activation, Expr z);

  ImplicitLocOpBuilder b;
  const Model &model;
  const ImportOptions &options;
  func::FuncOp function;

private:
  Value takeMatrix(const Projection &layer, Role role, int64_t inputs);
  Value takeBias(const Projection &layer);

  bool isLayer;
  std::vector<Argument> arguments;
};

} // namespace mlir::spec::model

#endif // SPEC_LIB_MODEL_IMPORT_FUNCTION_H
