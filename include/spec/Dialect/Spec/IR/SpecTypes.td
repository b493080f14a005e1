//===- SpecTypes.td - Types of the spec dialect ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_SPECTYPES_TD
#define SPEC_DIALECT_SPEC_IR_SPECTYPES_TD

include "mlir/IR/AttrTypeBase.td"
include "spec/Dialect/Spec/IR/SpecDialect.td"

def Spec_HistoryType : TypeDef<Spec_Dialect, "History"> {
  let mnemonic = "history";
  let summary = "the tokens that precede each row";
}

def Spec_GroupType : TypeDef<Spec_Dialect, "Group"> {
  let mnemonic = "group";
  let summary = "the ranks that share a vocabulary";
}

def Spec_PackedType : TypeDef<Spec_Dialect, "Packed"> {
  let mnemonic = "packed";
  let summary = "packed weights";
  let description = [{
    The `[out, in]` weights of a linear layer, in the order in which kernels
    stream them. The format is f32, f16, bf16, i8 or i4. `out` is at most
    4,194,304 and `in` at most 1,048,576.

    ```mlir
    !spec.packed<50257x768xbf16>
    ```

    An entry point takes and returns it as `[panels, words]` i32s. The layout is
    the same for every target, and never changes.

    - A *panel* is 64 outputs. It holds a *block* for each *group* of 32 inputs.
      Weights past `out` and `in` are 0.
    - A block starts with *lines* of 64 words, one word for each output. There
      are as many lines as a weight has bits.
    - Line j holds the next `32 / bits` inputs, from the low end of a word. In
      i4 it holds inputs `4j` to `4j + 3` in the low halves of the bytes, and
      the inputs 16 after those in the high halves.
    - In i8 and i4, 64 bf16 *scales* follow the lines. A weight is
      `(code - Z) * scale`, for an unsigned code and a Z of 128 or 8.
  }];
  let parameters = (ins "int64_t":$numOutputs, "int64_t":$numInputs,
                        "::mlir::Type":$format);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    Packing getPacking() const { return Packing(getFormat()); }
    int64_t getNumPanels() const;
    int64_t getNumGroups() const;
    /// Returns the tensor that callers see.
    RankedTensorType getStorageType() const;
  }];
}

def Spec_ListType : TypeDef<Spec_Dialect, "List"> {
  let mnemonic = "list";
  let summary = "a list of arguments";
  let description = [{
    Tensors, memrefs or packed weights of one type and shape, such as one for
    each layer of a model. A loop reaches them through `spec.element`. The caller
    passes each element on its own, and they may lie anywhere.

    ```mlir
    !spec.list<32 x memref<?x?x3x64xf16>>
    ```
  }];
  let parameters = (ins "int64_t":$length, "::mlir::Type":$elementType);
  let assemblyFormat = "`<` $length `x` qualified($elementType) `>`";
  let genVerifyDecl = 1;
}

#endif // SPEC_DIALECT_SPEC_IR_SPECTYPES_TD
