// RUN: spec-opt %s --row-expand-thresholds=chunk=1024 --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=row.threshold --implicit-check-not=kernel.scratch

// One sweep for the peak, then rounds that clear, fill and scan one histogram,
// which both thresholds share.
// CHECK-LABEL: @two
// CHECK: %[[BINS:.*]] = kernel.scratch : memref<4096xi64>
// CHECK: row.sweep %c0 to %c4 -> tensor<4xf32>, tensor<4xf32>
// CHECK: scf.while
// CHECK:   arith.extf %arg1
// CHECK:   row.sweep light
// CHECK:     row.store %{{.*}}, %[[BINS]]
// CHECK:   kernel.barrier
// CHECK:   row.sweep %c0 to %c4 {
// CHECK:     kernel.mass
// CHECK:     row.scatter add %{{.*}}, %[[BINS]]
// CHECK:   kernel.barrier
// CHECK:   row.sweep light %c0 to %c64 -> tensor<64xf32>

// A count weighs every token as 1, so its first sweep takes no exponential.
// CHECK: row.sweep %c0 to %c4 -> tensor<4xf32> {
// CHECK-NOT: kernel.mass
// CHECK: scf.while
// CHECK:   row.sweep %c0 to %c4 {
// CHECK-NOT: kernel.mass
// CHECK:     row.scatter add %{{.*}}, %[[BINS]]
func.func @two(%logits: tensor<4096xf32>, %keys: tensor<4096xbf16>, %goal: f32) -> (f32, f32) {
  %p:3 = row.threshold mass %logits, %goal keys(%keys : tensor<4096xbf16>) : tensor<4096xf32>
  %k:3 = row.threshold count %logits, %goal : tensor<4096xf32>
  return %p#0, %k#0 : f32, f32
}
