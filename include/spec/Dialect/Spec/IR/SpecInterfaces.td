//===- SpecInterfaces.td - Op interfaces of the spec dialect --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_SPECINTERFACES_TD
#define SPEC_DIALECT_SPEC_IR_SPECINTERFACES_TD

include "mlir/IR/OpBase.td"

def Spec_PortsOpInterface : OpInterface<"PortsOpInterface"> {
  let cppNamespace = "::mlir::spec";
  let description = [{
    An op that names its operands and results and gives their shapes in terms
    of extents. One description then serves the verifier, the library's table
    and the runtime's argument checks.
  }];
  let methods = [
    InterfaceMethod<"Describes the operands and results.",
      "::llvm::SmallVector<::mlir::spec::Port>", "getPorts">
  ];
  let verify = [{ return ::mlir::spec::detail::verifyPorts($_op); }];
}

def Spec_LogitProcessorOpInterface
    : OpInterface<"LogitProcessorOpInterface", [Spec_PortsOpInterface]> {
  let cppNamespace = "::mlir::spec";
  let description = [{
    An op that maps each row of logits to a row of f32 logits. Its ports list its
    parameters alone: the logits take their shape from the op that finally
    consumes them.
  }];
  let methods = [
    InterfaceMethod<"Returns the logits to process.",
      "::mlir::TypedValue<::mlir::RankedTensorType>", "getLogits">,
    InterfaceMethod<"Returns the offsets of packed rows, or null.",
      "::mlir::TypedValue<::mlir::RankedTensorType>", "getRowOffsets">,
    InterfaceMethod<"Returns the history that the op reads, or null.",
      "::mlir::Value", "findHistory", (ins), [{}], [{
        auto operands = $_op->getOperands();
        auto found = ::llvm::find_if(operands, ::mlir::spec::isHistory);
        return found == operands.end() ? ::mlir::Value() : *found;
      }]>
  ];
}

def Spec_ParameterOpInterface
    : OpInterface<"ParameterOpInterface", [Spec_LogitProcessorOpInterface]> {
  let cppNamespace = "::mlir::spec";
  let description = "A logit processor that takes one number for each request.";
  let methods = [
    InterfaceMethod<"Returns a scalar, or `[B]`.", "::mlir::Value",
      "getParameter">,
    StaticInterfaceMethod<"Returns the values that the parameter may take.",
      "::mlir::spec::ParameterRange", "getRange">
  ];
}

def Spec_StepOpInterface
    : OpInterface<"StepOpInterface", [Spec_PortsOpInterface]> {
  let cppNamespace = "::mlir::spec";
  let description = "An op that has a kernel of its own, unless it is fused.";
  let methods = [
    InterfaceMethod<"Returns the greatest N that its attributes allow, if any.",
      "::std::optional<int64_t>", "getDraftCapacity", (ins), [{}],
      "return ::std::nullopt;">
  ];
}

def Spec_SpecializableOpInterface
    : OpInterface<"SpecializableOpInterface", [Spec_StepOpInterface]> {
  let cppNamespace = "::mlir::spec";
  let description = "A step whose kernels are compiled for a greatest N.";
  let methods = [
    InterfaceMethod<"Returns that N, once it is set.",
      "::std::optional<int64_t>", "getVariantDepth", (ins), [{}],
      "return $_op.getDepth();">,
    InterfaceMethod<"Sets it.", "void", "specialize", (ins "int64_t":$depth),
      [{}], "$_op.setDepth(depth);">
  ];
}

def Spec_RowBlockOpInterface
    : OpInterface<"RowBlockOpInterface", [Spec_StepOpInterface]> {
  let cppNamespace = "::mlir::spec";
  let description = [{
    A step whose kernels are compiled for the number of rows that one pass over
    its weights serves.
  }];
  let methods = [
    InterfaceMethod<"Returns that number, once it is set.",
      "::std::optional<int64_t>", "getVariantRows", (ins), [{}],
      "return $_op.getRows();">,
    InterfaceMethod<"Sets it.", "void", "specialize", (ins "int64_t":$rows),
      [{}], "$_op.setRows(rows);">,
    InterfaceMethod<"Returns the dimensions of its result that count rows.",
      "::llvm::ArrayRef<int64_t>", "getRowShape">
  ];
}

def Spec_FusingOpInterface : OpInterface<"FusingOpInterface"> {
  let cppNamespace = "::mlir::spec";
  let description = [{
    An op whose kernel can also compute some of its neighbours, with the bits
    that their own kernels would give. Each method returns nothing if the
    neighbour can be fused, and otherwise the reason why it cannot.
  }];
  defvar reason = "::std::optional<::llvm::StringRef>";
  let methods = [
    InterfaceMethod<"Judges the op that defines one of its operands.", reason,
      "refuseProducer", (ins "::mlir::OpOperand &":$operand), [{}],
      [{ return "its kernel reads all its operands from memory"; }]>,
    InterfaceMethod<"Judges the only user of one of its results.", reason,
      "refuseConsumer", (ins "::mlir::OpOperand &":$use), [{}],
      [{ return "its kernel writes all its results to memory"; }]>
  ];
}

def Spec_DispatchOpInterface : OpInterface<"DispatchOpInterface"> {
  let cppNamespace = "::mlir::spec";
  let description = "A step whose kernel does not simply run once per request.";
  let methods = [
    InterfaceMethod<"Changes what the defaults have put into `dispatch`.",
      "void", "adjustDispatch",
      (ins "const ::mlir::spec::ExtentSizes &":$extents,
           "::mlir::spec::Dispatch &":$dispatch)>
  ];
}

// Its kernel leaves alone the packed rows that belong to no request. A program
// clears them before a later op can read them.
def Spec_LeavesPadding : NativeOpTrait<"LeavesPadding"> {
  let cppNamespace = "::mlir::spec";
}

def Spec_CacheOpInterface
    : OpInterface<"CacheOpInterface", [Spec_StepOpInterface]> {
  let cppNamespace = "::mlir::spec";
  let description = "An op that finds its rows' slots in a KV cache.";
  let methods = [
    InterfaceMethod<"Returns its operands that locate rows and slots.",
      "::mlir::spec::SlotOperands", "getSlotOperands">
  ];
}

def Spec_FormulaOpInterface : OpInterface<"FormulaOpInterface"> {
  let cppNamespace = "::mlir::spec";
  let description = [{
    An op whose body is a *formula*: scalar code that computes an element of the
    result from the element of each input at the same place.
  }];
  let methods = [
    InterfaceMethod<"Returns the inputs.", "::mlir::OperandRange", "getInputs">,
    InterfaceMethod<"Returns the inputs, for a change.",
      "::mlir::MutableOperandRange", "getInputsMutable">,
    InterfaceMethod<"Returns the list of dimensions of each input.",
      "::mlir::ArrayAttr", "getDims">,
    InterfaceMethod<"Sets those.", "void", "setDimsAttr",
      (ins "::mlir::ArrayAttr":$dims)>
  ];
  let extraSharedClassDeclaration = [{
    ::mlir::Block *getBody() { return &$_op->getRegion(0).front(); }
    ::mlir::RankedTensorType getResultType() {
      return ::llvm::cast<::mlir::RankedTensorType>(
          $_op->getResult(0).getType());
    }
    /// Returns the result's dimension for each of an operand's dimensions.
    ::llvm::SmallVector<int64_t> getOperandDims(unsigned operand) {
      if (operand >= $_op.getDims().size())
        return {};
      return ::llvm::to_vector(::llvm::cast<::mlir::DenseI64ArrayAttr>(
          $_op.getDims()[operand]).asArrayRef());
    }
    /// Whether an operand's first dimension is `kRequestDim`.
    bool isPerRequest(unsigned operand) {
      return ::llvm::is_contained(getOperandDims(operand), kRequestDim);
    }
  }];
  let verify = [{ return ::mlir::spec::detail::verifyInputDims($_op); }];
}

def Spec_DraftSourceOpInterface : OpInterface<"DraftSourceOpInterface"> {
  let cppNamespace = "::mlir::spec";
  let description = "An op whose results are draft tokens.";
  let methods = [
    InterfaceMethod<"Says how the tokens came about.",
      "::mlir::spec::DrawnAttr", "getDrawn">
  ];
}

#endif // SPEC_DIALECT_SPEC_IR_SPECINTERFACES_TD
