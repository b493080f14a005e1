//===- ShardOps.td - Vocabularies that ranks share ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_SHARDOPS_TD
#define SPEC_DIALECT_SPEC_IR_SHARDOPS_TD

include "spec/Dialect/Spec/IR/ProcessorOps.td"

def Spec_GroupOp : Op<Spec_Dialect, "group",
    [DeclareOpInterfaceMethods<Spec_PortsOpInterface>]>, Spec_HasPorts {
  let summary = "Makes an entry point one rank of a tensor-parallel group";
  let description = [{
    This rank holds the ids from `offset` on. The ranks' ids follow each other
    in the order of the ranks, and cover the vocabulary. Each rank compiles the
    same source but for `rank`, `offset` and the width of its logits, and for
    the same target. It passes the same values for all but its logits.

    ```mlir
    %group = spec.group 1 of 4 offset 37984 round(%round)
        journal(%journal : memref<?xi32>) progress(%progress : memref<?x2xi32>)
    ```

    The host calls the entry point in *rounds*, from 0 on. Let W be the greatest
    `progress[b, 0]` after a call.

    - If W is 0, the results are final, and every rank has the same. Those of
      earlier rounds are arbitrary.
    - Otherwise the round has a *page* of `[ranks, B, W]` words in the journal,
      right after the earlier rounds' pages. The call has written this rank's
      part. The host all-gathers the page in place, and calls the next round.
    - If the journal ends before that page does, the call has written none of
      it. The host grows the journal, and calls the same round again.
    - W is -1 if the round is negative, or the journal lacks an earlier page.

    `progress[b, 1]` is the number of pages, if every call of this variant has
    the same pages, and otherwise -1. A host that has seen them once then need
    not read `progress` again.

    Constraints:
    - (G1) `rank` is under `ranks`, which is at most 1024. Only rank 0 has an
      offset of 0.
    - (G2) Its shards have one width.
    - (G3) An entry point has one group.
  }];
  let arguments = (ins
    Arg<I64Attr, "which rank this is">:$rank,
    Arg<I64Attr, "how many there are">:$ranks,
    Arg<I64Attr, "the id of this rank's first column">:$offset,
    Spec_Scalar<I32, "how many pages have been gathered">:$round,
    Spec_Port<Spec_MemRef<[I32], [1]>, "I", "the pages",
        [MemRead, MemWrite]>:$journal,
    Spec_Port<Spec_MemRef<[I32], [2]>, "B, 2", "", [MemWrite]>:$progress
  );
  let results = (outs Spec_GroupType:$result);
  let extents = [Spec_Journal];
  let assemblyFormat = [{
    $rank `of` $ranks `offset` $offset `round` `(` $round `)`
    `journal` `(` $journal `:` type($journal) `)`
    `progress` `(` $progress `:` type($progress) `)` attr-dict
  }];
  let hasVerifier = 1;
}

def Spec_ShardOp : Spec_ProcessorOp<"shard",
    (ins Arg<Spec_GroupType, "from `spec.group`">:$group)> {
  let summary = "Stands for the whole rows of which this rank holds some columns";
  let description = [{
    The result has the whole vocabulary, and so do the masks, biases and
    histories of later processors. It is never gathered: the ranks exchange the
    partial results of each sweep. A target's logits, a draft's or both may be
    sharded.

    ```mlir
    %p = spec.shard %logits in %group
        : tensor<?x?x37984xbf16> to tensor<?x?x151936xf32>
    ```

    Constraints:
    - (P5) Only the last dimension changes.
    - (G4) The columns lie within the vocabulary, and only the last rank's end
      with it.
    - (G5) It comes first, and no later processor moves or adds columns.
    - (G6) Its rows go to `spec.draft`, `spec.draft_siblings` or `spec.accept`.
  }];
  let assemblyFormat = "$logits `in` $group" # packing #
      "attr-dict `:` type($logits) `to` type($result)";
  let extraClassDeclaration = [{
    GroupOp getGroupOp();
  }];
}

#endif // SPEC_DIALECT_SPEC_IR_SHARDOPS_TD
