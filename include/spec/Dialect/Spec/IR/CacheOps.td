//===- CacheOps.td - The ops that read and update a KV cache --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_CACHEOPS_TD
#define SPEC_DIALECT_SPEC_IR_CACHEOPS_TD

include "spec/Dialect/Spec/IR/SpecBase.td"

defvar Spec_CacheElements = [F32, F16, BF16, F8E4M3FN];
def Spec_Cache : Spec_State<Spec_CacheElements, 4>;
def Spec_UpdatedCache : Spec_MemRef<Spec_CacheElements, [4]>;
def Spec_CacheScale : AnyTypeOf<[F32, Spec_F32s<1>]>;

class Spec_CachePort<Constraint type, string description,
                     list<OpVariableDecorator> effects = [], string name = "",
                     bit listed = false>
    : Spec_Port<type, "pages, page_size, Hkv, D", description, effects,
                name = name, listed = listed> {
  let condition = "hnd";
  let otherShape = "pages, Hkv, page_size, D";
}

// The operands that say where a request's rows and slots are.
defvar Spec_SlotArguments = (ins
  Spec_Port<Optional<Spec_Ids<[1]>>, "B",
      "slots before the root's">:$context_lens,
  Spec_Port<Optional<Spec_Ids<[1]>>, "B",
      "slots in use on each last page">:$last_page_lens,
  Spec_Port<Optional<Spec_Ids<[2]>>, "B, P", "page ids">:$page_table,
  Spec_Port<Optional<Spec_Ids<[1]>>, "I", "page ids">:$page_indices,
  Spec_Port<Optional<Spec_Ids<[1]>>, "B+1",
      "where each request's page ids start">:$page_offsets,
  Spec_Port<Optional<Spec_Ids<[1]>>, "B+1",
      "where each request's packed rows start">:$row_offsets,
  Spec_Scalar<Optional<I32>, "N, for packed rows", gives = "N">:$max_drafts,
  UnitAttr:$hnd
);
defvar Spec_SlotClauses = [{
    `context_lens` `(` $context_lens `:` type($context_lens) `)`
  | `last_page_lens` `(` $last_page_lens `:` type($last_page_lens) `)`
  | `page_table` `(` $page_table `:` type($page_table) `)`
  | `page_indices` `(` $page_indices `,` $page_offsets `:`
        type($page_indices) `,` type($page_offsets) `)`
  | `packed` `(` $row_offsets `,` $max_drafts `:` type($row_offsets) `)`
  | `hnd` $hnd
}];

defvar Spec_ScaleArguments = (ins
  Spec_Port<Optional<Spec_CacheScale>, "scalar | Hkv",
      "a key is this times what is stored">:$k_scale,
  Spec_Port<Optional<Spec_CacheScale>, "scalar | Hkv",
      "the same for values">:$v_scale
);
defvar Spec_ScaleClauses = [{
  | `k_scale` `(` $k_scale `:` type($k_scale) `)`
  | `v_scale` `(` $v_scale `:` type($v_scale) `)`
}];

class Spec_CacheOp<string mnemonic, list<Trait> traits = []>
    : Spec_ImpureStepOp<mnemonic, !listconcat(traits, [
        AttrSizedOperandSegments,
        DeclareOpInterfaceMethods<Spec_CacheOpInterface>])> {
  let extents = [Spec_IndexedBy<Spec_Pages, ["page_table", "page_indices"]>];
}

def Spec_TreeAttentionOp : Spec_CacheOp<"tree_attention",
    [AlwaysSpeculatable, Spec_ReadsState, Spec_SpecializableOpInterface,
     DeclareOpInterfaceMethods<Spec_FusingOpInterface, ["refuseProducer"]>,
     Spec_LeavesPadding, AllTypesMatch<["k_cache", "v_cache"]>]> {
  let summary = "Attention for a whole draft tree, in one read of the KV cache";
  let description = [{
    Row r of a request has its key and value in slot `context_len + r`, and its
    *position* is `context_len` plus its depth. It sees the context, its
    ancestors and itself. With a `window`, it sees only the last so many
    positions of those.

    ```mlir
    %output, %lse, %status = spec.tree_attention
        query(%q : tensor<?x?x32x128xbf16>)
        cache(%k, %v : tensor<?x?x8x128xbf16>)
        context_lens(%lengths : tensor<?xi32>)
        page_table(%pages : tensor<?x?xi32>)
        tree(#spec.tree<parents [0, 0, 1]>)
    ```

    A score is `scale * (query . key)`, with a default scale of `1 / sqrt(D)`.
    A `softcap` c makes it `c * tanh(score / c)`. The output is the values
    weighted by the softmax of the scores, and `lse` is the natural logarithm of
    that softmax's denominator. A head's sink is one more score, whose value is
    0. Query head h reads KV head `h / (Hq / Hkv)`.

    A `spec.rotary` that gives the query fuses into this op, as does a norm
    before that rotary op.

    #### Slots

    A cache is `[pages, page_size, Hkv, D]`, or with `hnd`
    `[pages, Hkv, page_size, D]`. Slot s of a request is at `s % page_size` on
    its page number `s / page_size`. Its pages are a row of `page_table`, or a
    run of `page_indices`. With neither, the cache is contiguous: request b has
    page b alone. It is a tensor, or a memref if another op of the program
    writes it.

    `last_page_lens` may stand for `context_lens` beside `page_indices`. As in
    FlashInfer, it counts the tree's rows too.

    Slots after the tree or before the root's window are not read, nor are their
    page ids.

    #### Trees

    The rows form a chain, unless `tree` gives a shape for the whole batch or
    `parents` one for each request. A query with fewer rows than the tree holds
    the *last* ones, such as a drafter's newest level. Packed rows are instead
    the *first* ones, and their `parents` may be `[T]`, as in `spec.accept`.
    `spec-specialize` sets `depth`, the greatest N.

    #### Failures

    A length, page id, parent, row offset or parameter out of range fails its
    request alone, whose output and `lse` are then NaN. A request with no packed
    rows is padding, with a status of 0. Packed rows that belong to no request,
    or to one whose offsets are bad, are not written.

    Constraints, of which the first three hold for every op on a cache:
    - (K1) There is one of `context_lens` and `last_page_lens`, and the second
      needs `page_indices`.
    - (K2) There is at most one of `page_table` and `page_indices`.
    - (K3) D is at most 512, and D elements are a multiple of 4 bytes.
    - (K4) Hq is a multiple of Hkv.
    - (K5) The cache has the query's element type, or a narrower one.
    - (K6) There is at most one of `tree` and `parents`, and `tree` or `depth`
      holds a static N.
  }];
  let arguments = !con((ins
    Spec_RowPort<Spec_Floats<[3, 4]>, "Hq, D", "queries", name = "q">:$query,
    Spec_CachePort<Spec_Cache, "keys">:$k_cache,
    Spec_CachePort<Spec_Cache, "values">:$v_cache
  ), Spec_SlotArguments, Spec_ScaleArguments, (ins
    Spec_Port<Optional<Spec_Ids<[1, 2]>>, "B, L",
        "the parent row of draft token i, from 0 to i",
        packed = "T | B, L">:$parents,
    Spec_Scalar<Optional<F32>, "a finite number">:$scale,
    Spec_Scalar<Optional<I32>, "1 or more positions, its own included">:$window,
    Spec_Scalar<Optional<F32>, "a positive, finite number">:$softcap,
    Spec_Port<Optional<Spec_Floats<[1]>>, "Hq", "scores">:$sinks,
    OptionalAttr<Spec_TreeAttr>:$tree,
    OptionalAttr<I64Attr>:$depth
  ));
  let results = (outs
    Spec_RowPort<Spec_Floats<[3, 4]>, "Hq, D", "of the queries' type">:$output,
    Spec_RowPort<Spec_Tensor<[F32], [2, 3]>, "Hq", "log-sum-exp">:$lse,
    Spec_Status:$status
  );
  let assemblyFormat = !strconcat([{
    `query` `(` $query `:` type($query) `)`
    `cache` `(` $k_cache `,` $v_cache `:` type($k_cache) `)`
    oilist(}], Spec_SlotClauses, Spec_ScaleClauses, [{
      | `parents` `(` $parents `:` type($parents) `)`
      | `tree` `(` qualified($tree) `)`
      | `scale` `(` $scale `)`
      | `window` `(` $window `)`
      | `softcap` `(` $softcap `)`
      | `sinks` `(` $sinks `:` type($sinks) `)`
      | `depth` `(` $depth `)`)
    attr-dict
  }]);
  let extraClassDeclaration = [{
    std::optional<int64_t> getDraftCapacity() {
      if (getTree() && !getDepth())
        return getTreeAttr().getNumDrafts();
      return getDepth();
    }
    int64_t getNumQueryHeads() {
      return getQuery().getType().getShape().take_back(2).front();
    }
  }];
}

def Spec_AppendKVOp : Spec_CacheOp<"append_kv", [
    Spec_SpecializableOpInterface,
    DeclareOpInterfaceMethods<Spec_FusingOpInterface, ["refuseProducer"]>,
    AllTypesMatch<["keys", "values"]>, AllTypesMatch<["k_cache", "v_cache"]>]> {
  let summary = "Writes a tree's keys and values into the KV cache";
  let description = [{
    Writes row r of each request to slot `context_len + r`, which is found as in
    `spec.tree_attention`. Each number is divided by its scale, and rounded to
    the nearest of the cache's type. An FP8 cache saturates at 448.

    ```mlir
    %status = spec.append_kv rows(%keys, %values : tensor<?x?x8x128xbf16>)
        cache(%k, %v : memref<?x?x8x128xbf16>)
        context_lens(%lengths : tensor<?xi32>)
        page_table(%pages : tensor<?x?xi32>)
    ```

    A request that fails, or has no packed rows, changes nothing.

    A `spec.rotary` or a norm that gives the keys or the values fuses into this
    op, as does a norm before that rotary op.
  }];
  let arguments = !con((ins
    Spec_RowPort<Spec_Floats<[3, 4]>, "Hkv, D">:$keys,
    Spec_RowPort<Spec_Floats<[3, 4]>, "Hkv, D">:$values,
    Spec_CachePort<Spec_UpdatedCache, "keys", [MemWrite]>:$k_cache,
    Spec_CachePort<Spec_UpdatedCache, "values", [MemWrite]>:$v_cache
  ), Spec_SlotArguments, Spec_ScaleArguments, (ins
    OptionalAttr<I64Attr>:$depth
  ));
  let results = (outs Spec_Status:$status);
  let assemblyFormat = !strconcat([{
    `rows` `(` $keys `,` $values `:` type($keys) `)`
    `cache` `(` $k_cache `,` $v_cache `:` type($k_cache) `)`
    oilist(}], Spec_SlotClauses, Spec_ScaleClauses, [{
      | `depth` `(` $depth `)`)
    attr-dict
  }]);
  let extraClassDeclaration = [{
    std::optional<int64_t> getDraftCapacity() { return getDepth(); }
  }];
}

defvar Spec_Gathered = Spec_Tensor<[F32, F16, BF16, I8, I16, I32, I64], [2, 3]>;

def Spec_CommitKVOp : Spec_CacheOp<"commit_kv"> {
  let summary = "Moves the accepted path to the end of the context";
  let description = [{
    In every cache, moves the slot of row `path[i]` to that of row `i + 1`. Slots
    are found as in `spec.tree_attention`. The result is that of reading every
    source before writing any destination.

    ```mlir
    %new_lens, %status, %states = spec.commit_kv path(%path : tensor<?x?xi32>)
        caches(%k0, %v0, %k1, %v1 : memref<?x?x8x128xbf16>)
        context_lens(%lengths : tensor<?xi32>)
        page_table(%pages : tensor<?x?xi32>)
        gather(%hidden : tensor<?x?x4096xbf16>)
    ```

    A path holds increasing rows from 1 up, and then only -1. With `gather`,
    packed rows or `last_page_lens`, they must be rows of the request.

    Each tensor of `gather` gives a result that holds the root's row, the rows
    of the path, and then zeros.

    `new_lens` is the context's length plus `counts`, the number of tokens
    emitted. That is the path's length or one more, and by default one more. The
    last token emitted has no keys yet: it is the next root. `history` holds the
    root at index `context_len`, and gets the emitted `tokens` after it.

    A request with a count of 0 or no packed rows is padding, and is not checked.
    Neither it nor one that fails changes anything, and their gathered rows are
    zeros. Their `new_lens` is their `context_lens`, or 0 without that.

    Constraints:
    - (K7) There are at most 384 caches, which are distinct values of one type.
      At run time they have one shape and the same strides.
    - (K8) `history` needs `counts`.
  }];
  let arguments = !con((ins
    Spec_Port<Spec_Ids<[2]>, "B, N", "accepted rows, padded with -1">:$path,
    Spec_CachePort<Variadic<Spec_UpdatedCache>,
        "the keys and the values of each layer", [MemRead, MemWrite],
        name = "cache", listed = true>:$caches
  ), Spec_SlotArguments, (ins
    Spec_RowPort<Variadic<Spec_Gathered>, "X",
        "each with its own static X">:$gather,
    Spec_Port<Optional<Spec_Ids<[1]>>, "B",
        "numbers of emitted tokens">:$counts,
    Spec_Port<Optional<Spec_MemRef<[I32, I64], [2]>>, "B, H", "",
        [MemWrite]>:$history,
    Spec_Port<Optional<Spec_Ids<[2]>>, "B, N+1", "emitted tokens">:$tokens
  ));
  let results = (outs
    Spec_Port<Spec_Ids<[1]>, "B", "of the lengths' type">:$new_lens,
    Spec_Status:$status,
    Spec_Port<Variadic<AnyRankedTensor>, "B, N+1, X">:$gathered
  );
  let assemblyFormat = !strconcat([{
    `path` `(` $path `:` type($path) `)`
    (`caches` `(` custom<SameTyped>($caches, type($caches))^ `)`)?
    oilist(}], Spec_SlotClauses, [{
      | `gather` `(` $gather `:` type($gather) `)`
      | `counts` `(` $counts `:` type($counts) `)`
      | `history` `(` $history `,` $tokens `:` type($history) `,` type($tokens) `)`)
    attr-dict
  }]);
}

#endif // SPEC_DIALECT_SPEC_IR_CACHEOPS_TD
