//===- Passes.td - Passes on the spec dialect -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_TRANSFORMS_PASSES_TD
#define SPEC_DIALECT_SPEC_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def SpecializePass : Pass<"spec-specialize", "::mlir::ModuleOp"> {
  let summary = "Clone each kernel once per speculation depth";
  let description = [{
    Replaces each function whose `spec.accept` has no tree by one variant per
    depth, named `<kernel>_d<depth>`, whose tree is the chain of that depth. A
    variant serves any N up to its depth. The depth bounds its loops, and fixes
    its launch grid and workspace.

    A function that already has a tree or a static N gets that one variant, and
    one that only drafts needs none. Every variant records its kernel in
    `spec.entry`.

    A function with a `spec.linear` gets a variant `<kernel>_r<rows>` for each
    number of rows, or one alone if the op has `rows` or a static shape.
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
  let dependentDialects = ["::mlir::arith::ArithDialect",
    "::mlir::spec::SpecDialect", "::mlir::tensor::TensorDialect"];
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
}

def InlinePass : Pass<"spec-inline", "::mlir::ModuleOp"> {
  let summary = "Write out the calls of each entry point";
  let description = [{
    Fusion then sees across calls. Private functions are dropped. A location
    keeps the calls that led to it. Recursion is an error.
  }];
}

def CheckProgramsPass : Pass<"spec-check-programs", "::mlir::ModuleOp"> {
  let summary = "Check that each entry point can be compiled";
  let description = [{
    Reports an op that a program cannot hold, sizes that cannot agree, and a
    `spec.accept` that would bias the output for the drafts that reach it. It
    records the name of each argument and result in `spec.name`.
  }];
}

defvar Spec_RemarksOption = Option<"remarks", "remarks", "bool", "false",
    "Say what is fused, and why the rest is not">;

def FuseArgMaxPass : Pass<"spec-fuse-argmax", "::mlir::ModuleOp"> {
  let summary = "Keep only the argmax of a linear op that feeds a greedy step";
  let description = [{
    Applies to a `spec.linear` whose result reaches `spec.draft`, or the target
    of a `spec.accept` without logprobs, through a constant temperature of 0.
    Top-k, top-p and min-p may lie between them, since those keep the argmax.
    The logits then pass through `spec.to_maxima` and `spec.from_maxima`.
  }];
  let options = [
    Option<"onlyMarked", "only-marked", "bool", "false",
           "Apply only to the ops that have `argmax` already">,
    Spec_RemarksOption
  ];
  let dependentDialects = ["::mlir::spec::SpecDialect"];
}

def FusePass : Pass<"spec-fuse", "::mlir::func::FuncOp"> {
  let summary = "Group the ops of a program into kernels";
  let description = [{
    Puts each step op into a `spec.fused`, with copies of the constants and logit
    processors that feed it. An op with the `FusingOpInterface` also takes those
    neighbours that it accepts: a producer if all of that op's users take it, and
    a consumer if that is its only user. Neither crosses the edge of a loop.
  }];
  let options = [
    Option<"neighbours", "neighbours", "bool", "true",
           "Fuse step ops with each other">,
    Spec_RemarksOption
  ];
  let dependentDialects = ["::mlir::spec::SpecDialect"];
}

def OutlinePass : Pass<"spec-outline", "::mlir::ModuleOp"> {
  let summary = "Turn each `spec.fused` into a call of a private function";
  let description = [{
    The function is named after the entry point and its step op. It takes its
    arguments in the order of their first use, so equal groups give equal
    functions.
  }];
}

def DeduplicatePass : Pass<"spec-deduplicate", "::mlir::ModuleOp"> {
  let summary = "Keep one of each set of equal private functions";
  let description = [{
    A model's layers then share their kernels, however they were written.
  }];
}

#endif // SPEC_DIALECT_SPEC_TRANSFORMS_PASSES_TD
