// RUN: spec-opt %s --row-distribute --split-input-file --verify-diagnostics

func.func @opaque(%row: tensor<8xf32>) -> f32 {
  // expected-error @+1 {{uses a row that is not computed from loads}}
  %0 = row.reduce add %row : tensor<8xf32>
  return %0 : f32
}

// -----

func.func @not_split(%x: f32) -> tensor<9xf32> {
  %row = kernel.splat %x : tensor<1025xf32>
  // expected-error @+1 {{has more than the 8 blocks that fit in a worker's registers}}
  %0 = row.block_sum %row : tensor<1025xf32>
  return %0 : tensor<9xf32>
}
