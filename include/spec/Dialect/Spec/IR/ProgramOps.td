//===- ProgramOps.td - Ops that join others into programs -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_PROGRAMOPS_TD
#define SPEC_DIALECT_SPEC_IR_PROGRAMOPS_TD

include "spec/Dialect/Spec/IR/SpecBase.td"

def Spec_ElementOp : Op<Spec_Dialect, "element", [NoMemoryEffect,
    TypesMatchWith<"the result is an element of the list", "list", "result",
        "::llvm::cast<::mlir::spec::ListType>($_self).getElementType()">]> {
  let summary = "Picks one element of a list";
  let description = [{
    Gives a layer its weights or its cache, and copies nothing. An index outside
    the list fails the call.

    ```mlir
    %weight = spec.element %weights[%layer]
        : !spec.list<32 x !spec.packed<576x576xbf16>>
    ```
  }];
  let arguments = (ins Spec_ListType:$list, Index:$index);
  let results = (outs AnyType:$result);
  let assemblyFormat =
      "$list `[` $index `]` attr-dict `:` qualified(type($list))";
}

def Spec_AssumeDrawnOp : Op<Spec_Dialect, "assume_drawn",
    [Pure, SameOperandsAndResultType, Spec_DraftSourceOpInterface]> {
  let summary = "States how draft tokens came about";
  let description = [{
    The compiler follows drafts back from `spec.accept` to the op that drew
    them, and checks that the rule is lossless for them. It cannot follow them
    through arithmetic. This op gives the tokens unchanged, with the author's
    word for their origin, as `spec.drawn` does on an argument.

    ```mlir
    %drafts = spec.assume_drawn #spec.drawn<sampled> %tokens : tensor<?x4xi32>
    ```
  }];
  let arguments = (ins Spec_Ids<[1, 2, 3]>:$tokens, Spec_DrawnAttr:$drawn);
  let results = (outs Spec_Ids<[1, 2, 3]>:$result);
  let assemblyFormat = "qualified($drawn) $tokens attr-dict `:` type($tokens)";
}

def Spec_FusedOp : Op<Spec_Dialect, "fused",
    [RecursiveMemoryEffects, SingleBlock, NoRegionArguments]> {
  let summary = "Internal: ops that become one kernel";
  let description = [{
    `spec-fuse` makes these, and `spec-outline` turns each into a function.
  }];
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "(`->` type($results)^)? $region attr-dict";
  let hasRegionVerifier = 1;
}

def Spec_FusedResultsOp : Op<Spec_Dialect, "fused_results",
    [Pure, Terminator, HasParent<"FusedOp">]> {
  let summary = "Internal: gives the results of `spec.fused`";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

class Spec_MaximaOp<string mnemonic> : Op<Spec_Dialect, mnemonic, [Pure]> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Spec_ToMaximaOp : Spec_MaximaOp<"to_maxima"> {
  let summary = "Internal: keeps the greatest logit of each panel";
  let description = [{
    A row of the result has the bits of each panel's greatest logit, and then
    the id of each. It runs in the kernel of the `spec.linear` that gives the
    logits, which are then never written.
  }];
  let arguments = (ins Spec_Floats<[2, 3]>:$logits);
  let results = (outs TensorRankOf<[I32], [2, 3]>:$maxima);
}

def Spec_FromMaximaOp : Spec_MaximaOp<"from_maxima"> {
  let summary = "Internal: stands for logits of which only the argmax matters";
  let description = [{
    It runs in the kernel of the greedy op that takes the logits.
  }];
  let arguments = (ins TensorRankOf<[I32], [2, 3]>:$maxima);
  let results = (outs Spec_Floats<[2, 3]>:$logits);
}

#endif // SPEC_DIALECT_SPEC_IR_PROGRAMOPS_TD
