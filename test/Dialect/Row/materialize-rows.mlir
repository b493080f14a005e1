// RUN: spec-opt %s --row-materialize-rows=chunk=128 | FileCheck %s

// CHECK-LABEL: @two_ops
// CHECK-SAME: workspace = 2048
// CHECK: %[[FIRST:.*]] = kernel.workspace 0 : memref<256xf32>
// CHECK: row.sweep
// CHECK:   arith.extf {{.*}} to tensor<128xf32>
// CHECK:   row.store %{{.*}}, %[[FIRST]]
// CHECK: kernel.barrier
// CHECK: row.load %[[FIRST]]
// CHECK: %[[SECOND:.*]] = kernel.workspace 1024
// CHECK:   kernel.mass
// CHECK: %[[MASSES:.*]] = row.load %[[SECOND]]
// CHECK: row.reduce add %[[MASSES]]
func.func @two_ops(%raw: tensor<256xf16>, %peak: f32) -> f32
    attributes {kernel.launch = #kernel.launch<entry = "e">} {
  %wide = arith.extf %raw : tensor<256xf16> to tensor<256xf32>
  %masses = kernel.mass %wide, %peak : tensor<256xf32>
  %sum = row.reduce add %masses : tensor<256xf32>
  return %sum : f32
}
