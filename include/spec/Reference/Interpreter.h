//===- Interpreter.h - The f64 reference interpreter ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Defines the right answer for every target. It uses plain loops in f64, and
// shares only the definition of the random numbers with the lowerings.

#ifndef SPEC_REFERENCE_INTERPRETER_H
#define SPEC_REFERENCE_INTERPRETER_H

#include "spec/Dialect/Spec/Analysis/EntryPoint.h"
#include "llvm/Support/Error.h"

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
  /// Returns nothing for a size that depends on a symbol that is not known.
  std::optional<int64_t> evaluate(const Size &size) const;

  /// The elements of a list are stacked along a new first dimension.
  std::vector<Array> arrays;
  DenseMap<unsigned, int64_t> symbols;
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
SmallVector<EntryPoint::Argument, 0> getOutputs(const EntryPoint &entry);

/// Returns why the reference cannot run `entry`, or nothing if it can.
std::optional<StringRef> findObstacle(const EntryPoint &entry);

/// Reports more drafts than `step` has room for.
llvm::Error checkNumDrafts(StepOpInterface step, int64_t drafts);

struct RunOptions {
  /// Unless it is 0, seeds errors that each op adds to its results, as large as
  /// its tolerances. They show how far a program's later ops may stray. An even
  /// seed gives the opposite errors of the one before it.
  uint64_t noise = 0;
  /// The requests to examine for near-ties, which takes five more evaluations.
  ArrayRef<int64_t> suspects = {};
};

struct Run {
  /// One for each of `getOutputs`.
  std::vector<Array> outputs;
  int64_t numSteps = 0;
  /// The batch of the last op that decides on tokens, or else of the last op.
  int64_t batch = 1;
  bool decidesTokens = false;
  /// The suspects for which f32 rounding could change a decision.
  DenseSet<int64_t> nearTies;
};

/// Runs `entry`, or says which of its requirements the inputs fail.
llvm::Expected<Run> evaluate(const EntryPoint &entry, const Inputs &inputs,
                             const RunOptions &options = {});

/// Whether an f32 output is within `tolerance * (1 + |right|)` of the right
/// one, or is the same infinity, or both are NaN.
bool isClose(double actual, double right, double tolerance = kTolerance);

} // namespace mlir::spec::reference

#endif // SPEC_REFERENCE_INTERPRETER_H
