//===- Check.cpp - Compares outputs with the reference's ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Check.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::spec;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using reference::Array;

static void printPart(raw_ostream &os, const Array &array,
                      ArrayRef<int64_t> shape, int64_t index) {
  if (!shape.empty()) {
    os << '[';
    llvm::interleaveComma(llvm::seq(shape.front()), os, [&](int64_t i) {
      printPart(os, array, shape.drop_front(), index * shape.front() + i);
    });
    os << ']';
  } else if (array.reals.empty()) {
    os << array.integers[index];
  } else if (double real = array.reals[index]; std::isnan(real)) {
    // printf would show a sign, which differs between targets.
    os << "nan";
  } else {
    os << llvm::format("%.9g", static_cast<float>(real));
  }
}

std::string spec::formatPart(const Array &array, ArrayRef<int64_t> shape,
                             int64_t index) {
  std::string text;
  llvm::raw_string_ostream os(text);
  printPart(os, array, shape, index);
  return text;
}

static std::string formatRequest(const Array &array, int64_t request) {
  return formatPart(array, ArrayRef(array.shape).drop_front(), request);
}

static bool agreeAt(int64_t index, const Array &actual, const Array &right) {
  double tolerance = right.tolerances.empty() ? 0 : right.tolerances[index];
  if (right.reals.empty())
    return actual.integers[index] == right.integers[index] || tolerance > 0;
  double x = actual.reals[index], y = right.reals[index];
  if (!std::isfinite(y))
    return reference::isClose(x, y, /*tolerance=*/0);
  return std::abs(x - y) <= tolerance || tolerance == INFINITY;
}

static bool agreeOn(int64_t request, const Array &actual, const Array &right) {
  int64_t size = llvm::product_of(ArrayRef(right.shape).drop_front());
  return llvm::all_of(llvm::seq(request * size, (request + 1) * size),
                      [&](int64_t i) { return agreeAt(i, actual, right); });
}

static Error checkElements(StringRef name, const Array &actual,
                           const Array &right) {
  for (int64_t index : llvm::seq(llvm::product_of(right.shape))) {
    if (agreeAt(index, actual, right))
      continue;
    SmallVector<int64_t> position;
    int64_t rest = index;
    for (int64_t size : llvm::reverse(right.shape)) {
      position.insert(position.begin(), rest % size);
      rest /= size;
    }
    return createStringError(llvm::formatv(
        "'{0}' at [{1}] is {2}, but the reference gives {3}", name,
        llvm::iterator_range(position), formatPart(actual, {}, index),
        formatPart(right, {}, index)));
  }
  return Error::success();
}

/// Widens the tolerances of `right` by how far a run with noise has strayed,
/// in the elements that `counts`. What the noise does not reach stays exact.
static void allowForNoise(Array &right, const Array &noisy,
                          function_ref<bool(int64_t)> counts) {
  constexpr double kMargin = 3;
  right.tolerances.resize(llvm::product_of(right.shape));
  for (auto [index, x, y] : llvm::enumerate(noisy.integers, right.integers))
    if (x != y && counts(index))
      right.tolerances[index] = INFINITY;

  double squares = 0;
  std::vector<std::pair<size_t, double>> gaps;
  for (auto [index, x, y] : llvm::enumerate(noisy.reals, right.reals)) {
    if (x == y || !std::isfinite(x - y) || !counts(index))
      continue;
    gaps.emplace_back(index, std::abs(x - y));
    squares += (x - y) * (x - y);
  }
  // One sample may come close by chance, which all of them do not.
  for (auto [index, gap] : gaps)
    right.tolerances[index] =
        std::max(right.tolerances[index],
                 kMargin * std::max(gap, std::sqrt(squares / gaps.size())));
}

namespace {
/// Compares a call's outputs with the reference's.
class Comparison {
public:
  Comparison(const EntryPoint &entry, const reference::Inputs &inputs,
             std::vector<Array> actual, reference::Run exact)
      : entry(entry), inputs(inputs), actual(std::move(actual)),
        exact(std::move(exact)), described(reference::getOutputs(entry)) {}

  Expected<Agreement> run() {
    for (auto [output, array] : llvm::zip_equal(described, actual))
      if (output.packed)
        reference::canonicalizeNaNs(output.packed, array);
    if (!llvm::errorToBool(checkAllElements()))
      return Agreement{exact.batch, 0};

    if (exact.numSteps > 1)
      if (Error error = runWithNoise())
        return error;
    SmallVector<int64_t> suspects = findDifferingRequests(actual);
    // What is not laid out by request depends on every decision.
    if (suspects.empty()) {
      if (Error error = checkAllElements())
        return error;
      return Agreement{exact.batch, 0};
    }
    Expected<reference::Run> examined =
        reference::evaluate(entry, inputs, {/*noise=*/0, suspects});
    if (!examined)
      return examined.takeError();
    for (int64_t request : suspects)
      if (!unsteady.contains(request) && !examined->nearTies.contains(request))
        return describeDifference(request);
    auto excused = static_cast<int64_t>(suspects.size());
    return Agreement{exact.batch - excused, excused};
  }

private:
  bool isByRequest(const Array &array) const {
    return exact.decidesTokens && array.shape.front() == exact.batch;
  }

  Error checkAllElements() const {
    for (auto [output, own, right] :
         llvm::zip_equal(described, actual, exact.outputs))
      if (Error error = checkElements(output.name, own, right))
        return error;
    return Error::success();
  }

  SmallVector<int64_t> findDifferingRequests(ArrayRef<Array> outputs,
                                             bool onlyIntegers = false) const {
    return llvm::filter_to_vector(llvm::seq(exact.batch), [&](int64_t request) {
      return llvm::any_of(llvm::zip(outputs, exact.outputs), [&](auto pair) {
        auto [own, right] = pair;
        return isByRequest(right) && (!onlyIntegers || right.reals.empty()) &&
               !agreeOn(request, own, right);
      });
    });
  }

  /// An op's tolerance holds for exact operands. In a program the errors of one
  /// op reach the next, and runs with such errors show what comes of them.
  Error runWithNoise() {
    // Of two opposite runs, one crosses any rounding boundary that is near.
    constexpr uint64_t kRuns = 6;
    for (uint64_t seed = 1; seed <= kRuns; ++seed) {
      Expected<reference::Run> noisy =
          reference::evaluate(entry, inputs, {seed});
      if (!noisy)
        return noisy.takeError();
      DenseSet<int64_t> changed(
          llvm::from_range,
          findDifferingRequests(noisy->outputs, /*onlyIntegers=*/true));
      unsteady.insert_range(changed);
      // After another token, a request's numbers say nothing about rounding.
      for (auto [right, own] : llvm::zip_equal(exact.outputs, noisy->outputs)) {
        bool byRequest = isByRequest(right);
        int64_t size = llvm::product_of(ArrayRef(right.shape).drop_front());
        allowForNoise(right, own, [&](int64_t index) {
          return byRequest ? !changed.contains(index / size) : changed.empty();
        });
      }
    }
    return Error::success();
  }

  Error describeDifference(int64_t request) const {
    for (auto [output, own, right] :
         llvm::zip_equal(described, actual, exact.outputs))
      if (isByRequest(right) && !agreeOn(request, own, right))
        return createStringError(
            "'" + output.name + "' of request " + Twine(request) + " is " +
            formatRequest(own, request) + ", but the reference gives " +
            formatRequest(right, request));
    llvm_unreachable("the request differs");
  }

  const EntryPoint &entry;
  const reference::Inputs &inputs;
  std::vector<Array> actual;
  reference::Run exact;
  SmallVector<EntryPoint::Argument, 0> described;
  /// The requests whose decisions the noise has changed.
  DenseSet<int64_t> unsteady;
};
} // namespace

Expected<Agreement> spec::checkOutputs(const EntryPoint &entry,
                                       const reference::Inputs &inputs,
                                       std::vector<Array> outputs) {
  Expected<reference::Run> exact = reference::evaluate(entry, inputs);
  if (!exact)
    return exact.takeError();
  return Comparison(entry, inputs, std::move(outputs), std::move(*exact)).run();
}
