//===- SizeRules.cpp - What each op says of sizes -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "SizeSolver.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "spec/Dialect/Spec/Analysis/Flow.h"
#include "spec/Dialect/Spec/Analysis/KernelSource.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::spec;

/// Polynomials that are multiplied again and again would grow without bound.
static bool isSimple(const Size &size) {
  return size.getTerms().size() <= 32 && size.getDegree() <= 8;
}

static ArrayRef<int64_t> getStaticShape(Value tensor) {
  return cast<ShapedType>(getStorageType(tensor.getType())).getShape();
}

void SizeSolver::define(Value result, Shape shape) {
  for (auto [size, fixed] : llvm::zip_equal(shape, getStaticShape(result))) {
    if (ShapedType::isDynamic(fixed))
      continue;
    require(size, Requirement::Equal, fixed,
            "a size of {1}, as its type says, but has {0}");
    size = fixed;
  }
  sizes.shapes[result] = std::move(shape);
}

void SizeSolver::requireSameShapes(const Shape &a, const Shape &b,
                                   const Twine &need) {
  for (auto [dim, x, y] : llvm::enumerate(a, b))
    require(x, Requirement::Equal, y,
            need + ", but dimension " + Twine(dim) + " is {0} and {1}");
}

void SizeSolver::visitArithmetic(Operation *op) {
  Value result = op->getResult(0);
  if (isa<FloatType>(result.getType()))
    return;
  auto get = [&](int index) {
    return sizes.integers.at(op->getOperand(index));
  };
  std::optional<Size> size = getConstantIntValue(result);
  if (auto dim = dyn_cast<tensor::DimOp>(op))
    size = sizes.shapes.at(dim.getSource())[*dim.getConstantIndex()];
  else if (isa<arith::IndexCastOp>(op))
    size = get(0);
  else if (isa<arith::AddIOp>(op))
    size = get(0) + get(1);
  else if (isa<arith::SubIOp>(op))
    size = get(0) - get(1);
  else if (isa<arith::MulIOp>(op))
    size = get(0) * get(1);
  sizes.integers[result] = size && isSimple(*size) ? *size : addSymbol(result);
}

void SizeSolver::visitSlice(OffsetSizeAndStrideOpInterface op, Value whole,
                            Value part) {
  llvm::SmallBitVector dropped = getDroppedDims(op);
  Shape shape, room = sizes.shapes.at(whole);
  for (auto [dim, start, count] :
       llvm::enumerate(op.getMixedOffsets(), op.getMixedSizes())) {
    Size offset = useInteger(start), size = useInteger(count);
    require(0, Requirement::AtMost, offset, "an offset of 0 or more, not {1}");
    require(0, Requirement::AtMost, size, "a size of 0 or more, not {1}");
    require(offset + (size - 1) * op.getStaticStride(dim) + 1,
            Requirement::AtMost, room[dim],
            "{0} elements along dimension " + Twine(dim) + ", but has {1}");
    if (!dropped[dim])
      shape.push_back(size);
  }
  if (part.getDefiningOp() == op)
    return define(part, shape);
  requireSameShapes(sizes.shapes.at(part), shape,
                    "a source of the slice's shape");
  define(op->getResult(0), room);
}

void SizeSolver::visitRearrangement(Operation *op) {
  Value result = op->getResult(0);
  auto useAll = [&](ArrayRef<OpFoldResult> integers) {
    Shape shape;
    for (OpFoldResult integer : integers)
      require(0, Requirement::AtMost, shape.emplace_back(useInteger(integer)),
              "a size of 0 or more, not {1}");
    return shape;
  };
  auto collapse = [](const Shape &shape,
                     ArrayRef<ReassociationIndices> groups) {
    Shape collapsed;
    for (const ReassociationIndices &group : groups)
      collapsed.push_back(
          getProduct(ArrayRef(shape).slice(group.front(), group.size())));
    return collapsed;
  };
  TypeSwitch<Operation *>(op)
      .Case([&](tensor::EmptyOp op) { define(op, useAll(op.getMixedSizes())); })
      .Case([&](tensor::ExtractSliceOp op) {
        visitSlice(op, op.getSource(), result);
      })
      .Case([&](tensor::InsertSliceOp op) {
        visitSlice(op, op.getDest(), op.getSource());
      })
      .Case([&](tensor::CollapseShapeOp op) {
        define(result, collapse(sizes.shapes.at(op.getSrc()),
                                op.getReassociationIndices()));
      })
      .Case([&](tensor::ExpandShapeOp op) {
        Shape shape = useAll(op.getMixedOutputShape());
        requireSameShapes(sizes.shapes.at(op.getSrc()),
                          collapse(shape, op.getReassociationIndices()),
                          "as many elements after as before");
        define(result, shape);
      })
      .Case([&](tensor::ConcatOp op) {
        Shape shape = sizes.shapes.at(op.getInputs().front());
        for (Value input : op.getInputs().drop_front()) {
          Shape own = sizes.shapes.at(input);
          own[op.getDim()] = shape[op.getDim()] =
              shape[op.getDim()] + own[op.getDim()];
          requireSameShapes(shape, own, "inputs that differ in one size alone");
        }
        define(result, shape);
      })
      .Case([&](ElementOp op) {
        Size index = useInteger(op.getIndex());
        require(0, Requirement::AtMost, index,
                "an index of 0 or more, not {1}");
        require(index, Requirement::AtMost,
                op.getList().getType().getLength() - 1,
                "an index of at most {1}, not {0}");
        define(result, sizes.shapes.at(op.getList()));
      })
      .Default([&](Operation *) {
        define(result, sizes.shapes.at(op->getOperand(0)));
      });
}

void SizeSolver::visitFormula(FormulaOpInterface op) {
  SmallVector<std::optional<Size>> found(op.getResultType().getRank());
  if (auto elementwise = dyn_cast<ElementwiseOp>(*op))
    for (auto [dim, size] :
         llvm::zip_equal(elementwise.getSizedDims(), elementwise.getSizes())) {
      found[dim] = useInteger(size);
      require(0, Requirement::AtMost, *found[dim],
              "a size of 0 or more, not {1}");
    }
  for (auto [index, input] : llvm::enumerate(op.getInputs())) {
    for (auto [own, dim] : llvm::enumerate(op.getOperandDims(index))) {
      if (dim == kRequestDim)
        continue;
      Size size = sizes.shapes.at(input)[own];
      require(found[dim].value_or(size), Requirement::Equal, size,
              "operands of one shape, but dimension " + Twine(dim) +
                  " is {0} and {1}");
      found[dim] = size;
    }
  }
  Shape shape;
  for (auto [size, fixed] : llvm::zip(found, op.getResultType().getShape()))
    shape.push_back(size.value_or(fixed));
  define(op->getResult(0), shape);
}

LogicalResult SizeSolver::visitStep(Operation *step) {
  SmallVector<Port> ports = collectPorts(step);
  // A formula has related its sizes itself.
  auto isShared = [](Dim dim) {
    return !isStatic(dim.extent) &&
           (dim.extent < Extent::Axis0 || dim.extent > Extent::Axis4);
  };
  ExtentSizes extents;
  llvm::SmallDenseMap<Extent, StringRef> givers;
  auto meet = [&](const Port &port, Extent extent, const Size &size) {
    auto [known, isFirst] = extents.try_emplace(extent, size);
    StringRef giver = givers.try_emplace(extent, port.name).first->second;
    StringRef meaning = getMeaning(extent);
    if (isFirst)
      require(0, Requirement::AtMost, size,
              "a " + meaning + " of 0 or more, but '" + giver + "' gives {1}");
    else
      require(known->second, Requirement::Equal, size,
              "one " + meaning + ", but '" + giver + "' gives {0} and '" +
                  port.name + "' gives {1}");
  };
  for (const Port &port : ports) {
    if (port.gives)
      meet(port, *port.gives, useInteger(port.value));
    for (auto [index, dim] : llvm::enumerate(port.dims)) {
      int64_t fixed = getStaticShape(port.value)[index];
      if (!isShared(dim))
        continue;
      if (port.value.getDefiningOp() != step)
        meet(port, dim.extent, sizes.shapes.at(port.value)[index] - dim.offset);
      else if (ShapedType::isStatic(fixed))
        meet(port, dim.extent, fixed - dim.offset);
    }
  }

  for (const Port &port : ports) {
    if (port.value.getDefiningOp() != step || isa<FormulaOpInterface>(step))
      continue;
    Shape shape;
    for (auto [dim, fixed] : llvm::zip(port.dims, getStaticShape(port.value))) {
      if (ShapedType::isDynamic(fixed) && !extents.contains(dim.extent))
        return step->emitOpError("has no operand that gives the ")
               << getMeaning(dim.extent) << " of '" << port.name << "'";
      shape.push_back(ShapedType::isDynamic(fixed)
                          ? extents.at(dim.extent) + dim.offset
                          : fixed);
    }
    sizes.shapes[port.value] = shape;
  }

  auto &sightings = extents.contains(Extent::Drafts) ? sure : vague;
  for (const Port &port : ports) {
    if (port.gives)
      sightings.push_back({extents.at(*port.gives), *port.gives});
    for (Dim dim : port.dims)
      if (isShared(dim))
        sightings.push_back({extents.at(dim.extent), dim.extent});
  }
  for (const auto &[extent, size] : extents)
    if (getLimit(extent) != INT64_MAX && !size.getShiftedSymbol())
      require(size, Requirement::AtMost, getLimit(extent),
              "a " + getMeaning(extent) + " of at most {1}, not {0}");
  for (Requirement &own : Dispatch::describe(step, extents).requirements)
    require(own.left, own.relation, own.right, own.message);
  sizes.extents[step] = std::move(extents);
  return success();
}

LogicalResult SizeSolver::visitLoop(scf::ForOp loop) {
  sizes.integers[loop.getInductionVar()] = addSymbol(loop.getInductionVar());
  for (auto [init, carried, result] : llvm::zip_equal(
           loop.getInitArgs(), loop.getRegionIterArgs(), loop.getResults())) {
    Shape shape = sizes.shapes.at(init);
    sizes.shapes[carried] = shape;
    sizes.shapes[result] = shape;
  }
  if (failed(visit(*loop.getBody())))
    return failure();
  // Only the body can check what depends on the counter.
  current = loop;
  owner = loop.getBody()->getTerminator();
  for (auto [init, next] :
       llvm::zip_equal(loop.getInitArgs(), loop.getYieldedValues()))
    requireSameShapes(sizes.shapes.at(init), sizes.shapes.at(next),
                      "each carried tensor to keep its shape (start with room "
                      "for all, and use tensor.insert_slice)");
  return success();
}

LogicalResult SizeSolver::visitCall(func::CallOp call) {
  auto kernel = functions.lookupNearestSymbolFrom<func::FuncOp>(
      call, call.getCalleeAttr());
  auto copy = [&](ValueRange from, ValueRange to) {
    for (auto [source, target] : llvm::zip_equal(from, to)) {
      if (sizes.integers.contains(source))
        sizes.integers.insert_or_assign(target, sizes.integers.lookup(source));
      if (sizes.shapes.contains(source))
        sizes.shapes.insert_or_assign(target, sizes.shapes.lookup(source));
    }
  };
  copy(call.getOperands(), kernel.getArguments());
  if (failed(visit(kernel.front())))
    return failure();
  copy(kernel.front().getTerminator()->getOperands(), call.getResults());
  sizes.extents.insert_or_assign(
      call, sizes.extents.lookup(KernelSource::findStep(kernel)));
  return success();
}

LogicalResult SizeSolver::visit(Block &block) {
  bool isInEntry = entry->isAncestor(block.getParentOp());
  for (Operation &op : block.without_terminator()) {
    current = &op;
    owner = isInEntry ? &op : owner;
    if (auto formula = dyn_cast<FormulaOpInterface>(op))
      visitFormula(formula);
    LogicalResult visited = success();
    if (isHostArithmetic(&op)) {
      visitArithmetic(&op);
    } else if (isRearrangement(&op) || isa<AssumeDrawnOp>(op)) {
      visitRearrangement(&op);
    } else if (isa<StepOpInterface>(op)) {
      visited = visitStep(&op);
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      visited = visitLoop(loop);
    } else if (auto call = dyn_cast<func::CallOp>(op)) {
      visited = visitCall(call);
    } else if (isa<LogitProcessorOpInterface, FromMaximaOp, ToMaximaOp>(op)) {
      // These keep their rows, and have a static number of columns.
      Shape shape = sizes.shapes.at(op.getOperand(0));
      shape.back() = getVocabulary(op.getResult(0));
      define(op.getResult(0), shape);
    }
    if (failed(visited))
      return failure();
    for (Value result : op.getResults())
      if (!llvm::all_of(sizes.shapes.lookup(result), isSimple))
        return op.emitOpError("has a size that is made of too many others; "
                              "give more of its tensors static sizes");
  }
  return success();
}
