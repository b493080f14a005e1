// The source of version-2.so, and a fixture of source version 1. Never change it.

!ids = tensor<?xi32>
!grid = tensor<?x?xi32>
!head = !spec.packed<6x4xbf16>
!updated = memref<?x?x1x2xf32>

module attributes {spec.version = 1} {
  func.func @pack(%weight: tensor<6x4xf32>) -> !head {
    %packed = spec.pack %weight : tensor<6x4xf32> to !head
    return %packed : !head
  }

  // A variant on blocks of rows writes a temporary, which one on requests reads.
  func.func @accept(%hidden: tensor<?x?x4xf32>, %head: !head, %drafts: !grid,
                    %seeds: tensor<?xi64>, %positions: !ids) -> (!grid, !ids) {
    %logits = spec.linear %hidden, %head
        : tensor<?x?x4xf32>, !head -> tensor<?x?x6xf32>
    %tokens, %counts, %path, %status = spec.accept match
        target(%logits : tensor<?x?x6xf32>) drafts(%drafts : !grid)
        rng(%seeds, %positions : tensor<?xi64>, !ids)
    return %tokens, %status : !grid, !ids
  }

  // The second cache is `like` the first.
  func.func @commit(%path: !grid, %k: !updated {spec.name = "k"},
                    %v: !updated {spec.name = "v"}, %lengths: !ids)
      -> (!ids, !ids) {
    %new_lens, %status = spec.commit_kv path(%path : !grid)
        caches(%k, %v : !updated) context_lens(%lengths : !ids)
    return %new_lens, %status : !ids, !ids
  }
}
