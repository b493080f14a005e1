// RUN: spec-opt %s --spec-inline --spec-wrap-elementwise --spec-fuse=remarks --split-input-file --verify-diagnostics \
// RUN:   | spec-opt --split-input-file | FileCheck %s
// RUN: spec-opt %s --spec-to-kernels=fuse=false --split-input-file | FileCheck %s --check-prefix=APART
// RUN: not spec-opt %s --spec-to-kernels --spec-specialize --split-input-file 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: names a function that would become several; run convert-spec-to-command first

!x = tensor<?x64xf32>
!w = !spec.packed<64x64xbf16>

// CHECK-LABEL: func.func @block(
// CHECK-NEXT:    spec.fused
// CHECK-NEXT:      spec.rms_norm
// CHECK-NEXT:      spec.linear
// CHECK-NEXT:      spec.elementwise
// CHECK:           spec.fused_results
// CHECK-NEXT:    }
// CHECK-NEXT:    return
// APART-LABEL: func.func @block(
// APART-NEXT:    call @block_rms_norm(
// APART-NEXT:    call @block_linear(
// APART-NEXT:    call @block_elementwise(
func.func @block(%x: !x, %w: !w) -> !x {
  // expected-remark @+1 {{spec.rms_norm is fused into 'spec.linear' on line}}
  %normal = spec.rms_norm %x : !x -> !x epsilon(1.0e-5)
  %y = spec.linear %normal, %w : !x, !w -> !x
  // expected-remark @+1 {{spec.elementwise is fused into 'spec.linear' on line}}
  %z = arith.addf %x, %y : !x
  return %z : !x
}

// -----

!x = tensor<?x64xf32>
!w = !spec.packed<64x64xbf16>

// CHECK-LABEL: func.func @needed_twice(
// CHECK-COUNT-3: spec.fused ->
func.func @needed_twice(%x: !x, %w: !w) -> (!x, !x, !x) {
  // expected-remark-re @+1 {{spec.rms_norm is not fused into 'spec.linear' on line {{[0-9]+}}: another user needs its result in memory}}
  %normal = spec.rms_norm %x : !x -> !x epsilon(1.0e-5)
  %y = spec.linear %normal, %w : !x, !w -> !x
  // expected-remark-re @+1 {{spec.elementwise is not fused into 'spec.linear' on line {{[0-9]+}}: another user needs the result in memory}}
  %z = arith.addf %x, %y : !x
  return %normal, %y, %z : !x, !x, !x
}

// -----

!x = tensor<?x64xf32>
!w = !spec.packed<64x64xbf16>

// CHECK-LABEL: func.func @before_a_loop(
// CHECK:         spec.rms_norm
// CHECK:         scf.for
// CHECK-NOT:       spec.rms_norm
func.func @before_a_loop(%x: !x, %w: !w, %n: i32) -> !x {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  // expected-remark-re @+1 {{is not fused into 'spec.linear' on line {{[0-9]+}}: the loop would repeat it}}
  %normal = spec.rms_norm %x : !x -> !x epsilon(1.0e-5)
  %y = scf.for %i = %zero to %n step %one iter_args(%old = %x) -> !x : i32 {
    %new = spec.linear %normal, %w : !x, !w -> !x
    scf.yield %new : !x
  }
  return %y : !x
}

// -----

!rows = tensor<?x?x2x8xf32>
!cache = memref<?x?x2x8xf32>

// CHECK-LABEL: func.func @rotated_keys(
// CHECK-NEXT:    spec.fused {
// CHECK-NEXT:      spec.rotary
// CHECK-NEXT:      spec.append_kv
func.func @rotated_keys(%k: !rows, %v: !rows, %at: tensor<?x?xi32>, %f: tensor<4xf32>, %keys: !cache,
                        %values: !cache, %lengths: tensor<?xi32>) {
  // expected-remark @+1 {{spec.rotary is fused into 'spec.append_kv' on line}}
  %turned = spec.rotary %k, %at, %f : !rows, tensor<?x?xi32>, tensor<4xf32>
  %status = spec.append_kv rows(%turned, %v : !rows) cache(%keys, %values : !cache)
      context_lens(%lengths : tensor<?xi32>)
  return
}
