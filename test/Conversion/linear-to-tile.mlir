// RUN: spec-opt %s --spec-specialize=rows=5 --convert-spec-to-row \
// RUN:     --convert-spec-to-tile | spec-opt | FileCheck %s
// RUN: spec-opt %s --spec-to-sweeps="target=x86-64-v3 rows=5" | FileCheck %s --check-prefix=CPU

// RUN: not spec-opt %s --convert-spec-to-tile 2>&1 | FileCheck %s --check-prefix=UNSPECIALIZED
// RUN: not spec-opt %s --spec-specialize --convert-spec-to-tile=tune=min-jobs=0 2>&1 | FileCheck %s --check-prefix=SIZES
// RUN: not spec-opt %s --spec-specialize --convert-spec-to-tile=tune=i4-operand-bits=16 2>&1 | FileCheck %s --check-prefix=BITS
// UNSPECIALIZED: has no rows; run spec-specialize first
// SIZES: the tuning option 'min-jobs' must be from 1 to
// BITS: the tuning option 'i4-operand-bits' must be one of 8, 32, not 16

// RUN: spec-compile %s --target=sm_80 --rows=5 --emit=ptx -o %t.ptx
// RUN: FileCheck %s --check-prefix=PTX < %t.ptx
// No calls, no local memory, and no arithmetic whose rounding ptxas may choose.
// RUN: not grep -E '\.func|\.local|(add|sub|mul)\.f32' %t.ptx

!ids = tensor<?xi64>
!wide = !spec.packed<16384x256xbf16>
!deep = !spec.packed<128x1024xi4>

// There is a job for each panel, which reads x in place.
// CHECK-LABEL: func.func @whole_r5(
// CHECK-SAME:    #kernel.launch<entry = "whole", block_rows = 5>
// CHECK-NOT:     tile.jobs
// CHECK:         tile.jobs %{{.*}} capacity 256
// CHECK:           %[[SUMS:.*]] = tile.scratch : memref<1x5x{{.*}}xf32>
// CHECK:           tile.project bf16 %arg0[{{.*}} by %arg1[{{.*}} into %[[SUMS]]
// CHECK-NOT:     tile.jobs

// PTX-LABEL: .entry spec_whole_r5_stage0
// PTX-DAG:     cp.async.cg.shared.global
// PTX-DAG:     cp.async.wait_group
// PTX-DAG:     mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
// PTX-NOT:   spec_whole_r5_stage1
func.func @whole(%x: tensor<?x256xbf16>, %w: !wide) -> tensor<?x16384xbf16> {
  %y = spec.linear %x, %w : tensor<?x256xbf16>, !wide -> tensor<?x16384xbf16>
  return %y : tensor<?x16384xbf16>
}

// Jobs quantise x, and multiply a quarter of k for each of two panels. The last
// of a panel merges it.
// CHECK-LABEL: func.func @split_r5(
// CHECK:         tile.jobs
// CHECK:         tile.jobs %{{.*}} capacity 8
// CHECK:           tile.scratch : memref<2x5x{{.*}}xf32>
// CHECK:           %[[WEIGHTS:.*]] = kernel.pick %{{.*}} of %arg1, %arg2
// CHECK:           tile.project i4 %{{.*}} factors({{.*}} by %[[WEIGHTS]][{{.*}} : memref<5x{{[0-9]+}}xi8>
// CHECK:           kernel.arrive %{{.*}} of %c4
// CHECK-NOT:     tile.jobs

// A CPU does not split k.
// CPU-LABEL: func.func @split_r5(
// CPU:         tile.project i4
// CPU-NOT:     tile.jobs
// CPU:       func.func

// PTX-LABEL: .entry spec_split_r5_stage1
// PTX-DAG:     cp.async.cg.shared.global
// PTX-DAG:     mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32
// PTX:         bar.sync
// PTX:         fence.acq_rel.gpu
// PTX:         atom{{.*}}.inc.u32
// PTX:         fence.acq_rel.gpu
// PTX:         red.or.pred
// PTX-NOT:   spec_split_r5_stage2
func.func @split(%x: tensor<?x1024xf32>, %gate: !deep, %up: !deep) -> tensor<?x128xf32> {
  %y = spec.linear %x, %gate : tensor<?x1024xf32>, !deep -> tensor<?x128xf32>
      activation(silu) up(%up)
  return %y : tensor<?x128xf32>
}

// CHECK-LABEL: func.func @pack(
// CHECK-SAME:    %arg1: memref<2x9216xi32, strided<[?, 1]>>) attributes
// CHECK-SAME:    #kernel.launch<entry = "pack">
// CHECK:         tile.jobs
func.func @pack(%w: tensor<128x1024xf32>) -> !deep {
  %packed = spec.pack %w : tensor<128x1024xf32> to !deep
  return %packed : !deep
}
