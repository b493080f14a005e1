// One of four ranks that share a vocabulary. docs/engines.md has the
// host's side. The others differ in their rank and their offset.

!part = tensor<?x?x37984xbf16>
!whole = tensor<?x?x151936xf32>

func.func @accept(
    %target: !part, %draft: !part,
    %drafts: tensor<?x?xi32> {spec.drawn = #spec.drawn<sampled>},
    %top_p: tensor<?xf32>, %seeds: tensor<?xi64>, %positions: tensor<?xi64>,
    %round: i32, %journal: memref<?xi32>, %progress: memref<?x2xi32>)
    -> (tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) {
  %group = spec.group 1 of 4 offset 37984 round(%round)
      journal(%journal : memref<?xi32>) progress(%progress : memref<?x2xi32>)
  %all_p = spec.shard %target in %group : !part to !whole
  %all_q = spec.shard %draft in %group : !part to !whole
  %p = spec.top_p %all_p, %top_p : !whole, tensor<?xf32>
  %q = spec.top_p %all_q, %top_p : !whole, tensor<?xf32>
  %tokens, %counts, %path, %status = spec.accept rejection
      target(%p : !whole) drafts(%drafts : tensor<?x?xi32>)
      rng(%seeds, %positions : tensor<?xi64>, tensor<?xi64>)
      draft_logits(%q : !whole)
  return %tokens, %counts, %status
      : tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>
}
