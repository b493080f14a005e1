// RUN: spec-opt %s --split-input-file --convert-tile-to-warps --verify-diagnostics
// RUN: not spec-opt %s --split-input-file --convert-tile-to-simd 2>&1 | FileCheck %s

!weights = memref<1x288xi32>
!sums = memref<1x8x64xf32>
func.func @wide_codes(%n: index, %x: memref<8x32xi16>, %f: memref<8x2xi32>, %w: !weights)
    attributes {kernel.launch = #kernel.launch<entry = "f">} {
  tile.jobs %n capacity 1 {
  ^bb0(%job: index):
    %sums = tile.scratch : !sums
    // CHECK: [[@LINE+2]]:{{.*}} has inputs of a type that this CPU cannot multiply
    // expected-error @+1 {{needs i8 codes on a GPU}}
    tile.project i4 %x[%n] factors(%f : memref<8x2xi32>) rows %n by %w[%n, %n] groups %n
        into %sums[%n] : memref<8x32xi16>, !weights, !sums
    tile.yield
  }
  return
}

// -----

!rows = memref<8x33xf32, strided<[?, 1]>>
!sums = memref<1x8x64xf32>
func.func @odd_rows(%n: index, %x: !rows, %w: memref<1x4096xi32>)
    attributes {kernel.launch = #kernel.launch<entry = "f">} {
  tile.jobs %n capacity 1 {
  ^bb0(%job: index):
    %sums = tile.scratch : !sums
    // CHECK: [[@LINE+2]]:{{.*}} needs dense inputs on a CPU
    // expected-error @+1 {{needs aligned rows and four warps on a GPU}}
    tile.project f32 %x[%n] rows %n by %w[%n, %n] groups %n into %sums[%n]
        : !rows, memref<1x4096xi32>, !sums
    tile.yield
  }
  return
}
