//===- SpecBase.td - What the ops of the spec dialect share ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_SPECBASE_TD
#define SPEC_DIALECT_SPEC_IR_SPECBASE_TD

include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "spec/Dialect/Spec/IR/Ports.td"
include "spec/Dialect/Spec/IR/SpecAttributes.td"
include "spec/Dialect/Spec/IR/SpecInterfaces.td"
include "spec/Dialect/Spec/IR/SpecTypes.td"

class Spec_Floats<list<int> ranks> : Spec_Tensor<[F32, F16, BF16], ranks>;
class Spec_Ids<list<int> ranks> : Spec_Tensor<[I32, I64], ranks>;
class Spec_I32s<int rank> : Spec_Tensor<[I32], [rank]>;
class Spec_F32s<int rank> : Spec_Tensor<[F32], [rank]>;

// State that an op only reads. It is a memref where another op updates it.
class Spec_State<list<Type> elements, int rank> : AnyTypeOf<
    [Spec_Tensor<elements, [rank]>, Spec_MemRef<elements, [rank]>], "",
    "::mlir::ShapedType">;

// Reading such state is an effect only if it is a memref. Effects.cpp says so.
def Spec_ReadsState : DeclareOpInterfaceMethods<MemoryEffectsOpInterface>;

class Spec_CountUpTo<Spec_Constant limit>
    : ConfinedAttr<I64Attr, [IntMinValue<1>, IntMaxValue<limit.value>]>;

defvar Spec_Status = Spec_Port<Spec_I32s<1>, "B", "0, or why a request failed">;

class Spec_Op<string mnemonic, list<Trait> traits = []>
    : Op<Spec_Dialect, mnemonic, !listconcat(traits, [
        Pure, DeclareOpInterfaceMethods<Spec_PortsOpInterface>])>,
      Spec_HasPorts;

// An op that has a kernel. Its results are named after their ports.
class Spec_TypedStepOp<string mnemonic, list<Trait> traits = []>
    : Op<Spec_Dialect, mnemonic, !listconcat(traits, [
        DeclareOpInterfaceMethods<Spec_PortsOpInterface>,
        Spec_StepOpInterface,
        DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>])>,
      Spec_HasPorts {
  let hasVerifier = 1;
  let extraClassDefinition = [{
    void $cppClass::getAsmResultNames(::mlir::OpAsmSetValueNameFn setName) {
      ::mlir::spec::detail::nameResults(*this, setName);
    }
  }];
}

// One whose result types follow from its operands.
class Spec_ImpureStepOp<string mnemonic, list<Trait> traits = []>
    : Spec_TypedStepOp<mnemonic, !listconcat(traits, [InferTypeOpAdaptor])>;

class Spec_StepOp<string mnemonic, list<Trait> traits = []>
    : Spec_ImpureStepOp<mnemonic, !listconcat(traits, [Pure])>;

#endif // SPEC_DIALECT_SPEC_IR_SPECBASE_TD
