// RUN: spec-opt %s --convert-kernel-to-nvvm | FileCheck %s --check-prefix=GPU
// RUN: spec-opt %s --convert-kernel-to-cpu | FileCheck %s --check-prefix=CPU
// RUN: spec-opt %s --convert-kernel-to-cpu=min-parallel-chunks=10 | FileCheck %s --check-prefix=SERIAL

// The words are the workspace, a tensor's address, size and stride, and a scalar.
// GPU: llvm.mlir.global internal @kernel_scratch0() {addr_space = 3 : i32, alignment = 16
// GPU: llvm.func @kernel(%arg0: !llvm.ptr, %arg1: !llvm.ptr {llvm.noalias, llvm.readonly},
// GPU-SAME: %arg2: i64, %arg3: i64, %arg4: i64)
// GPU-SAME: nvvm.kernel, nvvm.minctasm = 6 : i32, nvvm.reqntid = array<i32: 64>
// GPU: nvvm.read.ptx.sreg.ctaid.x
// GPU: scf.for {{.*}} to %c9 step %c2
// GPU:   "llvm.nvvm.ex2.approx.ftz"
// GPU:   scf.if
// GPU-NEXT: memref.store
// GPU: nvvm.barrier0

// CPU: llvm.func internal @kernel.sweep0(%arg0: !llvm.ptr, %arg1: i64, %arg2: i64)
// CPU:   scf.for
// CPU:     llvm.intr.fmuladd
// CPU: llvm.func @kernel(%arg0: !llvm.ptr, %arg1: i64, %arg2: !llvm.ptr)
// CPU:   llvm.alloca %{{.*}} x !llvm.array<9 x f32>
// CPU:   %[[TASK:.*]] = llvm.mlir.addressof @kernel.sweep0
// CPU:   llvm.call %{{.*}}(%{{.*}}, %{{.*}}, %[[TASK]], %

// SERIAL-NOT: llvm.call
// SERIAL: scf.for
// SERIAL-NOT: llvm.call
func.func @kernel(%logits: memref<?xf32>, %peak: f32)
    attributes {kernel.launch = #kernel.launch<entry = "e", workers = 2>} {
  %c0 = arith.constant 0 : index
  %c9 = arith.constant 9 : index
  %request = kernel.request
  %partials = kernel.scratch : memref<9xf32>
  row.sweep %c0 to %c9 {
  ^bb0(%chunk: index):
    %logit = memref.load %logits[%request] : memref<?xf32>
    %mass = kernel.mass %logit, %peak : f32
    memref.store %mass, %partials[%chunk] : memref<9xf32>
    row.yield
  }
  kernel.barrier
  return
}
