//===- Arguments.cpp - Reads and checks the inputs of a run ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Arguments.h"

#include "Npy.h"
#include "mlir/IR/TypeUtilities.h"
#include "spec/Dialect/Spec/IR/Spec.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace mlir::spec;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using reference::Array;
using reference::Inputs;

static Expected<Array> readSource(StringRef name, StringRef source) {
  int64_t integer = 0;
  double real = 0;
  if (llvm::to_integer(source, integer, 10))
    return Array{{}, {}, {integer}};
  // Seeds are 64 bits, which people write unsigned as often as not.
  if (uint64_t bits = 0; name == "seeds" && llvm::to_integer(source, bits, 10))
    return Array{{}, {}, {static_cast<int64_t>(bits)}};
  if (!source.empty() && llvm::to_float(source, real))
    return Array{{}, {real}, {}};
  auto file = llvm::MemoryBuffer::getFile(source);
  if (!file)
    return createStringError("'" + source + "' is no number, and as a file: " +
                             file.getError().message());
  Expected<Array> array = parseNpy((*file)->getBuffer());
  if (!array)
    return llvm::createFileError(source, array.takeError());
  return array;
}

static Error convert(Array &array, Type element) {
  if (isa<FloatType>(element)) {
    llvm::append_range(array.reals, std::exchange(array.integers, {}));
    for (double &value : array.reals)
      value = reference::roundTo(value, element);
    return Error::success();
  }
  if (!array.reals.empty())
    return createStringError("it must hold integers, not floats");
  unsigned bits = element.getIntOrFloatBitWidth();
  for (int64_t value : array.integers)
    if (!llvm::isIntN(bits, value))
      return createStringError(Twine(value) + " does not fit in int" +
                               Twine(bits));
  return Error::success();
}

/// Returns whether `actual` is `size`, whose symbol it sets if it is the first.
static bool bindSize(const Size &size, int64_t actual, Inputs &inputs) {
  if (auto shifted = size.getShiftedSymbol();
      shifted && actual >= std::max<int64_t>(0, shifted->second))
    inputs.symbols.try_emplace(shifted->first, actual - shifted->second);
  return inputs.evaluate(size) == actual;
}

static Error bindShape(Array &array, const EntryPoint &entry,
                       const EntryPoint::Argument &input, Inputs &inputs) {
  Shape shape = input.isScalar() ? Shape() : input.shape;
  if (input.listLength)
    shape.insert(shape.begin(), input.listLength);
  // One number stands for every request's, once the batch is known.
  if (array.shape.empty() && shape.size() == 1 && inputs.evaluate(shape[0])) {
    int64_t batch = *inputs.evaluate(shape[0]);
    array.shape = {batch};
    if (array.reals.empty())
      array.integers.resize(batch, int64_t{array.integers.front()});
    else
      array.reals.resize(batch, double{array.reals.front()});
  }

  if (!llvm::equal(shape, array.shape, [&](const Size &size, int64_t actual) {
        return bindSize(size, actual, inputs);
      }))
    return createStringError(
        llvm::formatv("its shape [{0}] is not {1}, as {2} and the inputs "
                      "before it define that",
                      llvm::make_range(array.shape.begin(), array.shape.end()),
                      entry.format(shape), input.type));
  if (!input.isScalar() || input.shape.empty() ||
      bindSize(input.shape[0], array.integers.front(), inputs))
    return Error::success();
  std::optional<int64_t> known = inputs.evaluate(input.shape[0]);
  return createStringError("it is " + Twine(array.integers.front()) + ", but " +
                           (known ? "the source or an input before it makes "
                                    "that " +
                                        Twine(*known)
                                  : Twine("it gives a size")));
}

static Expected<llvm::StringMap<StringRef>>
parseAssignments(const EntryPoint &entry, ArrayRef<std::string> assignments) {
  auto names = llvm::map_to_vector(
      entry.inputs, [](const auto &input) { return StringRef(input.name); });
  llvm::StringMap<StringRef> sources;
  for (StringRef assignment : assignments) {
    auto [name, source] = assignment.split('=');
    if (!llvm::is_contained(names, name) || source.empty())
      return createStringError("'" + assignment +
                               "' is not name=value for one of the inputs: " +
                               llvm::join(names, ", "));
    if (!sources.try_emplace(name, source).second)
      return createStringError("the input '" + name + "' is given twice");
  }
  return sources;
}

Expected<Inputs> spec::readInputs(const EntryPoint &entry,
                                  ArrayRef<std::string> assignments,
                                  StringRef folder) {
  auto sources = parseAssignments(entry, assignments);
  if (!sources)
    return sources.takeError();

  Inputs inputs;
  for (const EntryPoint::Argument &input : entry.inputs) {
    std::string source = sources->lookup(input.name).str();
    if (source.empty() && folder.empty())
      return createStringError("the input '" + input.name +
                               "' is missing; give " + input.name +
                               "=FILE.npy, or --inputs=FOLDER");
    Expected<Array> array = readSource(
        input.name,
        source.empty() ? (folder + "/" + input.name + ".npy").str() : source);
    Error error = array.takeError();
    if (!error)
      error = convert(*array, getElementTypeOrSelf(input.type));
    if (!error)
      error = bindShape(*array, entry, input, inputs);
    if (error)
      return createStringError("the input '" + input.name +
                               "': " + toString(std::move(error)));
    inputs.arrays.push_back(std::move(*array));
  }
  return inputs;
}
