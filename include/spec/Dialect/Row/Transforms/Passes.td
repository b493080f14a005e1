//===- Passes.td - Passes on the row dialect ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_ROW_TRANSFORMS_PASSES_TD
#define SPEC_DIALECT_ROW_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class Row_Pass<string name, string anchor = "::mlir::func::FuncOp">
    : Pass<name, anchor> {
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::row::RowDialect",
    "::mlir::scf::SCFDialect", "::mlir::ub::UBDialect",
    "::mlir::vector::VectorDialect"
  ];
}

defvar Row_ChunkOption = Option<"chunk", "chunk", "int64_t", "1024",
    "Ids per chunk: a multiple of 128">;

def ShardReductionsPass : Row_Pass<"row-shard-reductions"> {
  let summary = "Reduce each rank's part of a row, and merge the ranks' results";
  let description = [{
    Rewrites each op that consumes a row made from a `row.shard` into the same
    work on this rank's part, a `row.exchange` and a merge. Every rank merges
    the same numbers in the same order, so all take the same decisions.

    | Op | Each rank sends |
    |---|---|
    | `row.extract`, `row.reduce` | One number |
    | `row.argmax`, `row.normalizer` | Two |
    | `row.draw`, `row.sample` | The winner of its best block, and of the two blocks that it shares with its neighbours |
    | `row.threshold` | A normaliser, then a histogram for each 8 bits of a key |
  }];
  let options = [Row_ChunkOption];
}

def ScheduleExchangesPass : Row_Pass<"row-schedule-exchanges"> {
  let summary = "Turn exchanges into rounds, between which the host gathers";
  let description = [{
    A kernel cannot call a collective, so the host launches it once a round, and
    it starts over each time. An exchange of an earlier round reads the journal,
    and one of this round runs its body and writes there. One of a later round
    gives zeros, which reach only outputs that the last round writes again.

    An exchange that depends on k earlier ones belongs to round k. Inside a
    `row.walk` it runs for every row at once, so the rounds do not grow with the
    depth. One that depends on the state of a loop has no fixed round: such
    exchanges follow the others, in the order in which a request reaches them.
  }];
}

def SplitReductionsPass : Row_Pass<"row-split-reductions"> {
  let summary = "Split each long reduction into partials and a merge";
  let description = [{
    Rewrites each `row.reduce`, `row.argmax`, `row.normalizer`, `row.draw` and
    `row.sample` into a `row.sweep` that reduces every chunk to a few scalars,
    and a short reduction over those.

    Chunk boundaries follow the token id, and the merge has a fixed order. So
    the result does not depend on which worker, or which team, takes a chunk.
  }];
  let options = [Row_ChunkOption];
}

def ExpandThresholdsPass : Row_Pass<"row-expand-thresholds"> {
  let summary = "Turn each threshold into rounds of a histogram";
  let description = [{
    One sweep finds the row's peak and a floor that no kept logit is under. Each
    round then adds the weights above that floor into 4096 bins, by their keys'
    bits, and narrows the search to the bin in which the goal is reached. The
    bins are integers, so the order of the updates has no effect.

    Bins of the first round hold one bf16 value each, from 2^-7 to 2^9 in
    magnitude. So bf16 keys usually need one round, and others two or three.
    Run this after `row-split-reductions`, which would split the merges again.
  }];
  let options = [Row_ChunkOption];
}

def MaterializeRowsPass : Row_Pass<"row-materialize-rows"> {
  let summary = "Write each elementwise result to the workspace";
  let description = [{
    Gives each elementwise op on a whole row of floats a sweep of its own that
    stores its result, as a framework that runs op by op does. This is the
    baseline that `fuse=false` selects.
  }];
  let options = [Row_ChunkOption];
}

def FuseProducersPass : Row_Pass<"row-fuse-producers"> {
  let summary = "Compute elements where they are consumed";
  let description = [{
    Pushes `row.slice` and `row.extract` up through elementwise ops into the
    loads. Each sweep then reads raw logits and processes them in registers, and
    no whole row remains.
  }];
}

def MergeSweepsPass : Row_Pass<"row-merge-sweeps"> {
  let summary = "Join independent sweeps over the same chunks";
  let description = [{
    The sweeps of a target row and its draft row become one, which halves the
    barriers or parallel-fors of a walk.
  }];
}

def SplitStagesPass : Row_Pass<"row-split-stages", "::mlir::ModuleOp"> {
  let summary = "Add a variant that spreads one request over many teams";
  let description = [{
    One team per request leaves most of a GPU idle at a small batch. This pass
    adds a variant whose sweeps are shared between teams, with a kernel boundary
    in place of each barrier. Stage k runs the sweeps that depend on k earlier
    ones and leaves their partials in the workspace. It recomputes the cheap
    scalar code that leads there. The last stage writes the outputs.

    A sweep inside a `row.walk` runs for every row at once, before the walk
    knows which rows it visits. Both variants give the same bits.

    A walk that one stage needs for its sweeps leaves its results in the
    workspace, so that later stages need not take it again.

    A `row.task` is not shared: it gets one team for each row. A sweep that
    writes memory or depends on the state of a loop stays in the last stage. A
    kernel is left alone if it has no long sweep to share.
  }];
  let options = [
    Option<"maxBatch", "max-batch", "int64_t", "63",
           "The largest batch that takes the new variant, for up to 9 rows">,
    Option<"workers", "workers", "int64_t", "4", "Workers per team">,
    Option<"minChunks", "min-chunks", "int64_t", "17",
           "The shortest sweep that is worth more launches">
  ];
}

def PlacePartialsPass : Row_Pass<"row-place-partials", "::mlir::ModuleOp"> {
  let summary = "Give the results of sweeps a buffer";
  let description = [{
    Each sweep stores its partials in the team's scratch memory, or in the
    workspace once that is full, and barriers order the accesses. This also
    sizes the team.
  }];
  let options = [
    Option<"workers", "workers", "int64_t", "1", "Most workers in a team">,
    Option<"crowdedWorkers", "crowded-workers", "int64_t", "8",
           "The same with a `row.count` or `row.map`, which need more registers">,
    Option<"scratchBytes", "scratch-bytes", "int64_t", "32768",
           "Scratch memory of a team">
  ];
}

def DistributePass : Row_Pass<"row-distribute"> {
  let summary = "Spread rows over a worker's lanes and their vectors";
  let description = [{
    Turns each reduction or store of a row into `vector` code for one lane, with
    a loop if the row takes several steps, and shuffles between lanes. Which
    lane gets an element follows from its index, never from its address: a
    misaligned row takes narrower loads and gives the same bits.

    Rows of up to 256 elements, such as partials, use `narrow-width`.

    With `compact`, a long `row.scatter` first packs the elements under its mask
    into a list. Only those then pay for their values and indices,
    in loops whose ends a CPU can predict.
  }];
  let options = [
    Option<"lanes", "lanes", "int64_t", "1", "Lanes of a worker">,
    Option<"width", "width", "int64_t", "32", "Elements per lane and step">,
    Option<"narrowWidth", "narrow-width", "int64_t", "8",
           "The same, for short rows">,
    Option<"loadBytes", "load-bytes", "int64_t", "16",
           "The widest load of a lane, where there are several lanes">,
    Option<"prefetch", "prefetch", "int64_t", "0",
           "How many elements ahead to prefetch, for each worker of the team">,
    Option<"compact", "compact", "bool", "false",
           "Pack a scatter's elements first; needs one lane">
  ];
}

def ExpandOpsPass : Row_Pass<"row-expand-ops"> {
  let summary = "Expand the ops that every target implements alike";
  let description = [{
    Turns `row.walk` and `row.count` into `scf.while`, unrolls `row.map`, inlines
    `row.task` and turns `row.uniform` into integer arithmetic. It also replaces
    logarithms and the widening of bf16, so that no kernel needs a maths library.
  }];
}

#endif // SPEC_DIALECT_ROW_TRANSFORMS_PASSES_TD
