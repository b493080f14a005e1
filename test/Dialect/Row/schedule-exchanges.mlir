// RUN: spec-opt %s --row-schedule-exchanges --canonicalize | FileCheck %s

// The first two exchanges share round 0, and the third needs the first.
// CHECK-LABEL: @fixed
// CHECK-NOT: memref.alloca
// CHECK-COUNT-3: memref.store %{{.*}}, %arg2[
// CHECK: memref.store %c2_i32, %arg3[%{{.*}}, %c1]
func.func @fixed(%x: f32, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>)
    -> (f32, f32) {
  %c0 = arith.constant 0 : index
  row.join 1 of 2 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  %a = row.exchange -> tensor<2xf32> { row.yield %x : f32 }
  %b = row.exchange -> tensor<2xf32> { row.yield %x : f32 }
  %a0 = row.extract %a[%c0] : tensor<2xf32>
  %b0 = row.extract %b[%c0] : tensor<2xf32>
  %c = row.exchange -> tensor<2xf32> { row.yield %a0 : f32 }
  %c1 = row.extract %c[%c0] : tensor<2xf32>
  return %b0, %c1 : f32, f32
}

// In round 0 the walk visits every row, and sends a word for each of the 5.
// CHECK-LABEL: @walk
// CHECK: row.walk
// CHECK: ^bb0(%[[ROW:[^:]*]]: index
// CHECK:   %[[NEXT:.*]] = arith.addi %[[ROW]], %c1
// CHECK:   %[[BLIND:.*]] = arith.cmpi sle, %{{.*}}, %c0
// CHECK:   arith.select %[[BLIND]], %[[NEXT]]
// CHECK: arith.select %{{.*}}, %c5, %c0
// CHECK: memref.store %c1_i32, %arg4[%{{.*}}, %c1]
func.func @walk(%x: i32, %limit: index, %r: i32, %j: memref<?xi32>,
                %p: memref<?x2xi32>) -> index {
  %c0 = arith.constant 0 : index
  row.join 1 of 2 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  %last = row.walk %limit capacity 5 state(%c0 : index) {
  ^bb0(%row: index, %state: index):
    %all = row.exchange -> tensor<2xi32> { row.yield %x : i32 }
    %first = row.extract %all[%c0] : tensor<2xi32>
    %next = arith.index_cast %first : i32 to index
    row.yield %next, %row : index, index
  }
  return %last : index
}

// An exchange on a loop's state counts its way to a round.
// CHECK-LABEL: @open
// CHECK: %[[COUNT:.*]] = memref.alloca
// CHECK: scf.for
// CHECK:   memref.load %[[COUNT]]
// CHECK:   memref.store %{{.*}}, %[[COUNT]]
// CHECK: memref.store %c-1_i32, %arg4[%{{.*}}, %c1]
func.func @open(%x: f32, %n: index, %r: i32, %j: memref<?xi32>,
                %p: memref<?x2xi32>) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  row.join 1 of 2 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%value = %x) -> f32 {
    %all = row.exchange -> tensor<2xf32> { row.yield %value : f32 }
    %first = row.extract %all[%c0] : tensor<2xf32>
    scf.yield %first : f32
  }
  return %last : f32
}
