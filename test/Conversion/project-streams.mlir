// RUN: spec-opt %s --convert-tile-to-simd="width=16 registers=32 streams-into-l1" --canonicalize \
// RUN:   | FileCheck %s --check-prefixes=CHECK,AVX512 --implicit-check-not="hint = 2"
// RUN: spec-opt %s --convert-tile-to-simd="width=8" --canonicalize \
// RUN:   | FileCheck %s --check-prefixes=CHECK,AVX2 --implicit-check-not="hint = 3"
// RUN: spec-opt %s --convert-tile-to-simd="width=16 registers=32" --canonicalize \
// RUN:   | FileCheck %s --check-prefix=ONE --implicit-check-not="hint = 3" --implicit-check-not="[4096]"

// The next chunk is prefetched as pages side by side: four into L1, or two into L2.
// Otherwise it is one stream into L2.

!rows = memref<1x64xf32>
!sums = memref<1x1x64xf32>

// CHECK-LABEL: @streams
// CHECK:          llvm.getelementptr {{.*}}[4096]
// AVX512:         llvm.getelementptr {{.*}}[8192]
// AVX512:         llvm.getelementptr {{.*}}[12288]
// AVX512-NEXT:    llvm.intr.prefetch{{.*}}hint = 3
// AVX2-NEXT:      llvm.intr.prefetch{{.*}}hint = 2
// AVX2-NOT:       [8192]
// ONE:            llvm.intr.prefetch{{.*}}hint = 2
func.func @streams(%n: index, %x: !rows, %w: memref<1x2048xi32>)
    attributes {kernel.launch = #kernel.launch<entry = "f">} {
  tile.jobs %n capacity 1 {
  ^bb0(%job: index):
    %sums = tile.scratch : !sums
    tile.project bf16 %x[%n] rows %n by %w[%n, %n] groups %n into %sums[%n]
        : !rows, memref<1x2048xi32>, !sums
    tile.yield
  }
  return
}
