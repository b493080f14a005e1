//===- Passes.td - Passes on the spec dialect -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_TRANSFORMS_PASSES_TD
#define SPEC_DIALECT_SPEC_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def SpecializePass : Pass<"spec-specialize", "::mlir::ModuleOp"> {
  let summary = "Clone each entry point once per speculation depth";
  let description = [{
    Replaces each function whose `spec.accept` has no tree by one variant per
    depth, named `<entry>_d<depth>`, whose tree is the chain of that depth. A
    variant serves any N up to its depth. The depth bounds its loops, and fixes
    its launch grid and workspace.

    A function that already has a tree or a static N gets that one variant, and
    one that only drafts needs none. Every variant records its entry point in
    `spec.entry`.

    A function with a `spec.linear` gets a variant `<entry>_r<rows>` for each
    number of rows, or one alone if the op has `rows` or a static shape. Where
    the op gives logits, those variants compute them, and the variants without
    `rows` use them.
  }];
  let options = [
    ListOption<"depths", "depths", "int64_t",
               "The depths to specialise for (default: 1, 2, 4, 8)">,
    ListOption<"rows", "rows", "int64_t",
               "The rows of a linear op (default: 8, 16, 32, 64)">
  ];
  let dependentDialects = ["::mlir::spec::SpecDialect"];
}

def WrapElementwisePass : Pass<"spec-wrap-elementwise"> {
  let summary = "Turn arithmetic on tensors into formulas";
  let description = [{
    Makes a `spec.elementwise` of each `arith` and `math` op on tensors, and of
    each `spec.broadcast`, `spec.iota` and `tensor.splat`. It drops fast-math and
    overflow flags, and reports the ops and types that a formula cannot hold.

    A formula takes in a producer only where writing that to memory is
    impossible or pointless: a result of i1 or i16, a broadcast, a splat
    constant, and arithmetic on scalars and indices.

    The result of a logit processor is not in memory either. So the arithmetic
    between one and the next user of the logits becomes one `spec.map_logits`.
  }];
  let statistics = [
    Statistic<"numWrapped", "wrapped", "Ops on tensors that became formulas">
  ];
  let dependentDialects = ["::mlir::spec::SpecDialect"];
}

def MergeElementwisePass : Pass<"spec-merge-elementwise"> {
  let summary = "Fuse formulas with each other, and into sweeps over logits";
  let description = [{
    Merges each `spec.elementwise` into a formula that is its only user.

    One that is only used as the logits of a processor, a draft op or
    `spec.accept` then becomes a raw `spec.map_logits`, unless the kernel of one
    of its inputs can compute it. No result changes.
  }];
  let options = [
    Option<"remarks", "remarks", "bool", "false",
           "Say what was fused, and why anything else was not">
  ];
  let statistics = [
    Statistic<"numMerged", "merged", "Formulas merged into another">,
    Statistic<"numMoved", "moved", "Formulas moved into sweeps">
  ];
}

def FuseArgMaxPass : Pass<"spec-fuse-argmax", "::mlir::ModuleOp"> {
  let summary = "Keep only the argmax of a linear op that feeds a greedy step";
  let description = [{
    Sets `argmax` on a `spec.linear` whose result reaches `spec.draft`, or the
    target of a `spec.accept` without logprobs, through a constant temperature
    of 0. Top-k, top-p and min-p may lie between them, since those keep the
    argmax.
  }];
}

#endif // SPEC_DIALECT_SPEC_TRANSFORMS_PASSES_TD
