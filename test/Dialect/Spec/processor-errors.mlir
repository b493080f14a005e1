// RUN: spec-opt %s --split-input-file --verify-diagnostics

func.func @p1_temperature(%p: tensor<?x8xf32>) {
  %x = arith.constant -0.5 : f32
  // expected-error @+1 {{needs a temperature that is finite and 0 or more}}
  %0 = spec.temperature %p, %x : tensor<?x8xf32>, f32
  return
}

// -----

func.func @p1_top_k(%p: tensor<?x8xf32>) {
  %x = arith.constant -1 : i32
  // expected-error @+1 {{needs a top_k that is 0 or more}}
  %0 = spec.top_k %p, %x : tensor<?x8xf32>, i32
  return
}

// -----

func.func @p1_top_p(%p: tensor<?x8xf32>) {
  %x = arith.constant 0.0 : f32
  // expected-error @+1 {{needs a top_p that is above 0 and at most 1}}
  %0 = spec.top_p %p, %x : tensor<?x8xf32>, f32
  return
}

// -----

func.func @p1_min_p(%p: tensor<?x8xf32>) {
  %x = arith.constant 1.5 : f32
  // expected-error @+1 {{needs a min_p that is 0 or more and at most 1}}
  %0 = spec.min_p %p, %x : tensor<?x8xf32>, f32
  return
}

// -----

func.func @p1_top_a(%p: tensor<?x8xf32>) {
  %x = arith.constant 0x7FC00000 : f32
  // expected-error @+1 {{needs a top_a that is 0 or more and at most 1}}
  %0 = spec.top_a %p, %x : tensor<?x8xf32>, f32
  return
}

// -----

func.func @p1_repetition_penalty(%p: tensor<?x8xf32>, %h: !spec.history) {
  %x = arith.constant 0.0 : f32
  // expected-error @+1 {{needs a repetition_penalty that is finite and above 0}}
  %0 = spec.repetition_penalty %p, %x over %h : tensor<?x8xf32>, f32
  return
}

// -----

func.func @p1_frequency_penalty(%p: tensor<?x8xf32>, %h: !spec.history) {
  %x = arith.constant 0x7F800000 : f32
  // expected-error @+1 {{needs a frequency_penalty that is finite}}
  %0 = spec.frequency_penalty %p, %x over %h : tensor<?x8xf32>, f32
  return
}

// -----

func.func @p1_presence_penalty(%p: tensor<?x8xf32>, %h: !spec.history) {
  %x = arith.constant 0xFF800000 : f32
  // expected-error @+1 {{needs a presence_penalty that is finite}}
  %0 = spec.presence_penalty %p, %x over %h : tensor<?x8xf32>, f32
  return
}

// -----

func.func @p2(%p: tensor<?x?x8xf32>, %t: f32, %offsets: tensor<?xi32>) {
  // expected-error @+1 {{expects packed logits to be [T, V]}}
  %0 = spec.temperature %p, %t packed(%offsets : tensor<?xi32>) : tensor<?x?x8xf32>, f32
  return
}

// -----

func.func @p3_bias(%p: tensor<?x8xf32>, %bias: tensor<9xf32>) {
  // expected-error @+1 {{expects the last size of 'logit_bias' to be 8}}
  %0 = spec.bias %p, %bias : tensor<?x8xf32>, tensor<9xf32>
  return
}

// -----

func.func @p3_map(%p: tensor<?x8xf32>, %d2t: tensor<16xi32>) {
  // expected-error @+1 {{expects the last size of 'd2t' to be 8}}
  %0 = spec.map_vocabulary %p, %d2t : tensor<?x8xf32>, tensor<16xi32> to tensor<?x16xf32>
  return
}

// -----

func.func @p4_words(%p: tensor<?x33xf32>, %bits: tensor<?x1xi32>) {
  // expected-error @+1 {{expects the last size of 'allowed' to be 2 for a vocabulary of 33}}
  %0 = spec.mask %p, %bits : tensor<?x33xf32>, tensor<?x1xi32>
  return
}

// -----

func.func @p4_rank(%p: tensor<?x?x8xf32>, %bits: tensor<?x1xi32>) {
  // expected-error @+1 {{expects 'allowed' to be [B, N+1, W]}}
  %0 = spec.mask %p, %bits : tensor<?x?x8xf32>, tensor<?x1xi32>
  return
}

// -----

func.func @p5_vocabulary(%p: tensor<2x8xf32>) {
  // expected-error @+1 {{may change only the last dimension}}
  %0 = spec.vocabulary %p size 8 : tensor<2x8xf32> to tensor<3x8xf32>
  return
}

// -----

func.func @p5_map(%p: tensor<?x8xf32>, %d2t: tensor<8xi32>) {
  // expected-error @+1 {{may change only the last dimension}}
  %0 = spec.map_vocabulary %p, %d2t : tensor<?x8xf32>, tensor<8xi32> to tensor<?x?x16xf32>
  return
}

// -----

func.func @p6_empty(%p: tensor<?x8xf32>) {
  // expected-error @+1 {{needs a size of 1 or more that fits}}
  %0 = spec.vocabulary %p size 0 : tensor<?x8xf32> to tensor<?x8xf32>
  return
}

// -----

func.func @p6_too_large(%p: tensor<?x8xf32>) {
  // expected-error @+1 {{needs a size of 1 or more that fits}}
  %0 = spec.vocabulary %p size 7 : tensor<?x8xf32> to tensor<?x6xf32>
  return
}

// -----

func.func @p7(%p: tensor<?x8xf32>, %x: f32, %h: !spec.history, %d2t: tensor<8xi32>) {
  // expected-note @+1 {{this penalty comes first}}
  %0 = spec.presence_penalty %p, %x over %h : tensor<?x8xf32>, f32
  %1 = spec.temperature %0, %x : tensor<?x8xf32>, f32
  // expected-error @+1 {{must come before the penalties}}
  %2 = spec.map_vocabulary %1, %d2t : tensor<?x8xf32>, tensor<8xi32> to tensor<?x16xf32>
  return
}

// -----

func.func @map_to_a_dynamic_vocabulary(%p: tensor<?x8xf32>, %d2t: tensor<8xi32>) {
  // expected-error @+1 {{needs a static vocabulary size from 1 to 4194304, but the result is}}
  %0 = spec.map_vocabulary %p, %d2t : tensor<?x8xf32>, tensor<8xi32> to tensor<?x?xf32>
  return
}
