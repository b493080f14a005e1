//===- Views.h - Tensors as parts of buffers ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOCOMMAND_VIEWS_H
#define SPEC_LIB_CONVERSION_SPECTOCOMMAND_VIEWS_H

#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"
#include "spec/Dialect/Spec/Analysis/KernelSource.h"
#include "spec/Dialect/Spec/Analysis/Sizes.h"

namespace mlir::spec {

/// Where the elements of a tensor are.
struct View {
  /// Lays `sizes` out in order, with `rowLength` elements from row to row.
  static View getDense(Value buffer, Type element, const Shape &sizes,
                       const Size &rowLength);

  int64_t getElementBytes() const {
    return element.getIntOrFloatBitWidth() / 8;
  }
  bool isAt(const View &other) const;

  View slice(size_t dim, const Size &first, const Size &count,
             int64_t step = 1) const;
  View expand(ArrayRef<ReassociationIndices> groups, const Shape &shape) const;
  /// The result is right if the two strides of each of `conditions` are equal.
  View collapse(ArrayRef<ReassociationIndices> groups,
                SmallVectorImpl<std::pair<Size, Size>> &conditions) const;

  Value buffer;
  Type element;
  /// In elements, as the strides are.
  Size offset;
  Shape sizes, strides;
};

/// Builds the commands that compute sizes, and that make views and buffers.
class ViewBuilder : public ImplicitLocOpBuilder {
public:
  ViewBuilder(Location loc, Block *program, const Sizes &sizes);

  void defineSymbol(unsigned symbol, Value value) { values[symbol] = value; }
  /// Returns a symbol for a stride or offset that is known only at run time.
  /// `usual` is its value if the caller's arrays have no gaps.
  Size addLayoutSymbol(Value value, const Size &usual);
  /// Replaces those symbols by their usual values.
  Size getUsual(const Size &size) const;
  View getUsual(View view) const;
  bool variesInLoop(const Size &size) const;

  Value getIndex(int64_t constant);
  Value build(const Size &size);
  Value build(const View &view);
  void require(const Requirement &requirement);

  /// Views the whole of an argument.
  View viewArgument(Value buffer, Type element, const Shape &shape);
  /// Returns a temporary. Long rows start at multiples of a GPU's sector,
  /// unless it `isDense`.
  View allocate(Type element, const Shape &shape, bool isDense = false);
  View layOutTemporary(Value buffer, Type element, const Shape &shape) const;

  /// Whether a kernel can take `view` as `parameter`, unless the caller's own
  /// strides forbid it.
  bool suits(const View &view, const KernelSource::Parameter &parameter) const;

  /// The sizes of temporaries are computed before this op.
  Operation *prologueEnd = nullptr;

private:
  Block *program;
  const Sizes &sizes;
  /// By symbol. Those of the layout follow those of `sizes`.
  SmallVector<Value> values;
  SmallVector<Size, 0> usualValues;
  DenseMap<int64_t, Value> constants;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOCOMMAND_VIEWS_H
