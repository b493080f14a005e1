// RUN: spec-opt %s --row-split-reductions=chunk=128 --row-fuse-producers \
// RUN:     --row-split-stages="max-batch=8 workers=4 min-chunks=5" --cse --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=func.func

// Each task gets a team of its own, which runs its sweep whole.
// CHECK: func.func @tasks_stage0({{.*}}teams = 2,
// CHECK:   %[[TEAM:.*]] = kernel.team
// CHECK:   arith.cmpi eq, %[[TEAM]], %c0
// CHECK:     %[[FIRST:.*]] = row.task -> f32
// CHECK:       row.sweep %c0 to %c8 -> tensor<8xf32>
// CHECK:     memref.store %[[FIRST]]
// CHECK:   arith.cmpi eq, %[[TEAM]], %c1
// CHECK:     row.task -> f32
// CHECK: func.func @tasks_stage1({{.*}}teams = 2,
// CHECK-NOT: row.task
// CHECK:   row.sweep
// CHECK: func.func @tasks_stage2(
// CHECK-NOT: row.sweep
// CHECK: func.func @tasks(
func.func @tasks(%logits: memref<1024xf32>, %out: memref<f32>)
    attributes {kernel.launch = #kernel.launch<entry = "e">} {
  %c0 = arith.constant 0 : index
  %values = row.load %logits[%c0] : memref<1024xf32>, tensor<1024xf32>
  %peak = row.task -> f32 {
    %0 = row.reduce max %values : tensor<1024xf32>
    row.yield %0 : f32
  }
  %total = row.task -> f32 {
    %0 = row.reduce add %values : tensor<1024xf32>
    row.yield %0 : f32
  }
  %masses = kernel.mass %values, %peak : tensor<1024xf32>
  %sum = row.reduce add %masses : tensor<1024xf32>
  %result = arith.addf %sum, %total : f32
  memref.store %result, %out[] : memref<f32>
  return
}

// The sweep that needs the walk's state stays in the last stage. With 18 rows,
// the variant serves half the batch.
// CHECK: func.func @mixed_stage0({{.*}}max_batch = 4, teams = 36,
// CHECK-NOT: kernel.mass
// CHECK: func.func @mixed_stage1(
// CHECK:   row.walk
// CHECK:     row.sweep %c0 to %c8 -> tensor<8xf32>
// CHECK:       kernel.mass
// CHECK: func.func @mixed(
func.func @mixed(%logits: memref<18x1024xf32>, %limit: index, %init: f32, %out: memref<f32>)
    attributes {kernel.launch = #kernel.launch<entry = "f">} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = row.walk %limit capacity 18 state(%init : f32) {
  ^bb0(%row: index, %state: f32):
    %values = row.load %logits[%row, %c0] : memref<18x1024xf32>, tensor<1024xf32>
    %peak = row.reduce max %values : tensor<1024xf32>
    %masses = kernel.mass %values, %state : tensor<1024xf32>
    %sum = row.reduce add %masses : tensor<1024xf32>
    %both = arith.addf %peak, %sum : f32
    %next = arith.addi %row, %c1 : index
    row.yield %next, %both : index, f32
  }
  memref.store %last, %out[] : memref<f32>
  return
}

// What comes from a buffer that this kernel writes is known to no earlier stage.
// CHECK: func.func @through_memory(
func.func @through_memory(%values: tensor<1024xf32>, %x: f32, %out: memref<f32>)
    attributes {kernel.launch = #kernel.launch<entry = "g", workspace = 32>} {
  %buffer = kernel.workspace 0 : memref<f32>
  memref.store %x, %buffer[] : memref<f32>
  kernel.barrier
  %peak = memref.load %buffer[] : memref<f32>
  %masses = kernel.mass %values, %peak : tensor<1024xf32>
  %sum = row.reduce add %masses : tensor<1024xf32>
  memref.store %sum, %out[] : memref<f32>
  return
}
