// RUN: spec-opt %s --split-input-file --verify-diagnostics

func.func @pick(%i: index, %a: memref<4xf32>, %b: memref<8xf32>) {
  // expected-error @below {{needs one or more buffers of type 'memref<4xf32>'}}
  %0 = kernel.pick %i of %a, %b : memref<4xf32>, memref<8xf32> to memref<4xf32>
  return
}

// -----

func.func @alignment(%i: index, %a: memref<4xf32>) {
  // expected-error @below {{needs a power of two}}
  %0 = kernel.is_aligned %a[%i] to 12 : memref<4xf32>
  return
}

// -----

func.func @indices(%i: index, %a: memref<4x4xf32>) {
  // expected-error @below {{needs one index for each dimension}}
  %0 = kernel.is_aligned %a[%i] to 16 : memref<4x4xf32>
  return
}
