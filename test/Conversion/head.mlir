// RUN: spec-opt %s --spec-to-sweeps="target=sm_90 rows=5" | FileCheck %s
// RUN: spec-opt %s --spec-to-sweeps="target=sm_90 rows=5 fuse=false" | FileCheck %s --check-prefix=UNFUSED

!ids = tensor<?xi64>
!wide = !spec.packed<16384x256xbf16>

// The head and the draft are two kernels, and two words of each panel pass between them.
// CHECK-LABEL: func.func @draft_linear_r5(
// CHECK-SAME:    memref<?x512xi32, strided<[?, 1]>>) attributes
// CHECK:         tile.project bf16
// CHECK-LABEL: func.func @draft_draft(
// CHECK-SAME:    %arg0: memref<?x512xi32, strided<[?, 1]>>
// CHECK-NOT:     tile.
// CHECK:         row.argmax {{.*}} : tensor<256xf32>

// UNFUSED-LABEL: func.func @draft_draft(
// UNFUSED-SAME:    %arg0: memref<?x16384xbf16, strided<[?, 1]>>
func.func @draft(%x: tensor<?x256xbf16>, %w: !wide, %ids: !ids, %slot: i32) -> tensor<?xi32> {
  %zero = arith.constant 0.0 : f32
  %logits = spec.linear %x, %w : tensor<?x256xbf16>, !wide -> tensor<?x16384xbf16>
  %greedy = spec.temperature %logits, %zero : tensor<?x16384xbf16>, f32
  %r:2 = spec.draft %greedy : tensor<?x16384xf32> rng(%ids, %ids : !ids, !ids) slot(%slot)
  return %r#0 : tensor<?xi32>
}
