//===- Kernels.h - The kernels that programs dispatch ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOCOMMAND_KERNELS_H
#define SPEC_LIB_CONVERSION_SPECTOCOMMAND_KERNELS_H

#include "mlir/IR/BuiltinOps.h"
#include "spec/Dialect/Spec/Analysis/KernelSource.h"

namespace mlir::spec {

/// The kernels of a module, with those that only move or clear memory.
class Kernels {
public:
  explicit Kernels(ModuleOp module) : symbols(module) {}

  KernelSource get(StringRef name);
  /// Takes a tensor, and returns its copy.
  KernelSource getCopy(Location loc, size_t rank, Type element);
  /// Takes the sizes of a tensor, and returns it full of zeros.
  KernelSource getClear(Location loc, size_t rank, Type element);

private:
  KernelSource getFormula(Location loc, size_t rank, Type element, bool copies);

  SymbolTable symbols;
  DenseMap<Operation *, KernelSource> described;
  DenseMap<FunctionType, func::FuncOp> formulas;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOCOMMAND_KERNELS_H
