// The source of version-2-mixed.so. Never change it. Commit 0dc3f23 made that so:
//
//   spec-compile version-2-mixed.mlir --target=x86-64,sm_80 --depths=1,3 --ptxas=none
//
// Only `any_depth` takes its depths from the options. The rows are the defaults.

!ids = tensor<?xi32>
!weight = !spec.packed<2x2xi8>

func.func @any_depth(%drafts: tensor<?x?xi32>, %logits: tensor<?x?x2xf32>, %seeds: tensor<?xi64>,
                     %positions: !ids) -> !ids {
  %tokens, %counts, %nodes, %status = spec.accept match
      target(%logits : tensor<?x?x2xf32>) drafts(%drafts : tensor<?x?xi32>)
      rng(%seeds, %positions : tensor<?xi64>, !ids)
  return %counts : !ids
}

func.func @depth_5(%drafts: tensor<?x5xi32>, %logits: tensor<?x6x2xf32>, %seeds: tensor<?xi64>,
                   %positions: !ids) -> !ids {
  %tokens, %counts, %nodes, %status = spec.accept match
      target(%logits : tensor<?x6x2xf32>) drafts(%drafts : tensor<?x5xi32>)
      rng(%seeds, %positions : tensor<?xi64>, !ids)
  return %counts : !ids
}

func.func @any_rows(%x: tensor<?x2xf32>, %w: !weight) -> tensor<?x2xf32> {
  %y = spec.linear %x, %w : tensor<?x2xf32>, !weight -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}

func.func @one_row(%x: tensor<1x2xf32>, %w: !weight) -> tensor<1x2xf32> {
  %y = spec.linear %x, %w : tensor<1x2xf32>, !weight -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
