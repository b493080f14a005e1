// RUN: spec-opt %s --row-split-reductions=chunk=128 --row-fuse-producers --row-merge-sweeps \
// RUN:   | FileCheck %s --implicit-check-not=row.sweep

// CHECK-LABEL: @independent
// CHECK: %[[PARTS:.*]]:2 = row.sweep
// CHECK: row.reduce max %[[PARTS]]#0
// CHECK: row.reduce add %[[PARTS]]#1
func.func @independent(%p: tensor<512xf32>, %q: tensor<512xf32>) -> (f32, f32) {
  %0 = row.reduce max %p : tensor<512xf32>
  %1 = row.reduce add %q : tensor<512xf32>
  return %0, %1 : f32, f32
}

// CHECK-LABEL: @dependent
// CHECK-COUNT-2: row.sweep
func.func @dependent(%p: tensor<512xf32>) -> f32 {
  %peak = row.reduce max %p : tensor<512xf32>
  %masses = kernel.mass %p, %peak : tensor<512xf32>
  %sum = row.reduce add %masses : tensor<512xf32>
  return %sum : f32
}

// CHECK-LABEL: @other_chunks
// CHECK-COUNT-2: row.sweep
func.func @other_chunks(%p: tensor<512xf32>, %q: tensor<256xf32>) -> (f32, f32) {
  %0 = row.reduce max %p : tensor<512xf32>
  %1 = row.reduce max %q : tensor<256xf32>
  return %0, %1 : f32, f32
}

// CHECK-LABEL: @barrier_between
// CHECK-COUNT-2: row.sweep
func.func @barrier_between(%p: tensor<512xf32>, %q: tensor<512xf32>) -> (f32, f32) {
  %0 = row.reduce max %p : tensor<512xf32>
  kernel.barrier
  %1 = row.reduce max %q : tensor<512xf32>
  return %0, %1 : f32, f32
}
