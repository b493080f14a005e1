//===- ScheduleOps.td - Choosing each sequence's depth --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_SCHEDULEOPS_TD
#define SPEC_DIALECT_SPEC_IR_SCHEDULEOPS_TD

include "spec/Dialect/Spec/IR/SpecBase.td"

def Spec_ScheduleOp : Spec_StepOp<"schedule", [AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<Spec_DispatchOpInterface>]> {
  let summary = "Shares a step's draft tokens between the sequences";
  let description = [{
    A *slot* is one draft token of one sequence. Its confidence is the chance
    that it is accepted if those before it are, and its *survival* is the f32
    product of the confidences up to its own. Slots rank by falling survival,
    then by sequence, then by position. So the top k are a prefix of each
    sequence's.

    ```mlir
    %depths, %row_offsets, %best, %status = spec.schedule %confidences, %cost
        : tensor<?x?xf32>, tensor<?xf32>
        budget(%budget : i32) limits(%limits : tensor<?xi32>)
    ```

    A candidate is the top k of the slots that are no deeper than some *cap*.
    `best` is the k of the candidate with the greatest

    ```
    (sequences + its k survivals) / (step_cost[k] + draft_cost * deepest)
    ```

    where `deepest` is the greatest depth among those k. Ties go to no drafts,
    then to the greatest cap, then to the least k. Survivals are rounded down to
    multiples of 2^-32 for their sum, and the rest is in f64. Every k that has a
    cost is tried, so costs may rise in stairs. A cost of +inf rules its k out.
    With a positive `draft_cost` every cap is tried too, in time B * N^2.

    Without a `budget`, the op hands out the best candidate. That biases sampled
    drafts if a confidence was computed from an earlier draft token of this
    step. The `best` of an earlier step never does. With a `budget`, the only
    cap is N, and the op hands out the top `budget` slots whatever they cost, or
    all if there are fewer.

    A sequence gets `depth + 1` packed rows. It has no slots past its limit, and
    their confidences are not read. With a negative limit it gets no rows, and
    does not count.

    A sequence with a confidence outside [0, 1] fails with `invalid_parameter`,
    and is as if its limit were 0. All do, but for those with no rows, if a cost
    is not positive, or `budget` or `draft_cost` is negative, NaN or infinite.

    Constraints:
    - (S1) A budget that is a tensor has one element.
    - At run time, N is at most 1024 and B * (N + 1) at most 2^26.
  }];
  let arguments = (ins
    Spec_Port<Spec_Floats<[2]>, "B, N">:$confidences,
    Spec_Port<Spec_F32s<1>, "K+1",
        "the time of a step with k drafts">:$step_cost,
    Spec_Port<Optional<AnyTypeOf<[I32, Spec_Ids<[1]>]>>, "scalar | 1">:$budget,
    Spec_Port<Optional<Spec_Ids<[1]>>, "B", "greatest depths">:$limits,
    Spec_Scalar<Optional<F32>,
        "the time of one pass of the drafter">:$draft_cost);
  let results = (outs Spec_Port<Spec_I32s<1>, "B">:$depths,
                      Spec_Port<Spec_I32s<1>, "B+1">:$row_offsets,
                      Spec_Port<Spec_I32s<1>, "1">:$best,
                      Spec_Status:$status);
  let extents = [Spec_Sequences, Spec_Budgets];
  let assemblyFormat = [{
    $confidences `,` $step_cost `:` type($confidences) `,` type($step_cost)
    oilist(
        `budget` `(` $budget `:` type($budget) `)`
      | `limits` `(` $limits `:` type($limits) `)`
      | `draft_cost` `(` $draft_cost `)`)
    attr-dict
  }];
  let hasVerifier = 0;
}

def Spec_PackRowsOp : Spec_ImpureStepOp<"pack_rows",
    [AlwaysSpeculatable, Spec_ReadsState]> {
  let summary = "Lays out the tokens and positions of a pass on packed rows";
  let description = [{
    A request's first row is its root, which `history` holds at index
    `context_len`. Its other rows are its first drafts. A row's position is the
    context's length plus its depth. The history is a tensor, or a memref if
    another op of the program writes it.

    ```mlir
    %tokens, %positions, %status = spec.pack_rows %capacity
        offsets(%offsets : tensor<?xi32>) drafts(%drafts : tensor<?x?xi32>)
        history(%history, %lengths : tensor<?x?xi32>, tensor<?xi32>)
    ```

    The rows before the first request and after the last get token -1 and
    position 0. So do those of a request that fails with `bad_length` or
    `bad_tree`. A token that is no i32 becomes -2, which its consumer reports.
    A request with `bad_row_offsets` writes no rows.
  }];
  let arguments = (ins
    Spec_Scalar<I32, "T", gives = "T">:$capacity,
    Spec_Port<Spec_Ids<[1]>, "B+1">:$row_offsets,
    Spec_Port<Spec_Ids<[2]>, "B, N", name = "draft_tokens">:$drafts,
    Spec_Port<Spec_State<[I32, I64], 2>, "B, H">:$history,
    Spec_Port<Spec_Ids<[1]>, "B">:$context_lens,
    Spec_Port<Optional<Spec_Ids<[2]>>, "B, N", "by default chains">:$parents);
  let results = (outs Spec_Port<Spec_I32s<1>, "T">:$tokens,
                      Spec_Port<Spec_I32s<1>, "T">:$positions,
                      Spec_Status:$status);
  let assemblyFormat = [{
    $capacity `offsets` `(` $row_offsets `:` type($row_offsets) `)`
    `drafts` `(` $drafts `:` type($drafts) `)`
    `history` `(` $history `,` $context_lens `:` type($history) `,`
    type($context_lens) `)`
    (`parents` `(` $parents^ `:` type($parents) `)`)? attr-dict
  }];
  let hasVerifier = 0;
}

//===----------------------------------------------------------------------===//
// Confidences
//===----------------------------------------------------------------------===//

defvar Spec_Tallies = Spec_MemRef<[F32], [2]>;
defvar Spec_Outcome = (ins
  Spec_Port<Spec_Ids<[1]>, "B", "the drafts that a step verified">:$depths,
  Spec_Port<Spec_Ids<[1]>, "B", "the tokens that it emitted">:$counts);
defvar Spec_OutcomeClause = [{
  `outcome` `(` $depths `,` $counts `:` type($depths) `,` type($counts) `)`
}];

def Spec_RecordConfidenceOp : Spec_ImpureStepOp<"record_confidence"> {
  let summary = "Estimates confidences from each sequence's own record";
  let description = [{
    A *tally* is two numbers: drafts accepted, and drafts tried. Zeros are a
    fresh one. A step *tries* a sequence's drafts up to the first that it
    rejects, and none if its count is 0. This op multiplies each sequence's
    tally by `decay`, adds the step, and gives each of N slots the confidence

    ```
    (accepted + 2 * prior) / (tried + 2)
    ```

    ```mlir
    %confidences, %status = spec.record_confidence %record : memref<?x2xf32>
        outcome(%depths, %counts : tensor<?xi32>, tensor<?xi32>)
        depth(%n) decay(%decay) prior(%prior)
    ```

    At depth 0 the estimate drifts back to `prior`. With a hopeful prior, the
    scheduler therefore tries a sequence again from time to time.

    A sequence fails with `invalid_parameter` unless its depth is from 0 to
    1024, its count from 0 to one more, `decay` and `prior` in [0, 1], and
    `0 <= accepted <= tried < inf`. It then keeps its tally, and its confidences
    are 0.

    Constraints:
    - (S2) A tally has two elements.
  }];
  let arguments = !con(
    (ins Spec_Port<Spec_Tallies, "B, 2", "", [MemRead, MemWrite]>:$record),
    Spec_Outcome,
    (ins Spec_Scalar<I32, "N, up to 1024", gives = "N">:$depth,
         Spec_Scalar<F32>:$decay, Spec_Scalar<F32>:$prior));
  let results = (outs Spec_Port<Spec_F32s<2>, "B, N">:$confidences,
                      Spec_Status:$status);
  let assemblyFormat = !strconcat("$record `:` type($record)",
    Spec_OutcomeClause, [{
    `depth` `(` $depth `)` `decay` `(` $decay `)` `prior` `(` $prior `)`
    attr-dict
  }]);
}

def Spec_TopConfidenceOp : Spec_ImpureStepOp<"top_confidence",
    [AlwaysSpeculatable, Spec_ReadsState]> {
  let summary = "Estimates confidences from the drafter's top probability";
  let description = [{
    `logprobs` holds, for each slot, the log of the greatest probability p in
    the law that the drafter had there. Unlike that of a sampled token, it
    cannot bias the output. One above 0 counts as 0.

    The table has a tally for each of 16 bins of `-logprob`, which
    `spec.calibrate` fills. Bin 1 starts at 1.5 / 64, and the next at 2, 3, 4,
    6, 8, 12, ... 64ths. A slot gets the confidence

    ```
    (accepted + 2 * p) / (tried + 2)
    ```

    ```mlir
    %confidences = spec.top_confidence %logprobs, %table
        : tensor<?x?xf32>, tensor<16x2xf32>
    ```

    A NaN gives a NaN, which `spec.schedule` reports.

    Constraints:
    - (S3) The table is `[16, 2]`.
  }];
  let arguments = (ins Spec_Port<Spec_F32s<2>, "B, N">:$logprobs,
                       Spec_Port<Spec_State<[F32], 2>, "bins, 2",
                           "tallies for 16 bins">:$table);
  let results = (outs Spec_Port<Spec_F32s<2>, "B, N">:$confidences);
  let assemblyFormat =
      "$logprobs `,` $table `:` type($logprobs) `,` type($table) attr-dict";
}

def Spec_CalibrateOp : Spec_ImpureStepOp<"calibrate"> {
  let summary = "Adds a step to the table of `spec.top_confidence`";
  let description = [{
    Multiplies the table by `decay`, and adds each draft that the step tried to
    the tally of its bin. `spec.record_confidence` defines these terms.

    ```mlir
    %status = spec.calibrate %table, %logprobs
        : memref<16x2xf32>, tensor<?x?xf32>
        outcome(%depths, %counts : tensor<?xi32>, tensor<?xi32>) decay(%decay)
    ```

    A sequence fails with `invalid_parameter`, and adds nothing, unless its depth
    is from 0 to N and its count from 0 to one more. If `decay` is outside
    [0, 1], all fail and the table stays as it is. A NaN belongs to no bin.

    Constraints:
    - (S3) The table is `[16, 2]`.
  }];
  let arguments = !con(
    (ins Spec_Port<Spec_Tallies, "bins, 2", "tallies for 16 bins",
             [MemRead, MemWrite]>:$table,
         Spec_Port<Spec_F32s<2>, "B, N", "of that step">:$logprobs),
    Spec_Outcome, (ins Spec_Scalar<F32>:$decay));
  let results = (outs Spec_Status:$status);
  let extents = [Spec_Sequences];
  let assemblyFormat = !strconcat(
    "$table `,` $logprobs `:` type($table) `,` type($logprobs)",
    Spec_OutcomeClause, "`decay` `(` $decay `)` attr-dict");
}

#endif // SPEC_DIALECT_SPEC_IR_SCHEDULEOPS_TD
