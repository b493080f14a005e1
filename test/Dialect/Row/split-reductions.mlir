// RUN: spec-opt %s --row-split-reductions=chunk=256 --cse | FileCheck %s
// RUN: not spec-opt %s --row-split-reductions=chunk=100 2>&1 | FileCheck %s --check-prefix=BAD

// BAD: the chunk size must be a positive multiple of 128, not 100

// The last chunk is peeled, so that every length stays static.
// CHECK-LABEL: @sum
// CHECK: %[[PARTS:.*]] = row.sweep %c0{{.*}} to %c3 -> tensor<3xf32>
// CHECK:   scf.if
// CHECK:     row.slice %arg0[{{.*}} to tensor<256xf32>
// CHECK:   else
// CHECK:     row.slice %arg0[%c512] : tensor<600xf32> to tensor<88xf32>
// CHECK: row.reduce add %[[PARTS]] : tensor<3xf32>
func.func @sum(%row: tensor<600xf32>) -> f32 {
  %0 = row.reduce add %row : tensor<600xf32>
  return %0 : f32
}

// One sweep gives both statistics, and the merge rescales the sums.
// CHECK-LABEL: @normalizer
// CHECK: %[[PARTS:.*]]:2 = row.sweep
// CHECK-NOT: scf.if
// CHECK:   row.reduce max
// CHECK:   kernel.mass
// CHECK:   row.reduce add
// CHECK: %[[PEAK:.*]] = row.reduce max %[[PARTS]]#0
// CHECK: %[[SCALES:.*]] = kernel.mass %[[PARTS]]#0, %[[PEAK]]
// CHECK: arith.mulf %[[PARTS]]#1, %[[SCALES]]
// CHECK-NOT: row.sweep
func.func @normalizer(%row: tensor<512xf32>) -> (f32, f32) {
  %peak, %sum = row.normalizer %row : tensor<512xf32>
  return %peak, %sum : f32, f32
}

// Noise is drawn for each block, then for the ids of one block only.
// CHECK-LABEL: @draw
// CHECK: row.sweep {{.*}} -> tensor<4xf32>, tensor<4xi32>
// CHECK:   row.block_sum %{{.*}} : tensor<256xf32>
// CHECK:   row.uniform {{.*}} : tensor<2xi32>
// CHECK: row.argmax {{.*}} : tensor<4xf32>
// CHECK: row.slice %arg0{{.*}} to tensor<128xf32>
// CHECK: row.uniform {{.*}} : tensor<128xi32>
func.func @draw(%weights: tensor<1024xf32>, %seed: i64, %stream: i32) -> i32 {
  %0 = row.draw %weights key(%seed, %seed, %stream) : tensor<1024xf32>
  return %0 : i32
}
