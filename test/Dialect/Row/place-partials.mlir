// RUN: spec-opt %s --row-place-partials="workers=16 scratch-bytes=40" \
// RUN:   | FileCheck %s --implicit-check-not=kernel.barrier

// The second sweep does not fit in scratch, so each team gets workspace for it.
// 6 chunks need only 6 workers.
// CHECK-LABEL: @once
// CHECK-SAME: teams = 2, workers = 6, workspace = 64>
// CHECK-DAG: %[[NEAR:.*]] = kernel.scratch : memref<6xf32>
// CHECK-DAG: %[[TEAM:.*]] = kernel.team
// CHECK-DAG: %[[FAR:.*]] = kernel.workspace 0 : memref<2x6xf32>
// CHECK: row.sweep %c0 to %c6 {
// CHECK: ^bb0(%[[CHUNK:.*]]: index)
// CHECK:   memref.store %arg0, %[[NEAR]][%[[CHUNK]]]
// CHECK: kernel.barrier
// CHECK: row.load %[[NEAR]]
// CHECK:   memref.store %arg0, %[[FAR]][%[[TEAM]],
// CHECK: kernel.barrier
// CHECK: row.load %[[FAR]][%[[TEAM]],
func.func @once(%x: f32) -> (tensor<6xf32>, tensor<6xf32>)
    attributes {kernel.launch = #kernel.launch<entry = "e", teams = 2>} {
  %c0 = arith.constant 0 : index
  %c6 = arith.constant 6 : index
  %0 = row.sweep %c0 to %c6 -> tensor<6xf32> {
  ^bb0(%chunk: index):
    row.yield %x : f32
  }
  %1 = row.sweep %c0 to %c6 -> tensor<6xf32> {
  ^bb0(%chunk: index):
    row.yield %x : f32
  }
  return %0, %1 : tensor<6xf32>, tensor<6xf32>
}

// A later stage of the same variant agrees on the workspace.
// CHECK-LABEL: @repeated
// CHECK-SAME: workspace = 64>
// CHECK: row.walk
// CHECK:   kernel.barrier
// CHECK:   row.sweep
// CHECK:   kernel.barrier
func.func @repeated(%x: f32, %limit: index) attributes {kernel.launch = #kernel.launch<entry = "e">} {
  %c0 = arith.constant 0 : index
  %c6 = arith.constant 6 : index
  row.walk %limit capacity 2 state() {
  ^bb0(%row: index):
    %0 = row.sweep %c0 to %c6 -> tensor<6xf32> {
    ^bb0(%chunk: index):
      row.yield %x : f32
    }
    row.yield %limit : index
  }
  return
}
