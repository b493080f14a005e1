// RUN: spec-opt %s --spec-to-kernels=remarks --verify-diagnostics -o /dev/null
// RUN: spec-opt %s --spec-to-sweeps="target=sm_90 depths=4 rows=8" | FileCheck %s

!states = tensor<?x4096xbf16>
!heads = tensor<?x?x4x128xbf16>
!cache = memref<?x?x4x128xbf16>
!ids = tensor<?xi32>
!grid = tensor<?x?xi32>

// The job that quantises a row first takes its norm, from 128 partial sums.
// CHECK-LABEL: func.func @prologue_r8
// CHECK: tile.jobs {{.*}} capacity 8
// CHECK-NOT: tile.jobs
// CHECK: tile.scratch : memref<1x1x128xf32>
// CHECK: kernel.barrier
// CHECK: math.sqrt
// CHECK: kernel.barrier
// CHECK-NOT: tile.jobs
// CHECK: vector.store {{.*}} vector<32xi8>
// CHECK: tile.project
func.func @prologue(%x: !states, %w: !spec.packed<8192x4096xi4>) -> tensor<?x8192xf32> {
  // expected-remark @+1 {{spec.rms_norm is fused into 'spec.linear'}}
  %n = spec.rms_norm %x : !states -> !states epsilon(1.0e-5)
  %y = spec.linear %n, %w : !states, !spec.packed<8192x4096xi4> -> tensor<?x8192xf32>
  return %y : tensor<?x8192xf32>
}

// One job takes a token's four heads. It finds their norms, and then 64 sines and cosines for all.
// CHECK-LABEL: func.func @keys_d4
// CHECK: tile.jobs {{.*}} capacity 5
// CHECK-NOT: tile.jobs
// CHECK: math.sqrt
// CHECK: tile.scratch : memref<2x2x64xf32>
// CHECK-NOT: tile.jobs
// CHECK: return
func.func @keys(%x: !heads, %positions: !grid, %f: tensor<64xf32>, %k: !cache, %v: !cache, %lens: !ids) -> !ids {
  // expected-remark @+1 {{spec.layer_norm is fused into 'spec.rotary'}}
  %n = spec.layer_norm %x : !heads -> !heads epsilon(1.0e-5)
  // expected-remark @+1 {{spec.rotary is fused into 'spec.append_kv'}}
  %keys = spec.rotary %n, %positions, %f : !heads, !grid, tensor<64xf32>
  %status = spec.append_kv rows(%keys, %x : !heads) cache(%k, %v : !cache) context_lens(%lens : !ids)
  return %status : !ids
}

func.func @twice(%x: !heads, %positions: !grid, %f: tensor<64xf32>) -> !heads {
  // expected-remark-re @+1 {{spec.rotary is not fused into 'spec.rotary' on line {{[0-9]+}}: a rotary op computes only a norm of its 'x'}}
  %once = spec.rotary %x, %positions, %f : !heads, !grid, tensor<64xf32>
  %y = spec.rotary %once, %positions, %f : !heads, !grid, tensor<64xf32>
  return %y : !heads
}
