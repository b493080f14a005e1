// RUN: spec-opt %s --row-split-reductions=chunk=128 --row-fuse-producers \
// RUN:     --row-split-stages="max-batch=8 workers=4 min-chunks=5" --cse --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=func.func

// Each of 3 rows has 8 chunks, so 2 teams. No walk is left, but the limit holds.
// CHECK: func.func @walk_stage0({{.*}}max_batch = 8, teams = 6, workers = 4, workspace = 160>
// CHECK-NOT: row.walk
// CHECK:   %[[ROW:.*]] = arith.divsi %{{.*}}, %c2
// CHECK:   %[[EXISTS:.*]] = arith.cmpi slt, %[[ROW]], %arg1
// CHECK:   scf.if %[[EXISTS]]
// CHECK:     %[[PEAKS:.*]] = kernel.workspace 0 : memref<3x8xf32>
// CHECK:     row.sweep
// CHECK:       memref.store %{{.*}}, %[[PEAKS]][%[[ROW]],
// CHECK-NOT: memref.store

// The walk runs on those partials, and picks the row of the second sweep. One
// team keeps that row for the last stage.
// CHECK: func.func @walk_stage1({{.*}}teams = 2, workers = 4
// CHECK:   row.walk
// CHECK:     row.load {{.*}} : memref<3x8xf32>, tensor<8xf32>
// CHECK:   %[[KEPT:.*]] = kernel.workspace 128 : memref<1xi64>
// CHECK:   scf.if
// CHECK:     memref.store %{{.*}}, %[[KEPT]]
// CHECK:   kernel.workspace 96 : memref<1x8xf32>
// CHECK:   row.sweep

// CHECK: func.func @walk_stage2({{.*}}max_batch = 8, workspace = 160>
// CHECK-NOT: row.{{sweep|walk}}
// CHECK:   kernel.workspace 128 : memref<1xi64>
// CHECK-NOT: row.{{sweep|walk}}
// CHECK:   memref.store %{{.*}}, %arg2[]

// CHECK: func.func @walk({{.*}}#kernel.launch<entry = "e">
func.func @walk(%logits: memref<3x1024xf32>, %limit: index, %out: memref<f32>)
    attributes {kernel.launch = #kernel.launch<entry = "e">} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %last = row.walk %limit capacity 3 state(%c0 : index) {
  ^bb0(%row: index, %state: index):
    %values = row.load %logits[%row, %c0] : memref<3x1024xf32>, tensor<1024xf32>
    %peak = row.reduce max %values : tensor<1024xf32>
    %goes_on = arith.cmpf ogt, %peak, %zero : f32
    %following = arith.addi %row, %c1 : index
    %next = arith.select %goes_on, %following, %limit : index
    row.yield %next, %row : index, index
  }
  %values = row.load %logits[%last, %c0] : memref<3x1024xf32>, tensor<1024xf32>
  %sum = row.reduce add %values : tensor<1024xf32>
  %first = row.extract %values[%c0] : tensor<1024xf32>
  %share = arith.divf %first, %sum : f32
  memref.store %share, %out[] : memref<f32>
  return
}

// No stage can know the state ahead of the walk.
// CHECK: func.func @needs_state(
func.func @needs_state(%values: tensor<1024xf32>, %limit: index, %init: f32, %out: memref<f32>)
    attributes {kernel.launch = #kernel.launch<entry = "f">} {
  %last = row.walk %limit capacity 3 state(%init : f32) {
  ^bb0(%row: index, %state: f32):
    %masses = kernel.mass %values, %state : tensor<1024xf32>
    %sum = row.reduce add %masses : tensor<1024xf32>
    row.yield %limit, %sum : index, f32
  }
  memref.store %last, %out[] : memref<f32>
  return
}

// CHECK: func.func @short(
func.func @short(%values: tensor<512xf32>, %out: memref<f32>)
    attributes {kernel.launch = #kernel.launch<entry = "g">} {
  %sum = row.reduce add %values : tensor<512xf32>
  memref.store %sum, %out[] : memref<f32>
  return
}
