// RUN: spec-opt %s --split-input-file --verify-diagnostics --row-shard-reductions | FileCheck %s

// A row that every rank has whole is cut to the shard's ids.
// CHECK-LABEL: @sum
// CHECK-SAME: %[[PART:[^:]*]]: tensor<300xf32>, %[[BIAS:[^:]*]]: tensor<1000xf32>
// CHECK: %[[SUMS:.*]] = row.exchange -> tensor<4xf32>
// CHECK:   %[[OWN:.*]] = row.slice %[[BIAS]][%c200] : tensor<1000xf32> to tensor<300xf32>
// CHECK:   arith.addf %[[PART]], %[[OWN]]
// CHECK:   row.reduce add {{.*}} : tensor<300xf32>
// CHECK: scf.for
// CHECK:   row.extract %[[SUMS]]
// CHECK-NOT: row.shard
func.func @sum(%part: tensor<300xf32>, %bias: tensor<1000xf32>, %r: i32,
               %j: memref<?xi32>, %p: memref<?x2xi32>) -> f32 {
  row.join 1 of 4 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  %row = row.shard %part at 200 : tensor<300xf32> to tensor<1000xf32>
  %biased = arith.addf %row, %bias : tensor<1000xf32>
  %0 = row.reduce add %biased : tensor<1000xf32>
  return %0 : f32
}

// -----

// The raw element travels, so its exchange does not wait for the peak.
// CHECK-LABEL: @element
// CHECK: row.exchange -> tensor<4xf32>
// CHECK-NOT: kernel.mass
// CHECK:   row.yield
// CHECK: kernel.mass {{.*}} : f32
func.func @element(%part: tensor<300xf32>, %peak: f32, %id: index, %r: i32,
                   %j: memref<?xi32>, %p: memref<?x2xi32>) -> f32 {
  row.join 1 of 4 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  %row = row.shard %part at 200 : tensor<300xf32> to tensor<1000xf32>
  %masses = kernel.mass %row, %peak : tensor<1000xf32>
  %0 = row.extract %masses[%id] : tensor<1000xf32>
  return %0 : f32
}

// -----

// Ids 200 to 500 are the end of block 1, block 2, and the start of block 3.
// CHECK-LABEL: @draw
// CHECK: row.exchange
// CHECK:   row.draw {{.*}} {first_block = 2 : i32} : tensor<128xf32>
// CHECK:   row.slice {{.*}} to tensor<56xf32>
// CHECK:   row.slice {{.*}} to tensor<116xf32>
// CHECK-NOT: row.exchange
func.func @draw(%part: tensor<300xf32>, %key: i64, %r: i32,
                %j: memref<?xi32>, %p: memref<?x2xi32>) -> i32 {
  row.join 1 of 4 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  %row = row.shard %part at 200 : tensor<300xf32> to tensor<1000xf32>
  %0 = row.draw %row key(%key, %key, %r) : tensor<1000xf32>
  return %0 : i32
}

// -----

func.func @slice(%part: tensor<300xf32>, %id: index, %r: i32,
                 %j: memref<?xi32>, %p: memref<?x2xi32>) -> tensor<8xf32> {
  row.join 1 of 4 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  %row = row.shard %part at 200 : tensor<300xf32> to tensor<1000xf32>
  // expected-error @+1 {{cannot use a sharded row}}
  %0 = row.slice %row[%id] : tensor<1000xf32> to tensor<8xf32>
  return %0 : tensor<8xf32>
}
