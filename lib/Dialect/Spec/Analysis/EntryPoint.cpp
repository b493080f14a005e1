//===- EntryPoint.cpp - The signature of an entry point -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Spec/Analysis/EntryPoint.h"

#include "spec/Dialect/Spec/Analysis/Flow.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::spec;

/// Names reach C headers, symbol tables and PTX.
static bool isIdentifier(StringRef name) {
  return !name.empty() && !llvm::isDigit(name.front()) &&
         llvm::all_of(name,
                      [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

static constexpr StringRef kNameKey = SpecDialect::NameAttrHelper::getNameStr();

namespace {
/// Names a function's arguments and results after the ports that they meet.
class SignatureBuilder {
public:
  SignatureBuilder(func::FuncOp function, const Sizes &sizes) : sizes(sizes) {
    function.walk([&](StepOpInterface step) {
      for (const Port &port : collectPorts(step))
        for (Value source : findSources(port.value))
          portNames.try_emplace(source, port.name);
    });
  }

  /// Keeps the names that the author chose from being given to others.
  LogicalResult reserve(ArrayAttr attributes, ValueRange values) {
    if (!attributes)
      return success();
    for (auto [own, value] :
         llvm::zip(attributes.getAsRange<DictionaryAttr>(), values))
      if (auto name = own.getAs<StringAttr>(kNameKey);
          name && (!isIdentifier(name) || !names.insert(name).second))
        return emitError(value.getLoc(), "spec.name ")
               << name << " must be a C identifier that is not in use";
    return success();
  }

  EntryPoint::Argument describe(Value value, StringAttr chosenName,
                                StringRef fallback) {
    SmallVector<Value> sources = findSources(value);
    StringRef stem =
        sources.empty() ? fallback : portNames.lookup_or(sources[0], fallback);
    std::string name = (chosenName ? chosenName.strref() : stem).str();
    for (int &suffix = suffixes.try_emplace(stem, 2).first->second;
         !chosenName && !names.insert(name).second; ++suffix)
      name = (stem + "_" + Twine(suffix)).str();

    auto list = dyn_cast<ListType>(value.getType());
    Type type = list ? list.getElementType() : value.getType();
    return EntryPoint::Argument{name,
                                getStorageType(type),
                                getShape(value),
                                list ? list.getLength() : 0,
                                stem.ends_with("tokens") ||
                                        isa<BlockArgument>(value)
                                    ? getDeclaredOrigin(value)
                                    : DrawnAttr(),
                                dyn_cast<PackedType>(type)};
  }

private:
  Shape getShape(Value value) const {
    if (isa<FloatType>(value.getType()))
      return {};
    if (!value.getType().isInteger())
      return sizes.getShape(value);
    Size size = sizes.getInteger(value);
    if (size.hasSymbol([&](unsigned symbol) {
          return !sizes.getSymbols()[symbol].isUsed;
        }))
      return {};
    return {size};
  }

  const Sizes &sizes;
  DenseMap<Value, StringRef> portNames;
  llvm::StringSet<> names;
  llvm::StringMap<int> suffixes;
};
} // namespace

FailureOr<EntryPoint> EntryPoint::analyze(func::FuncOp function) {
  if (!isIdentifier(function.getName()))
    return function.emitError("an entry point's name must be a C identifier");
  if (failed(verifyIsProgram(function)))
    return failure();
  FailureOr<Sizes> sizes = Sizes::analyze(function);
  if (failed(sizes))
    return failure();

  EntryPoint entry{function, std::move(*sizes), {}, {}};
  SignatureBuilder builder(function, entry.sizes);
  ValueRange results = function.front().getTerminator()->getOperands();
  if (failed(builder.reserve(function.getAllArgAttrs(),
                             function.getArguments())) ||
      failed(builder.reserve(function.getAllResultAttrs(), results)))
    return failure();
  for (auto [index, argument] : llvm::enumerate(function.getArguments()))
    entry.inputs.push_back(builder.describe(
        argument, function.getArgAttrOfType<StringAttr>(index, kNameKey),
        "input"));
  for (auto [index, result] : llvm::enumerate(results))
    entry.outputs.push_back(builder.describe(
        result, function.getResultAttrOfType<StringAttr>(index, kNameKey),
        "output"));
  return entry;
}

std::string EntryPoint::format(const Shape &shape) const {
  auto texts = llvm::map_to_vector(
      shape, [&](const Size &size) { return sizes.format(size); });
  return "[" + llvm::join(texts, ", ") + "]";
}
