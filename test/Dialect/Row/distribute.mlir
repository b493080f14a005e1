// RUN: spec-opt %s --row-distribute="width=64 narrow-width=16 prefetch=2048" \
// RUN:   | FileCheck %s --check-prefixes=CHECK,SIMD --implicit-check-not=tensor --implicit-check-not=kernel.shuffle
// RUN: spec-opt %s --row-distribute="lanes=32 width=32 narrow-width=1" \
// RUN:   | FileCheck %s --check-prefixes=CHECK,WARP --implicit-check-not=tensor
// RUN: not spec-opt %s --row-distribute=width=24 2>&1 | FileCheck %s --check-prefix=BAD

// BAD: sizes must be powers of two

// CHECK-LABEL: @two_passes
// A thread loops twice, reads the short end exactly, and prefetches in the slower pass.
// SIMD: scf.for {{.*}} to %c15
// SIMD-NOT: memref.prefetch
// SIMD:   vector.load {{.*}} vector<64xbf16>
// SIMD: vector.load {{.*}} vector<40xbf16>
// SIMD: scf.for
// SIMD:   memref.prefetch
// SIMD:   kernel.mass {{.*}} : vector<64xf32>

// A warp loads once, 16 bytes a lane if the address allows.
// WARP: kernel.is_aligned {{.*}} to 16
// WARP-COUNT-4: vector.load {{.*}} {alignment = 16 : i64} : memref<?xbf16>, vector<8xbf16>
// WARP: else
// WARP-COUNT-32: memref.load
// WARP-COUNT-5: kernel.shuffle
// WARP-NOT: load
// WARP: kernel.mass {{.*}} : vector<32xf32>
// WARP-COUNT-5: kernel.shuffle
func.func @two_passes(%logits: memref<?xbf16>, %start: index) -> f32 {
  %raw = row.load %logits[%start] : memref<?xbf16>, tensor<1000xbf16>
  %wide = arith.extf %raw : tensor<1000xbf16> to tensor<1000xf32>
  %peak = row.reduce max %wide : tensor<1000xf32>
  %masses = kernel.mass %wide, %peak : tensor<1000xf32>
  %sum = row.reduce add %masses : tensor<1000xf32>
  return %sum : f32
}

// CHECK-LABEL: @blocks
// SIMD: scf.for {{.*}} to %c8 {{.*}} -> (vector<16xf32>)
// SIMD:   scf.for {{.*}} to %c2 {{.*}} -> (vector<64xf32>)

// Four lanes hold a block: two shuffles sum it, and one moves it to its lane.
// WARP-COUNT-8: vector.load {{.*}} vector<4xf32>
// WARP-COUNT-3: kernel.shuffle
// WARP: vector.broadcast {{.*}} to vector<1xf32>
func.func @blocks(%weights: memref<?xf32>, %start: index) -> f32 {
  %row = row.load %weights[%start] : memref<?xf32>, tensor<1024xf32>
  %sums = row.block_sum %row : tensor<1024xf32>
  %best = row.reduce max %sums : tensor<8xf32>
  return %best : f32
}
