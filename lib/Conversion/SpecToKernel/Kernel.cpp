//===- Kernel.cpp - An entry point becomes a kernel -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Conversion/SpecToKernel/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.cpp.inc"

bool spec::isTileKernel(func::FuncOp function) {
  // A head and its step each get a copy of the function. The head's has rows.
  if (LinearOp linear = findLinear(function); linear && linear.getRows())
    return true;
  return !function.getOps<StepOpInterface>().empty() &&
         llvm::all_of(function.getOps<StepOpInterface>(), [](Operation *step) {
           return isa<TileLoweringInterface>(step);
         });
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

static int64_t getStride(Dim dim, ShapedType type) {
  if (dim.extent == Extent::KeySize)
    return type.getShape().back();
  return hasUnitStride(dim.extent) ? 1 : ShapedType::kDynamic;
}

/// A buffer has any strides, except where the extent fixes one.
static Type getKernelType(const EntryPoint::Argument &argument) {
  auto shaped = dyn_cast<ShapedType>(argument.type);
  if (!shaped)
    return argument.type;
  SmallVector<int64_t> strides;
  for (Dim dim : argument.dims)
    strides.push_back(getStride(dim, shaped));
  // Gathered rows are only bits. As bf16s, some CPUs would convert them.
  Type element = shaped.getElementType();
  if (argument.dims.back().extent == Extent::Width)
    element =
        IntegerType::get(element.getContext(), element.getIntOrFloatBitWidth());
  return MemRefType::get(
      shaped.getShape(), element,
      StridedLayoutAttr::get(shaped.getContext(), 0, strides));
}

func::FuncOp spec::replaceByKernel(const EntryPoint &entry, int64_t depth,
                                   function_ref<void(Request &)> build) {
  func::FuncOp function = entry.function;
  kernel::Launch launch;
  launch.entry =
      SpecDialect::EntryAttrHelper(function.getContext()).getAttr(function);
  if (!launch.entry)
    launch.entry = function.getNameAttr();
  launch.depth = depth;

  kernel::Builder b(function);
  auto types = llvm::map_to_vector(entry.getKernelArguments(), getKernelType);
  std::string name = function.getName().str();
  // A program may add symbols, for which names must be unique meanwhile.
  function.setName(name + ".source");
  auto kernel = func::FuncOp::create(b, name, b.getFunctionType(types, {}));
  for (auto [index, input] : llvm::enumerate(entry.inputs))
    if (input.like)
      kernel.setArgAttr(index,
                        kernel::KernelDialect::LikeAttrHelper::getNameStr(),
                        b.getI64IntegerAttr(*input.like));
  b.setInsertionPointToStart(kernel.addEntryBlock());

  IRMapping buffers;
  unsigned numInputs = function.getNumArguments();
  buffers.map(function.getArguments(),
              kernel.getArguments().take_front(numInputs));
  buffers.map(function.front().getTerminator()->getOperands(),
              kernel.getArguments().drop_front(numInputs));
  if (LinearOp head = entry.head)
    buffers.map(head.getY(), kernel.getArguments().back());
  for (auto constant : function.getOps<arith::ConstantOp>())
    b.clone(*constant, buffers);

  b.setLoc(entry.step->getLoc());
  Request request(b, buffers, launch);
  if (!entry.temporaries.empty())
    request.temporary = b.wrap(kernel.getArguments().back());
  build(request);
  launch.attachTo(kernel);
  func::ReturnOp::create(b);
  function.erase();
  return kernel;
}
