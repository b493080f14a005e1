//===- Kernel.cpp - A function of spec ops becomes a kernel ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Conversion/SpecToKernel/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.cpp.inc"

bool spec::isTileKernel(func::FuncOp function) {
  return isa_and_present<TileLoweringInterface>(
      KernelSource::findStep(function).getOperation());
}

static bool dependsOnDrafts(const Port &port) {
  return port.gives == Extent::Drafts || llvm::any_of(port.dims, [](Dim dim) {
           return dim.extent == Extent::Drafts;
         });
}

FailureOr<int64_t> spec::findKernelDepth(Operation *step) {
  if (auto variant = dyn_cast<SpecializableOpInterface>(step)) {
    if (std::optional<int64_t> depth = variant.getVariantDepth())
      return *depth;
    return step->emitOpError("has no depth; run spec-specialize first");
  }
  return llvm::any_of(cast<PortsOpInterface>(step).getPorts(), dependsOnDrafts)
             ? kMaxDrafts
             : 0;
}

/// A buffer has any strides, except in its dense dimensions.
static Type getKernelType(const KernelSource::Parameter &parameter) {
  auto shaped = dyn_cast<ShapedType>(parameter.type);
  if (!shaped)
    return parameter.type;
  SmallVector<int64_t> strides(shaped.getRank(), ShapedType::kDynamic);
  for (unsigned back : llvm::seq(parameter.denseDims))
    strides.rbegin()[back] =
        llvm::product_of(shaped.getShape().take_back(back));
  // Gathered rows are only bits. As bf16s, some CPUs would convert them.
  Type element = shaped.getElementType();
  if (parameter.extent == Extent::Width)
    element =
        IntegerType::get(element.getContext(), element.getIntOrFloatBitWidth());
  return MemRefType::get(
      shaped.getShape(), element,
      StridedLayoutAttr::get(shaped.getContext(), 0, strides));
}

func::FuncOp spec::replaceByKernel(const KernelSource &source, int64_t depth,
                                   function_ref<void(Request &)> build) {
  func::FuncOp function = source.function;
  kernel::Launch launch;
  launch.entry =
      SpecDialect::EntryAttrHelper(function.getContext()).getAttr(function);
  if (!launch.entry)
    launch.entry = function.getNameAttr();
  launch.depth = depth;

  kernel::Builder b(function);
  auto types = llvm::map_to_vector(source.parameters, getKernelType);
  std::string name = function.getName().str();
  // A program may add symbols, for which names must be unique meanwhile.
  function.setName(name + ".source");
  auto kernel = func::FuncOp::create(b, name, b.getFunctionType(types, {}));
  for (auto [index, parameter] : llvm::enumerate(source.parameters))
    if (parameter.like)
      kernel.setArgAttr(index,
                        kernel::KernelDialect::LikeAttrHelper::getNameStr(),
                        b.getI64IntegerAttr(*parameter.like));
  b.setInsertionPointToStart(kernel.addEntryBlock());

  IRMapping buffers;
  ValueRange rest = kernel.getArguments();
  buffers.map(function.getArguments(), rest);
  rest = rest.drop_front(function.getNumArguments());
  buffers.map(function.front().getTerminator()->getOperands(), rest);
  rest = rest.drop_front(function.getNumResults());
  // The maxima take the place of the logits on both sides.
  for (auto op : function.getOps<ToMaximaOp>())
    buffers.map(op.getLogits(), buffers.lookup(op.getMaxima()));
  for (auto op : function.getOps<FromMaximaOp>())
    buffers.map(op.getLogits(), buffers.lookup(op.getMaxima()));
  for (auto constant : function.getOps<arith::ConstantOp>())
    b.clone(*constant, buffers);

  b.setLoc(source.step->getLoc());
  Request request(b, buffers, launch);
  if (!rest.empty())
    request.temporary = b.wrap(rest.front());
  build(request);
  launch.attachTo(kernel);
  func::ReturnOp::create(b);
  function.erase();
  return kernel;
}
