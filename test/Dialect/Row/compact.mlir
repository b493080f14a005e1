// RUN: spec-opt %s --row-distribute=compact | FileCheck %s
// RUN: not spec-opt %s --row-distribute="compact lanes=32 narrow-width=1" 2>&1 | FileCheck %s --check-prefix=BAD

// BAD: compact needs one lane

// Only the listed logits meet the exponential.
// CHECK-LABEL: @histogram
// CHECK-NOT: kernel.mass
// CHECK-COUNT-4: row.compress
// CHECK: kernel.mass {{.*}} : vector<8xf32>
// CHECK: row.scatter add {{.*}} : vector<1xf32>
func.func @histogram(%logits: memref<1024xf32>, %bins: memref<64xi64>, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  row.sweep %c0 to %c1 {
  ^bb0(%chunk: index):
    %row = row.load %logits[%c0] : memref<1024xf32>, tensor<1024xf32>
    %floor = kernel.splat %x : tensor<1024xf32>
    %mask = arith.cmpf oge, %row, %floor : tensor<1024xf32>
    %masses = kernel.mass %row, %x : tensor<1024xf32>
    %indices = arith.fptosi %row : tensor<1024xf32> to tensor<1024xi32>
    row.scatter add %masses, %bins[%indices] if %mask
        : tensor<1024xf32>, memref<64xi64>, tensor<1024xi32>, tensor<1024xi1>
    row.yield
  }
  return
}

// A list would lose the places that these indices come from.
// CHECK-LABEL: @by_place
// CHECK-NOT: row.compress
// CHECK: row.scatter add {{.*}} : vector<32xf32>
func.func @by_place(%logits: memref<1024xf32>, %bins: memref<1024xi64>, %x: f32,
                    %first: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  row.sweep %c0 to %c1 {
  ^bb0(%chunk: index):
    %row = row.load %logits[%c0] : memref<1024xf32>, tensor<1024xf32>
    %floor = kernel.splat %x : tensor<1024xf32>
    %mask = arith.cmpf oge, %row, %floor : tensor<1024xf32>
    %indices = row.iota %first : tensor<1024xi32>
    row.scatter add %row, %bins[%indices] if %mask
        : tensor<1024xf32>, memref<1024xi64>, tensor<1024xi32>, tensor<1024xi1>
    row.yield
  }
  return
}
