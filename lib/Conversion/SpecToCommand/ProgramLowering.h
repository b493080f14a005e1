//===- ProgramLowering.h - Turns an entry point into commands -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOCOMMAND_PROGRAMLOWERING_H
#define SPEC_LIB_CONVERSION_SPECTOCOMMAND_PROGRAMLOWERING_H

#include "Kernels.h"
#include "Views.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "spec/Dialect/Command/IR/Command.h"
#include "spec/Dialect/Spec/Analysis/EntryPoint.h"

namespace mlir::spec {

/// Gives each tensor a view, and each call of a kernel a dispatch.
///
/// A kernel writes its result straight to the result's *home*, if it has one:
/// the output, the part of a concatenation, or the loop's next value that it
/// will become. Whatever is not where it is needed is copied there.
class ProgramLowering {
public:
  ProgramLowering(const EntryPoint &entry, command::ProgramOp program,
                  Kernels &kernels, bool remarks);

  LogicalResult run();
  int64_t getNumCopies() const { return numCopies; }

private:
  struct Move {
    View from, to;
  };

  /// A temporary whose padding is zero, for the rows of these requests.
  struct Cleared {
    View view;
    Value rowOffsets;
    Size drafts;
  };

  // Signature.cpp
  void declareSymbols();
  View declare(const EntryPoint::Argument &argument, Value value,
               bool isOutput);

  // ProgramLowering.cpp
  /// Builds what the host computes and checks in `block`.
  void lowerHostOps(Block &block);
  LogicalResult verifySizesAreSteady(Operation *op) const;
  LogicalResult lowerTensorOps(Block &block);
  LogicalResult lower(Operation *op);
  LogicalResult lowerCall(func::CallOp call);
  void lowerElement(ElementOp op);
  void lowerCollapse(tensor::CollapseShapeOp op);
  void lowerInsert(tensor::InsertSliceOp op);
  View placeResult(OpResult result, const KernelSource &kernel);
  View placePadded(OpResult result, const KernelSource &kernel,
                   std::optional<View> home);
  /// Dispatches a formula that gives `result`.
  void dispatch(const KernelSource &kernel, ValueRange inputs,
                const View &result);
  void copy(const View &from, const View &to, StringRef reason);
  /// Copies to all the destinations, as if at the same time.
  void copyAll(SmallVector<Move, 0> moves, StringRef reason);
  View copyOut(const View &from, StringRef reason, bool isDense = false);

  // Loops.cpp
  LogicalResult lowerLoop(scf::ForOp loop);
  /// Whether the loop only inserts slices into the tensor that it carries.
  static bool updatesInPlace(scf::ForOp loop, unsigned position);
  /// Returns a view of the old value of `use`, which its owner may overwrite.
  View takeOver(OpOperand &use, Value result);

  // Homes.cpp
  /// `writer` is the op that would write there first.
  std::optional<View> findHome(Value value, Operation *writer);
  std::optional<View> findHomeThrough(OpOperand &use, Operation *writer);
  View getHome(Value value, Operation *writer);
  View allocate(Value value);
  View getPiece(tensor::ConcatOp op, const View &whole, unsigned index) const;
  View getSlice(OffsetSizeAndStrideOpInterface op, View whole) const;
  /// Returns the buffers that `view` may be in.
  SmallVector<Value> getBuffers(const View &view) const;
  void place(Value value, const View &view);
  /// Whether `op` may overwrite `buffer`, which it reaches through `use`.
  bool isFree(Value buffer, Operation *op, OpOperand *use) const;
  bool isOursToWrite(Value buffer, Operation *op, OpOperand *use) const;

  const EntryPoint &entry;
  const Sizes &sizes;
  Kernels &kernels;
  ViewBuilder b;
  bool remarks;
  int64_t numCopies = 0;
  /// How many ops `findHome` has passed through.
  int lookAhead = 0;

  /// The host's numbers, and the buffers of lists.
  IRMapping scalars;
  DenseMap<Value, View> views, homes;
  /// Where the operands of terminators belong.
  DenseMap<OpOperand *, View> destinations;
  /// The tensors that each buffer holds.
  DenseMap<Value, SmallVector<Value>> residents;
  /// The block whose ops may overwrite a buffer.
  DenseMap<Value, Block *> owners;
  /// The buffer that a loop's result is in, should the loop not run.
  DenseMap<Value, Value> initialBuffers;
  /// Buffers in which a tensor stands in the way of a home.
  DenseSet<Value> blocked;
  SmallVector<Cleared, 0> cleared;
  DenseMap<Operation *, int64_t> positions;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOCOMMAND_PROGRAMLOWERING_H
