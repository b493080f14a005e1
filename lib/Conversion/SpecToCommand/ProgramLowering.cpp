//===- ProgramLowering.cpp - Turns an entry point into commands -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "ProgramLowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "spec/Dialect/Spec/Analysis/Flow.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::spec;

static LogicalResult reportUnsteadySize(Location loc) {
  return emitError(loc, "this tensor's size is computed within a loop, but "
                        "memory is planned before it; use a tensor of the "
                        "greatest size, or compute the size before the loop");
}

ProgramLowering::ProgramLowering(const EntryPoint &entry,
                                 command::ProgramOp program, Kernels &kernels,
                                 bool remarks)
    : entry(entry), sizes(entry.sizes), kernels(kernels),
      b(program.getLoc(), program.getBody(), sizes), remarks(remarks) {}

LogicalResult ProgramLowering::run() {
  func::FuncOp function = entry.function;
  function.walk<WalkOrder::PreOrder>(
      [&](Operation *op) { positions.try_emplace(op, positions.size()); });
  Block &body = function.front();
  MutableArrayRef<OpOperand> results = body.getTerminator()->getOpOperands();

  declareSymbols();
  SmallVector<View, 0> inputs, outputs;
  for (auto [input, value] : llvm::zip(entry.inputs, body.getArguments()))
    inputs.push_back(declare(input, value, /*isOutput=*/false));
  lowerHostOps(body);
  for (auto [output, use] : llvm::zip(entry.outputs, results))
    outputs.push_back(declare(output, use.get(), /*isOutput=*/true));
  b.prologueEnd = arith::ConstantIndexOp::create(b, 0);

  auto withStrides = [&](const View &view) {
    return b.viewArgument(view.buffer, view.element, view.sizes);
  };
  for (auto [view, value] : llvm::zip(inputs, body.getArguments()))
    if (isa<ShapedType, PackedType>(value.getType()))
      place(value, withStrides(view));
  for (auto [view, use] : llvm::zip(outputs, results)) {
    destinations[&use] = withStrides(view);
    owners[view.buffer] = &body;
  }
  if (failed(lowerTensorOps(body)))
    return failure();
  b.setLoc(body.getTerminator()->getLoc());
  SmallVector<Move, 0> moves;
  for (OpOperand &use : results)
    moves.push_back({views.at(use.get()), destinations.at(&use)});
  copyAll(moves, "no kernel could write it straight to the output");
  return success();
}

void ProgramLowering::lowerHostOps(Block &block) {
  auto defineIfSymbol = [&](Value value) {
    std::optional<unsigned> symbol = sizes.findSymbol(value);
    if (symbol && sizes.getSymbols()[*symbol].isUsed)
      b.defineSymbol(*symbol, b.createOrFold<arith::IndexCastOp>(
                                  b.getIndexType(), scalars.lookup(value)));
  };
  if (auto loop = dyn_cast<scf::ForOp>(block.getParentOp()))
    defineIfSymbol(loop.getInductionVar());
  for (Operation &op : block) {
    if (!isHostArithmetic(&op))
      continue;
    b.setLoc(op.getLoc());
    Value result = op.getResult(0);
    if (isa<tensor::DimOp>(op))
      scalars.map(result, b.build(sizes.getInteger(result)));
    else
      b.clone(op, scalars);
    defineIfSymbol(result);
  }
  for (Operation &op : block) {
    b.setLoc(op.getLoc());
    for (const Requirement &requirement : sizes.getRequirements(&op))
      b.require(requirement);
  }
}

LogicalResult ProgramLowering::verifySizesAreSteady(Operation *op) const {
  Shape own;
  for (Value result : op->getResults())
    llvm::append_range(own, sizes.getShape(result));
  if (auto call = dyn_cast<func::CallOp>(op)) {
    Dispatch needs = Dispatch::describe(kernels.get(call.getCallee()).step,
                                        sizes.getExtents(call));
    own.append({needs.count, needs.drafts});
  }
  // A view takes no memory. Should it need a copy, that is reported.
  if (isa<tensor::ExtractSliceOp>(op) ||
      llvm::none_of(own, [&](const Size &s) { return b.variesInLoop(s); }))
    return success();
  return reportUnsteadySize(op->getLoc());
}

LogicalResult ProgramLowering::lowerTensorOps(Block &block) {
  for (Operation &op : block.without_terminator()) {
    if (isHostArithmetic(&op))
      continue;
    b.setLoc(op.getLoc());
    if (failed(verifySizesAreSteady(&op)) || failed(lower(&op)))
      return failure();
  }
  return success();
}

LogicalResult ProgramLowering::lower(Operation *op) {
  if (auto call = dyn_cast<func::CallOp>(op))
    return lowerCall(call);
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return lowerLoop(loop);
  if (!isRearrangement(op) && !isa<AssumeDrawnOp>(op))
    return op->emitOpError("is in no kernel; run spec-fuse and spec-outline");

  Value result = op->getResult(0);
  TypeSwitch<Operation *>(op)
      .Case([&](ElementOp op) { lowerElement(op); })
      .Case([&](tensor::CollapseShapeOp op) { lowerCollapse(op); })
      .Case([&](tensor::InsertSliceOp op) { lowerInsert(op); })
      .Case([&](tensor::EmptyOp) { place(result, allocate(result)); })
      .Case([&](tensor::ExpandShapeOp op) {
        place(result, views.at(op.getSrc())
                          .expand(op.getReassociationIndices(),
                                  sizes.getShape(result)));
      })
      .Case([&](tensor::ExtractSliceOp op) {
        place(result, getSlice(op, views.at(op.getSource())));
      })
      .Case([&](tensor::ConcatOp op) {
        View whole = getHome(result, op);
        for (auto [index, input] : llvm::enumerate(op.getInputs()))
          copy(views.at(input), getPiece(op, whole, index),
               "no kernel could write it straight into the concatenation");
        place(result, whole);
      })
      .Default(
          [&](Operation *) { place(result, views.at(op->getOperand(0))); });
  return success();
}

void ProgramLowering::lowerElement(ElementOp op) {
  Value element = command::ElementOp::create(b, scalars.lookup(op.getList()),
                                             scalars.lookup(op.getIndex()));
  place(op, b.viewArgument(element,
                           getElementTypeOrSelf(getStorageType(op.getType())),
                           sizes.getShape(op)));
}

void ProgramLowering::lowerCollapse(tensor::CollapseShapeOp op) {
  SmallVector<ReassociationIndices> groups = op.getReassociationIndices();
  SmallVector<std::pair<Size, Size>> conditions;
  View source = views.at(op.getSrc());
  b.getUsual(source).collapse(groups, conditions);
  if (!conditions.empty())
    source = copyOut(source, "a reshape joins dimensions that have gaps",
                     /*isDense=*/true);
  conditions.clear();
  place(op, source.collapse(groups, conditions));
  for (const auto &[actual, needed] : conditions)
    b.require({actual, Requirement::Equal, needed,
               describePlace(op) +
                   " joins dimensions of an argument that has gaps between "
                   "them (a stride of {0}, not {1}); pass a contiguous array"});
}

void ProgramLowering::lowerInsert(tensor::InsertSliceOp op) {
  View source = views.at(op.getSource()), dest = views.at(op.getDest());
  // The source's kernel may have written its part already.
  View whole = source.isAt(getSlice(op, dest))
                   ? dest
                   : takeOver(op.getDestMutable(), op);
  copy(source, getSlice(op, whole),
       "no kernel could write it straight into the slice");
  place(op, whole);
}

void ProgramLowering::dispatch(const KernelSource &kernel, ValueRange inputs,
                               const View &result) {
  ExtentSizes extents;
  Port port = StepOpInterface(kernel.step).getPorts().back();
  for (auto [dim, size] : llvm::zip_equal(port.dims, result.sizes))
    extents[dim.extent] = size;
  SmallVector<Value> arguments(inputs);
  arguments.push_back(b.build(result));
  command::DispatchOp::create(
      b, func::FuncOp(kernel.function).getName(),
      b.build(Dispatch::describe(kernel.step, extents).count), b.getIndex(0),
      arguments);
}

void ProgramLowering::copy(const View &from, const View &to, StringRef reason) {
  if (from.isAt(to))
    return;
  dispatch(kernels.getCopy(b.getLoc(), to.sizes.size(), to.element),
           b.build(from), to);
  ++numCopies;
  if (remarks)
    emitRemark(b.getLoc(), "a tensor is copied here: ") << reason;
}

void ProgramLowering::copyAll(SmallVector<Move, 0> moves, StringRef reason) {
  llvm::erase_if(moves, [](Move &move) { return move.from.isAt(move.to); });
  DenseSet<Value> written;
  for (Move &move : moves) {
    written.insert(move.to.buffer);
    if (llvm::any_of(getBuffers(move.from),
                     [&](Value buffer) { return written.contains(buffer); }))
      move.from = copyOut(move.from, "another tensor is to take its place");
  }
  for (const Move &move : moves)
    copy(move.from, move.to, reason);
}

View ProgramLowering::copyOut(const View &from, StringRef reason,
                              bool isDense) {
  View own = b.allocate(from.element, from.sizes, isDense);
  copy(from, own, reason);
  return own;
}

/// Whether a later op could read rows that the kernel leaves unwritten.
static bool exposesPadding(OpResult result, const KernelSource &kernel) {
  Value inner = kernel.step->getBlock()->getTerminator()->getOperand(
      result.getResultNumber());
  return kernel.step->hasTrait<LeavesPadding>() &&
         !llvm::all_of(result.getUsers(), llvm::IsaPred<func::ReturnOp>) &&
         llvm::any_of(StepOpInterface(kernel.step).getPorts(), [&](Port port) {
           return port.value == inner && port.dims[0].extent == Extent::Rows;
         });
}

View ProgramLowering::placeResult(OpResult result, const KernelSource &kernel) {
  Operation *call = result.getOwner();
  const KernelSource::Parameter &parameter =
      kernel.parameters[call->getNumOperands() + result.getResultNumber()];
  std::optional<View> home = findHome(result, call);
  if (home && !b.suits(*home, parameter))
    home.reset();
  if (exposesPadding(result, kernel))
    return placePadded(result, kernel, home);
  return home ? *home : allocate(result);
}

/// Returns the operand of `call` that says which rows each request has.
static Value getRowOffsets(Operation *call, const KernelSource &kernel) {
  SmallVector<Port> ports = StepOpInterface(kernel.step).getPorts();
  Port *port = llvm::find_if(
      ports, [](const Port &own) { return own.name == "row_offsets"; });
  return call->getOperand(cast<BlockArgument>(port->value).getArgNumber());
}

View ProgramLowering::placePadded(OpResult result, const KernelSource &kernel,
                                  std::optional<View> home) {
  auto clear = [&](const View &view) {
    dispatch(kernels.getClear(b.getLoc(), view.sizes.size(), view.element),
             llvm::map_to_vector(view.sizes,
                                 [&](const Size &s) { return b.build(s); }),
             view);
    return view;
  };
  if (home)
    return clear(*home);
  // Layers that write the same rows share one buffer, which is cleared once.
  Operation *call = result.getOwner();
  Value rowOffsets = getRowOffsets(call, kernel);
  Size drafts = sizes.getExtents(call).lookup(Extent::Drafts);
  Shape shape = sizes.getShape(result);
  Type element = getElementTypeOrSelf(result);
  for (const Cleared &own : cleared)
    if (own.rowOffsets == rowOffsets && own.drafts == drafts &&
        own.view.sizes == shape && own.view.element == element &&
        isFree(own.view.buffer, call, /*use=*/nullptr))
      return own.view;
  OpBuilder::InsertionGuard guard(b);
  for (Block *block = call->getBlock(); block != rowOffsets.getParentBlock();
       block = block->getParentOp()->getBlock())
    b.setInsertionPoint(b.getBlock()->getParentOp());
  cleared.push_back({clear(b.allocate(element, shape)), rowOffsets, drafts});
  return cleared.back().view;
}

LogicalResult ProgramLowering::lowerCall(func::CallOp call) {
  KernelSource kernel = kernels.get(call.getCallee());
  Dispatch needs = Dispatch::describe(kernel.step, sizes.getExtents(call));
  SmallVector<Value> arguments;
  for (auto [operand, parameter] :
       llvm::zip(call.getOperands(), kernel.parameters)) {
    if (!isa<ShapedType>(parameter.type)) {
      arguments.push_back(scalars.lookup(operand));
      continue;
    }
    View view = views.at(operand);
    if (!b.suits(view, parameter)) {
      if (llvm::any_of(view.sizes, [&](auto &s) { return b.variesInLoop(s); }))
        return reportUnsteadySize(operand.getLoc());
      view = copyOut(view, "the kernel needs whole, aligned rows",
                     /*isDense=*/parameter.denseDims > 1);
    }
    arguments.push_back(b.build(view));
  }
  for (OpResult result : call.getResults()) {
    place(result, placeResult(result, kernel));
    arguments.push_back(b.build(views.at(result)));
  }
  for (const Dispatch::Temporary &temporary : needs.temporaries)
    arguments.push_back(
        b.build(b.allocate(temporary.type.getElementType(), temporary.shape)));
  Value count = b.build(needs.count);
  command::DispatchOp::create(b, call.getCallee(), count, b.build(needs.drafts),
                              arguments);
  return success();
}
