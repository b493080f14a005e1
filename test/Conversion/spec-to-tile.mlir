// RUN: spec-opt %s --spec-specialize --convert-spec-to-tile | spec-opt | FileCheck %s
// RUN: spec-opt %s --spec-to-sweeps=target=x86-64-v3 | FileCheck %s --check-prefix=CPU
// RUN: not spec-opt %s --convert-spec-to-tile 2>&1 | FileCheck %s --check-prefix=UNSPECIALIZED
// RUN: not spec-opt %s --spec-specialize --convert-spec-to-tile=tune=segment=0,strands,min-jobs=2 2>&1 \
// RUN:   | FileCheck %s --check-prefix=OPTIONS
// RUN: spec-opt %s --spec-specialize --convert-spec-to-tile="target=aarch64 tune=strands=3" -o %t.tuned
// RUN: spec-opt %s --spec-specialize --convert-spec-to-tile=target=aarch64 | not diff %t.tuned -
// RUN: spec-compile %s --target=sm_80 --emit=ptx | FileCheck %s --check-prefix=PTX

// UNSPECIALIZED: has no depth; run spec-specialize first
// OPTIONS: the tuning option 'strands' needs a number
// OPTIONS: the tuning option 'segment' must be from 1 to 2147483647, not 0
// OPTIONS: the tuning option 'min-jobs' belongs to no op of this module

// The paths to the leaves, rows 4 and 3, are constants.
// CHECK:       memref.global "private" constant @tree_paths {{.*}} = dense<[0, 2, 4, 0, 1, 3]>
// CHECK-LABEL: func.func @attend_d4
// One job checks, and 16 strands serve each of 8 heads.
// CHECK:         tile.jobs %{{.*}} capacity 129
// CHECK:           tile.stream
// Five rows of four query heads take two warps.
// CHECK:             tile.workers %{{.*}} capacity 2
// CHECK:               vector.contract {{.*}} vector<16x128xbf16>, vector<32x128xbf16> into vector<16x32xf32>
// Only some steps mask.
// CHECK:               scf.if %{{.*}} -> (vector<16x32xf32>)
// CHECK-NEXT:            tile.iota
// CHECK:               tile.row_max
// CHECK:               vector.contract {{.*}} vector<16x32xbf16>, vector<32x128xbf16> into vector<16x128xf32>
// CHECK:         tile.jobs
// CHECK-NOT:     tile.jobs

// CPU: tile.workers %{{.*}} capacity 4
// CPU: vector.contract {{.*}} vector<5x128xf32>, vector<32x128xf32> into vector<5x32xf32>

// PTX-LABEL: .entry spec_attend_d4_stage0
// PTX-DAG:     cp.async.cg.shared.global
// PTX-DAG:     ldmatrix.sync.aligned.m8n8.x4.shared.b16
// PTX-DAG:     ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16
// PTX-DAG:     mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
// PTX-LABEL: .entry spec_attend_d4_stage1
func.func @attend(%q: tensor<?x?x32x128xbf16>, %k: tensor<?x?x8x128xbf16>,
                  %v: tensor<?x?x8x128xbf16>, %lens: tensor<?xi32>) -> tensor<?x?x32x128xbf16> {
  %output, %lse, %status = spec.tree_attention query(%q : tensor<?x?x32x128xbf16>)
      cache(%k, %v : tensor<?x?x8x128xbf16>) context_lens(%lens : tensor<?xi32>)
      tree(#spec.tree<parents [0, 0, 1, 2]>)
  return %output : tensor<?x?x32x128xbf16>
}

// The second cache passes its address alone.
// CHECK-LABEL: func.func @commit
// CHECK-SAME:    {kernel.like = 1 : i64}
// CHECK:         tile.jobs %{{.*}} capacity 3
// CHECK:           kernel.pick %{{.*}} of %arg1, %arg2
func.func @commit(%path: tensor<?x?xi32>, %k: memref<?x?x8x128xbf16>, %v: memref<?x?x8x128xbf16>,
                  %lens: tensor<?xi32>) -> tensor<?xi32> {
  %new_lens, %status = spec.commit_kv path(%path : tensor<?x?xi32>)
      caches(%k, %v : memref<?x?x8x128xbf16>) context_lens(%lens : tensor<?xi32>)
  return %status : tensor<?xi32>
}
