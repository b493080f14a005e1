// RUN: spec-opt %s --split-input-file --verify-diagnostics

func.func @x1_chosen(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{can choose at most 4 of 4 experts, not 5}}
  %e, %w = spec.route %x : tensor<?x4xf32> -> tensor<?x5xi32>, tensor<?x5xf32>
  return
}

// -----

func.func @x1_experts(%x: tensor<?x1025xf32>) {
  // expected-error @+1 {{1025}}
  %e, %w = spec.route %x : tensor<?x1025xf32> -> tensor<?x2xi32>, tensor<?x2xf32>
  return
}

// -----

func.func @x1_grouped(%x: tensor<?x8xf32>, %w: !spec.packed<128x8xf32>, %e: tensor<?x3xi32>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{can choose at most 2 of 2 experts, not 3}}
  %y = spec.grouped_linear %x, %w, %e : tensor<?x8xf32>, !spec.packed<128x8xf32>, tensor<?x3xi32> -> tensor<?x3x4xf32>
  return
}

// -----

func.func @x2_inputs(%x: tensor<?x16xf32>, %w: !spec.packed<128x8xf32>, %e: tensor<?x2xi32>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{has weights of 8 inputs}}
  %y = spec.grouped_linear %x, %w, %e : tensor<?x16xf32>, !spec.packed<128x8xf32>, tensor<?x2xi32> -> tensor<?x2x4xf32>
  return
}

// -----

func.func @x2_whole(%x: tensor<?x8xf32>, %w: !spec.packed<192x8xf32>, %e: tensor<?x2xi32>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{needs weights with 128 outputs for each expert}}
  %y = spec.grouped_linear %x, %w, %e : tensor<?x8xf32>, !spec.packed<192x8xf32>, tensor<?x2xi32> -> tensor<?x2x4xf32> gated
  return
}

// -----

func.func @x3_gated(%x: tensor<?x8xf32>, %w: !spec.packed<384x8xf32>, %e: tensor<?x2xi32>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{is gated, so it takes no bias}}
  %y = spec.grouped_linear %x, %w, %e : tensor<?x8xf32>, !spec.packed<384x8xf32>, tensor<?x2xi32> -> tensor<?x2x4xf32> bias(%b : tensor<3x4xf32>) gated
  return
}

// -----

func.func @x3_rows(%x: tensor<?x8xf32>, %w: !spec.packed<128x8xf32>, %e: tensor<?x2xi32>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{has 2 experts, but 'bias' is}}
  %y = spec.grouped_linear %x, %w, %e : tensor<?x8xf32>, !spec.packed<128x8xf32>, tensor<?x2xi32> -> tensor<?x2x4xf32> bias(%b : tensor<3x4xf32>)
  return
}

// -----

func.func @x4_static(%x: tensor<?x?x4xf32>, %w: tensor<?x?xf32>) {
  // expected-error @+1 {{needs 1 to 32 results of a static size}}
  %y = spec.combine %x, %w : tensor<?x?x4xf32>, tensor<?x?xf32> -> tensor<?x4xf32>
  return
}

// -----

func.func @x4_weights(%x: tensor<?x2x4xf32>, %w: tensor<?x3xf32>) {
  // expected-error @+1 {{needs weights of [B, K]}}
  %y = spec.combine %x, %w : tensor<?x2x4xf32>, tensor<?x3xf32> -> tensor<?x4xf32>
  return
}
