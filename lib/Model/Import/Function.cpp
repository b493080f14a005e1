//===- Function.cpp - A function of a model's pass, as it is built --------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Function.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::model;

std::optional<Activation> model::findActivation(StringRef name) {
  return llvm::StringSwitch<std::optional<Activation>>(name)
      .Cases({"silu", "swish"}, Activation::Silu)
      .Cases({"gelu", "gelu_python"}, Activation::Gelu)
      .Cases({"gelu_new", "gelu_pytorch_tanh", "gelu_python_tanh", "gelu_fast",
              "gelu_accurate"},
             Activation::GeluTanh)
      .Case("relu", Activation::Relu)
      .Default(std::nullopt);
}

Function::Function(ModuleOp module, StringRef name, const Model &model,
                   const ImportOptions &options, bool isLayer)
    : b(module.getLoc(), module.getContext()), model(model), options(options),
      function(func::FuncOp::create(b, name, b.getFunctionType({}, {}))),
      isLayer(isLayer) {
  SymbolTable(module).insert(function);
  if (isLayer)
    function.setPrivate();
  b.setInsertionPointToStart(function.addEntryBlock());
}

func::FuncOp Function::finish(ValueRange results) {
  func::ReturnOp::create(b, results);
  function.setType(b.getFunctionType(function.front().getArgumentTypes(),
                                     results.getTypes()));
  return function;
}

//===----------------------------------------------------------------------===//
// Arguments
//===----------------------------------------------------------------------===//

Value Function::take(Argument argument) {
  for (auto [known, value] : llvm::zip(arguments, function.getArguments()))
    if (known.name == argument.name)
      return value;
  Type type = argument.type;
  if (argument.isPerLayer && !isLayer)
    type = b.getType<ListType>(argument.sources.size(), type);
  Location name = NameLoc::get(b.getStringAttr(argument.name));
  arguments.push_back(std::move(argument));
  return function.front().addArgument(type, name);
}

Value Function::takeStep(StringRef name, Type type) {
  return take({name.str(), Role::Step, type});
}

Value Function::takeIds(StringRef name, int64_t rank) {
  SmallVector<int64_t> shape(rank, ShapedType::kDynamic);
  return takeStep(name, RankedTensorType::get(shape, b.getI32Type()));
}

Argument Function::describe(const Twine &name, Role role, Type type,
                            StringRef modules, StringRef attribute) const {
  Argument argument{name.str(), role, type};
  argument.isPerLayer = isLayer;
  for (StringRef module : llvm::split(modules, ' ')) {
    std::string path;
    for (StringRef step : llvm::split(module, '.'))
      path += step.empty() ? "" : (model.family.rename(step) + ".").str();
    argument.sources[0].push_back(path + attribute.str());
  }
  return argument;
}

Value Function::takeValues(StringRef module, StringRef attribute,
                           ArrayRef<int64_t> shape, Type element) {
  std::string name = module.substr(module.rfind('.') + 1).str();
  if (attribute != "weight")
    name += ((name.empty() ? "" : "_") + attribute).str();
  return take(describe(name, Role::Values,
                       RankedTensorType::get(shape, element), module,
                       attribute));
}

PackedType Function::getPacked(int64_t outputs, int64_t inputs, Type format) {
  auto type = PackedType::getChecked([&] { return b.emitError(""); },
                                     b.getContext(), outputs, inputs, format);
  // The error has been reported, and the module is of no more use.
  return type ? type : b.getType<PackedType>(1, 1, format);
}

Value Function::takeMatrix(const Projection &layer, Role role, int64_t inputs) {
  Type format = role == Role::Router ? options.element : options.format;
  return take(describe(layer.name, role,
                       getPacked(layer.outputs, inputs, format), layer.modules,
                       "weight"));
}

Value Function::takeBias(const Projection &layer) {
  if (!layer.hasBias)
    return {};
  return take(describe(layer.name + "_bias", Role::Values,
                       RankedTensorType::get(layer.outputs, options.element),
                       layer.modules, "bias"));
}

//===----------------------------------------------------------------------===//
// Types and views
//===----------------------------------------------------------------------===//

RankedTensorType Function::getRows(ArrayRef<int64_t> shape,
                                   Type element) const {
  SmallVector<int64_t> sizes{ShapedType::kDynamic};
  llvm::append_range(sizes, shape);
  return RankedTensorType::get(sizes,
                               element ? element : Type(options.element));
}

int64_t Function::getWidth(Value x) {
  return cast<ShapedType>(x.getType()).getShape().back();
}

Value Function::slice(Value x, OpFoldResult first, int64_t count,
                      int64_t step) {
  if (count == getWidth(x))
    return x;
  auto sizes = tensor::getMixedSizes(b, b.getLoc(), x);
  SmallVector<OpFoldResult> offsets(sizes.size(), b.getIndexAttr(0));
  SmallVector<OpFoldResult> strides(sizes.size(), b.getIndexAttr(1));
  offsets.back() = first;
  sizes.back() = b.getIndexAttr(count);
  strides.back() = b.getIndexAttr(step);
  return tensor::ExtractSliceOp::create(b, x, offsets, sizes, strides);
}

Value Function::slice(Value x, int64_t first, int64_t count, int64_t step) {
  return slice(x, b.getIndexAttr(first), count, step);
}

/// Groups the last two of `rank` dimensions.
static SmallVector<ReassociationIndices> groupLastTwo(int64_t rank) {
  auto groups = llvm::map_to_vector(llvm::seq(rank - 1), [](int64_t dim) {
    return ReassociationIndices{dim};
  });
  groups.back().push_back(rank - 1);
  return groups;
}

Value Function::split(Value x, int64_t size) {
  auto type = cast<RankedTensorType>(x.getType());
  auto shape = llvm::to_vector(type.getShape());
  shape.back() /= size;
  shape.push_back(size);
  return tensor::ExpandShapeOp::create(b, type.clone(shape), x,
                                       groupLastTwo(shape.size()));
}

Value Function::join(Value x) {
  return tensor::CollapseShapeOp::create(
      b, x, groupLastTwo(cast<ShapedType>(x.getType()).getRank()));
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

Value Function::project(Value x, const Projection &layer,
                        std::optional<Activation> activation, StringRef up) {
  Value weight = takeMatrix(layer, Role::Linear, getWidth(x));
  Value bias = takeBias(layer), upWeight, upBias;
  if (!up.empty()) {
    std::string name = (layer.name + "_up").str();
    Projection factor{name, up, layer.outputs, layer.hasBias};
    upWeight = takeMatrix(factor, Role::Linear, getWidth(x));
    upBias = takeBias(factor);
  }
  auto op = LinearOp::create(b, getRows(layer.outputs), x, weight, bias,
                             upWeight, upBias, /*activation=*/nullptr,
                             /*rows=*/nullptr, /*argmax=*/false);
  op.setActivation(activation);
  return op;
}

Value Function::score(Value x, const Projection &layer) {
  Value weight = takeMatrix(layer, Role::Router, getWidth(x));
  return LinearOp::create(b, getRows(layer.outputs, b.getF32Type()), x, weight,
                          takeBias(layer), /*up=*/nullptr, /*up_bias=*/nullptr,
                          /*activation=*/nullptr, /*rows=*/nullptr,
                          /*argmax=*/false);
}

Value Function::normalize(Value x, StringRef module) {
  APFloat epsilon(static_cast<float>(model.settings.epsilon));
  if (module.empty())
    return RMSNormOp::create(b, x.getType(), x, /*weight=*/nullptr, epsilon);
  // A norm that weighs in f32 takes weights of any type, once they are widened.
  bool isLate = has(LateRounding) || has(PlusOneNorms);
  Value weight = takeValues(module, "weight", getWidth(x),
                            isLate ? b.getF32Type() : options.element);
  if (has(LayerNorms))
    return LayerNormOp::create(
        b, x.getType(), x, weight, epsilon,
        takeValues(module, "bias", getWidth(x), options.element));
  return RMSNormOp::create(b, x.getType(), x, weight, epsilon,
                           has(PlusOneNorms), /*round_first=*/!isLate);
}

Value Function::map(ValueRange inputs, function_ref<Expr(const Exprs &)> body) {
  auto result = cast<RankedTensorType>(inputs[0].getType());
  auto op = ElementwiseOp::create(b, result.clone(options.element), inputs);
  op.setDimsAttr(b.getArrayAttr(
      llvm::map_to_vector(inputs.getTypes(), [&](Type type) -> Attribute {
        auto own = cast<ShapedType>(type);
        int64_t first =
            own.isDynamicDim(0) ? 0 : result.getRank() - own.getRank();
        return b.getDenseI64ArrayAttr(
            llvm::to_vector(llvm::seq(first, first + own.getRank())));
      })));
  kernel::Builder inner(b.getLoc(), OpBuilder::atBlockBegin(op.getBody()));
  Exprs elements = inner.wrap(op.getBody()->getArguments());
  for (Expr &element : elements)
    element = element.toF32();
  YieldOp::create(inner, body(elements).to(options.element));
  return op;
}

Value Function::multiply(Value x, double factor) {
  if (factor == 1)
    return x;
  return map(x, [&](const Exprs &in) { return in[0] * factor; });
}

double Function::roundNumber(double number) const {
  return FloatAttr::get(options.element, number).getValueAsDouble();
}

Expr Function::sigmoid(Expr z) {
  return 1.0 / (z.getBuilder().make<math::ExpOp>(z * -1.0) + 1.0);
}

Expr Function::activate(Activation activation, Expr z) {
  using namespace llvm::numbers;
  kernel::Builder &b = z.getBuilder();
  switch (activation) {
  case Activation::Gelu:
    return (b.make<math::ErfOp>(z * inv_sqrt2) * 0.5 + 0.5) * z;
  case Activation::GeluTanh:
    // (1 + tanh(u)) / 2 is the sigmoid of 2u.
    return sigmoid((z * z * 0.044715 + 1.0) * z * (2 * sqrt2 * inv_sqrtpi)) * z;
  case Activation::Silu:
    return sigmoid(z) * z;
  case Activation::Relu:
    return b.make<arith::MaximumFOp>(z, b.f32(0));
  }
  llvm_unreachable("unknown activation");
}
