//===- Kernels.cpp - The kernels that programs dispatch -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Kernels.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::spec;

KernelSource Kernels::get(StringRef name) {
  auto function = symbols.lookup<func::FuncOp>(name);
  auto [known, isNew] = described.try_emplace(function);
  if (isNew)
    known->second = *KernelSource::analyze(function);
  return known->second;
}

KernelSource Kernels::getCopy(Location loc, size_t rank, Type element) {
  return getFormula(loc, rank, element, /*copies=*/true);
}

KernelSource Kernels::getClear(Location loc, size_t rank, Type element) {
  return getFormula(loc, rank, element, /*copies=*/false);
}

KernelSource Kernels::getFormula(Location loc, size_t rank, Type element,
                                 bool copies) {
  ImplicitLocOpBuilder b(loc, loc.getContext());
  auto tensor = RankedTensorType::get(
      SmallVector<int64_t>(rank, ShapedType::kDynamic), element);
  FunctionType type =
      b.getFunctionType(copies ? SmallVector<Type>{tensor}
                               : SmallVector<Type>(rank, b.getIndexType()),
                        tensor);
  func::FuncOp &function = formulas[type];
  if (function)
    return get(function.getName());

  std::string name;
  llvm::raw_string_ostream(name)
      << (copies ? "copy_" : "clear_") << rank << "d_" << element;
  function = func::FuncOp::create(loc, name, type);
  function.setPrivate();
  symbols.insert(function);
  b.setInsertionPointToStart(function.addEntryBlock());
  ValueRange arguments = function.getArguments();
  auto formula =
      ElementwiseOp::create(b, tensor, copies ? arguments : ValueRange());
  func::ReturnOp::create(b, formula.getResult());
  b.setInsertionPointToStart(formula.getBody());
  if (copies) {
    YieldOp::create(b, formula.getBody()->getArgument(0));
  } else {
    formula.getSizesMutable().assign(arguments);
    YieldOp::create(b, arith::ConstantOp::create(b, b.getZeroAttr(element)));
  }
  return get(function.getName());
}
