//===- SizeSolver.cpp - Symbols, and the equations on them ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "SizeSolver.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::spec;

bool spec::isHostArithmetic(Operation *op) {
  if (auto comparison = dyn_cast<arith::CmpIOp>(op);
      comparison && comparison.getPredicate() >= arith::CmpIPredicate::ult)
    return false;
  auto isCondition = [](Type type) { return type.isInteger(1); };
  if (!isa<arith::CmpIOp, arith::SelectOp, arith::ConstantOp>(op) &&
      llvm::any_of(op->getOperandTypes(), isCondition))
    return false;
  // An i64 is a seed, which only passes through.
  if (llvm::any_of(op->getOperandTypes(),
                   [](Type t) { return t.isInteger(64); }))
    return false;
  if (!isa<arith::AddIOp, arith::CmpIOp, arith::ConstantOp, arith::DivSIOp,
           arith::IndexCastOp, arith::MaxSIOp, arith::MinSIOp, arith::MulIOp,
           arith::RemSIOp, arith::SelectOp, arith::SubIOp, tensor::DimOp>(op))
    return false;
  Type type = op->getResultTypes().front();
  return type.isIndex() || type.isInteger(32) || type.isF32() ||
         (isCondition(type) && isa<arith::CmpIOp, arith::ConstantOp>(op));
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

FailureOr<Sizes> Sizes::analyze(func::FuncOp entry) {
  return SizeSolver(entry).run();
}

Size Sizes::resolve(const Size &size) const {
  return size.substitute([&](unsigned symbol) { return solutions[symbol]; });
}

Shape Sizes::getShape(Value tensor) const {
  Shape shape = shapes.at(tensor);
  for (Size &size : shape)
    size = resolve(size);
  return shape;
}

Size Sizes::getInteger(OpFoldResult integer) const {
  if (auto value = dyn_cast<Value>(integer))
    return resolve(integers.at(value));
  return cast<IntegerAttr>(cast<Attribute>(integer)).getInt();
}

std::optional<unsigned> Sizes::findSymbol(Value integer) const {
  auto shifted = integers.lookup(integer).getShiftedSymbol();
  if (shifted && symbols[shifted->first].computed == integer)
    return shifted->first;
  return std::nullopt;
}

ArrayRef<Requirement> Sizes::getRequirements(Operation *op) const {
  const auto *found = requirements.find(op);
  return found == requirements.end() ? ArrayRef<Requirement>() : found->second;
}

ExtentSizes Sizes::getExtents(Operation *op) const {
  ExtentSizes own = extents.at(op);
  for (auto &[extent, size] : own)
    size = resolve(size);
  return own;
}

std::string Sizes::format(const Size &size) const {
  return size.format(
      [&](unsigned symbol) { return StringRef(symbols[symbol].name); });
}

//===----------------------------------------------------------------------===//
// SizeSolver
//===----------------------------------------------------------------------===//

Size SizeSolver::addSymbol(Value computed) {
  sizes.symbols.emplace_back().computed = computed;
  return sizes.solutions.emplace_back(Size::getSymbol(sizes.solutions.size()));
}

Size SizeSolver::useInteger(OpFoldResult integer) {
  auto value = dyn_cast<Value>(integer);
  Size size = value ? sizes.integers.at(value) : sizes.getInteger(integer);
  for (const auto &[factors, coefficient] : size.getTerms())
    for (unsigned symbol : factors)
      sizes.symbols[symbol].isUsed = true;
  return size;
}

std::string spec::describePlace(Operation *op) {
  std::string text = "'" + op->getName().getStringRef().str() + "'";
  if (auto place = op->getLoc()->findInstanceOf<FileLineColLoc>())
    text += " on line " + std::to_string(place.getLine());
  return text;
}

void SizeSolver::require(Size left, Requirement::Relation relation, Size right,
                         const Twine &need) {
  Size a = sizes.resolve(left), b = sizes.resolve(right);
  if (a == b)
    return;
  auto findGiven = [&](const Size &size) -> int64_t {
    auto shifted = size.getShiftedSymbol();
    return shifted && !sizes.symbols[shifted->first].computed
               ? static_cast<int64_t>(shifted->first)
               : -1;
  };
  // The earlier argument gives the symbol that stays.
  if (findGiven(a) < findGiven(b))
    std::swap(a, b);
  int64_t solved = findGiven(a), kept = findGiven(b);
  if (relation == Requirement::Equal && solved > kept &&
      (kept >= 0 || b.getConstant() >= 0)) {
    Size solution = b - (a - Size::getSymbol(solved));
    for (Size &size : sizes.solutions)
      if (size.hasSymbol([&](unsigned symbol) { return symbol == solved; }))
        size = size.substitute([&](unsigned) { return solution; });
    return;
  }
  sizes.requirements[owner].push_back(
      {std::move(left), relation, std::move(right),
       (describePlace(current) + " needs " + need).str()});
}

void SizeSolver::nameSymbols() {
  llvm::StringSet<> names;
  auto giveName = [&](Sizes::Symbol &symbol, StringRef letter) {
    symbol.name = letter.str();
    for (int suffix = 2; !names.insert(symbol.name).second; ++suffix)
      symbol.name = (letter + Twine(suffix)).str();
  };
  for (const Sighting &sighting : llvm::concat<Sighting>(sure, vague)) {
    auto shifted = sizes.resolve(sighting.size).getShiftedSymbol();
    if (!shifted || sizes.symbols[shifted->first].computed)
      continue;
    auto [number, shift] = *shifted;
    Sizes::Symbol &symbol = sizes.symbols[number];
    if (symbol.name.empty()) {
      // From now on the symbol is the extent itself: N, and not N+1.
      for (Size &size : sizes.solutions)
        if (size.hasSymbol([&, n = number](unsigned own) { return own == n; }))
          size = size - shift;
      shift = 0;
      StringRef letter = getLetter(sighting.extent);
      if (!names.contains(letter))
        symbol.extent = sighting.extent;
      giveName(symbol, letter);
    }
    if (int64_t limit = getLimit(sighting.extent); limit != INT64_MAX)
      symbol.limit = std::min(symbol.limit, limit - shift);
  }

  SmallVector<bool> isUsed(sizes.symbols.size());
  for (auto [symbol, solution] : llvm::zip(sizes.symbols, sizes.solutions))
    if (auto shifted = solution.getShiftedSymbol(); shifted && symbol.isUsed)
      isUsed[shifted->first] = true;
  for (auto [symbol, used] : llvm::zip(sizes.symbols, isUsed)) {
    symbol.isUsed = used;
    if (used && symbol.name.empty())
      giveName(symbol, symbol.computed ? "i" : "n");
  }
}

/// Drops the requirements that always hold, and reports one that never does.
LogicalResult SizeSolver::settleRequirements() {
  auto isNeverNegative = [&](const Size &size) {
    return llvm::all_of(size.getTerms(),
                        [](const auto &term) { return term.second > 0; }) &&
           !size.hasSymbol([&](unsigned symbol) {
             return static_cast<bool>(sizes.symbols[symbol].computed);
           });
  };
  for (auto &[op, own] : sizes.requirements) {
    SmallVector<Requirement, 0> open;
    for (Requirement &requirement : own) {
      requirement.left = sizes.resolve(requirement.left);
      requirement.right = sizes.resolve(requirement.right);
      Size room = requirement.right - requirement.left;
      bool isBound = requirement.relation == Requirement::AtMost;
      if (room == 0 || (isBound && isNeverNegative(room)))
        continue;
      if (!room.getConstant()) {
        open.push_back(std::move(requirement));
        continue;
      }
      return op->emitError(llvm::formatv(
          /*Validate=*/false, requirement.message.c_str(),
          sizes.format(requirement.left), sizes.format(requirement.right)));
    }
    own = std::move(open);
  }
  return success();
}

FailureOr<Sizes> SizeSolver::run() {
  for (BlockArgument argument : entry.getArguments()) {
    if (argument.getType().isInteger())
      sizes.integers[argument] = addSymbol(nullptr);
    auto type = dyn_cast<ShapedType>(getStorageType(argument.getType()));
    if (!type)
      continue;
    Shape &shape = sizes.shapes[argument];
    for (int64_t size : type.getShape()) {
      shape.push_back(ShapedType::isStatic(size) ? size : addSymbol(nullptr));
      if (ShapedType::isDynamic(size))
        sizes.symbols.back().isUsed = true;
    }
  }
  if (failed(visit(entry.front())))
    return failure();
  nameSymbols();
  if (failed(settleRequirements()))
    return failure();
  return std::move(sizes);
}
