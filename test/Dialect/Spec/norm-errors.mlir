// RUN: spec-opt %s --split-input-file --verify-diagnostics

func.func @n1(%x: tensor<?x8xf32>, %w: tensor<8xf32>) {
  // expected-error @+1 {{gives 'tensor<?x8xf16>', not 'tensor<?x?x8xf16>'}}
  %y = spec.rms_norm %x : tensor<?x8xf32> -> tensor<?x?x8xf16> epsilon(0.0)
  return
}

// -----

func.func @n2_negative(%x: tensor<?x8xf32>, %w: tensor<8xf32>) {
  // expected-error @+1 {{needs an epsilon that is finite and not negative}}
  %y = spec.rms_norm %x : tensor<?x8xf32> -> tensor<?x8xf32> epsilon(-1.0)
  return
}

// -----

func.func @n2_nan(%x: tensor<?x8xf32>, %w: tensor<8xf32>) {
  // expected-error @+1 {{needs an epsilon that is finite and not negative}}
  %y = spec.layer_norm %x : tensor<?x8xf32> -> tensor<?x8xf32> epsilon(0x7FC00000)
  return
}

// -----

func.func @n3_both(%x: tensor<?x8xf32>, %w: tensor<8xf32>) {
  // expected-error @+1 {{takes plus_one or round_first, not both}}
  %y = spec.rms_norm %x : tensor<?x8xf32> -> tensor<?x8xf32> epsilon(0.0) weight(%w : tensor<8xf32>) plus_one round_first
  return
}

// -----

func.func @n3_no_weight(%x: tensor<?x8xf32>, %w: tensor<8xf32>) {
  // expected-error @+1 {{has plus_one, but no weight}}
  %y = spec.rms_norm %x : tensor<?x8xf32> -> tensor<?x8xf32> epsilon(0.0) plus_one
  return
}

// -----

func.func @dynamic_width(%x: tensor<?x?xf32>, %w: tensor<8xf32>) {
  // expected-error @+1 {{needs a static row width}}
  %y = spec.rms_norm %x : tensor<?x?xf32> -> tensor<?x?xf32> epsilon(0.0)
  return
}

// -----

// expected-note @+1 {{comes from here}}
func.func @short_bias(%x: tensor<?x8xf32>, %w: tensor<4xf32>) {
  // expected-error @+1 {{has a row width of 8 in 'x', but of 4 in 'bias'}}
  %y = spec.layer_norm %x : tensor<?x8xf32> -> tensor<?x8xf32> epsilon(0.0) bias(%w : tensor<4xf32>)
  return
}

// -----

func.func @n4(%x: tensor<?x?x2x8xf32>, %positions: tensor<?xi32>, %frequencies: tensor<4xf32>) {
  // expected-error @+1 {{needs a position for each token, as in 'tensor<?x?xi32>', but has 'tensor<?xi32>'}}
  %y = spec.rotary %x, %positions, %frequencies : tensor<?x?x2x8xf32>, tensor<?xi32>, tensor<4xf32>
  return
}

// -----

func.func @n5_odd(%x: tensor<?x2x9xf32>, %positions: tensor<?xi32>, %frequencies: tensor<4xf32>) {
  // expected-error @+1 {{needs an even head size, not 9}}
  %y = spec.rotary %x, %positions, %frequencies : tensor<?x2x9xf32>, tensor<?xi32>, tensor<4xf32>
  return
}

// -----

func.func @n5_pairs(%x: tensor<?x2x8xf32>, %positions: tensor<?xi32>, %frequencies: tensor<8xf32>) {
  // expected-error @+1 {{can turn at most 4 pairs of a head of 8, but has 8 frequencies}}
  %y = spec.rotary %x, %positions, %frequencies : tensor<?x2x8xf32>, tensor<?xi32>, tensor<8xf32>
  return
}

// -----

func.func @n5_limit(%x: tensor<?x2x2048xf32>, %positions: tensor<?xi32>, %frequencies: tensor<513xf32>) {
  // expected-error @+1 {{can turn at most 512 pairs of a head of 2048, but has 513 frequencies}}
  %y = spec.rotary %x, %positions, %frequencies : tensor<?x2x2048xf32>, tensor<?xi32>, tensor<513xf32>
  return
}
