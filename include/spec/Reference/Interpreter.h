//===- Interpreter.h - The f64 reference interpreter ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Defines the right answer for every target. It uses plain loops in f64, and
// shares only the definition of the random numbers with the lowerings.

#ifndef SPEC_REFERENCE_INTERPRETER_H
#define SPEC_REFERENCE_INTERPRETER_H

#include "spec/Dialect/Spec/IR/EntryPoint.h"

#include <vector>

namespace mlir::spec::reference {

/// Kernels compute in f32, and may have this relative error in a probability.
inline constexpr double kTolerance = 1e-4;

/// A dense row-major array, or a scalar. One of the two vectors is in use.
struct Array {
  SmallVector<int64_t> shape;
  std::vector<double> reals;
  std::vector<int64_t> integers;
  /// How far from each real a kernel's may be, where the op computes that.
  std::vector<double> tolerances = {};
};

/// The inputs of an entry point, whose shapes agree with it and each other.
struct Inputs {
  SmallVector<int64_t> getShape(Type type, ArrayRef<Dim> dims) const;

  std::vector<Array> arrays;
  /// The sizes of the extents that are not static.
  llvm::SmallDenseMap<Extent, int64_t> extents;
};

/// Rounds to the nearest number of a float `type`, with ties to even.
double roundTo(double value, Type type);
/// Returns the bits of that number.
uint64_t encodeReal(double value, Type type);
double decodeReal(uint64_t bits, Type type);

/// Gives the bits that `spec.pack` leaves open, those of a NaN and the codes of
/// its group, the values that they have in the reference's result.
void canonicalizeNaNs(PackedType type, Array &packed);

/// Returns the results of `entry`, then the arguments that it updates in place.
SmallVector<EntryPoint::Argument> getOutputs(const EntryPoint &entry);

/// Returns why the reference cannot run `entry`, or nothing if it can.
std::optional<StringRef> findObstacle(const EntryPoint &entry);

/// Runs `entry` and returns an array for each of `getOutputs(entry)`.
std::vector<Array> evaluate(const EntryPoint &entry, const Inputs &inputs);

/// Whether the step of `entry` decides on tokens, one request at a time.
bool decidesTokens(const EntryPoint &entry);

/// Whether f32 rounding could change the outputs of one request. `entry` must
/// decide on tokens.
bool isNearTie(const EntryPoint &entry, const Inputs &inputs, int64_t request);

/// Whether an f32 output is within `tolerance * (1 + |right|)` of the right
/// one, or is the same infinity, or both are NaN.
bool isClose(double actual, double right, double tolerance = kTolerance);

} // namespace mlir::spec::reference

#endif // SPEC_REFERENCE_INTERPRETER_H
