// Verifies drafts from any source, such as n-grams, at a fixed temperature.

!logits = tensor<?x?x1000xf32>
!grid = tensor<?x?xi32>
!ids = tensor<?xi32>

module attributes {spec.version = 1} {
  func.func @verify(%target: !logits, %drafts: !grid, %seeds: !ids, %positions: !ids)
      -> (!grid, !ids, !ids) {
    %temperature = arith.constant 0.8 : f32
    %p = spec.temperature %target, %temperature : !logits, f32
    %tokens, %counts, %path, %status = spec.accept match
        target(%p : !logits) drafts(%drafts : !grid)
        rng(%seeds, %positions : !ids, !ids)
    return %tokens, %counts, %status : !grid, !ids, !ids
  }
}
