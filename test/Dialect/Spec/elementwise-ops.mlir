// RUN: spec-opt %s | spec-opt | FileCheck %s

// CHECK-LABEL: @formula
// CHECK: spec.elementwise(%arg0 : tensor<?x8xf32>, %arg1 : tensor<8xbf16> along [1], %arg2 : f32) -> tensor<?x8xf32>
// CHECK: spec.index 1
func.func @formula(%x: tensor<?x8xf32>, %bias: tensor<8xbf16>, %scale: f32) -> tensor<?x8xf32> {
  %y = spec.elementwise(%x : tensor<?x8xf32>, %bias : tensor<8xbf16> along [1], %scale : f32)
      -> tensor<?x8xf32> {
  ^bb0(%a: f32, %b: bf16, %s: f32):
    %i = spec.index 1
    %f = arith.sitofp %i : i32 to f32
    spec.yield %f : f32
  }
  return %y : tensor<?x8xf32>
}

// CHECK-LABEL: @sized
// CHECK: spec.elementwise() sizes(%arg0) -> tensor<?x8xi32>
func.func @sized(%n: index) -> tensor<?x8xi32> {
  %y = spec.elementwise() sizes(%n) -> tensor<?x8xi32> {
    %i = spec.index 0
    spec.yield %i : i32
  }
  return %y : tensor<?x8xi32>
}

// CHECK-LABEL: @processor
// CHECK: spec.map_logits raw(%arg0 : tensor<?x8xbf16>) packed(%arg1 : tensor<?xi32>) -> tensor<?x8xf32>
func.func @processor(%l: tensor<?x8xbf16>, %offsets: tensor<?xi32>) -> tensor<?x8xf32> {
  %p = spec.map_logits raw(%l : tensor<?x8xbf16>) packed(%offsets : tensor<?xi32>) -> tensor<?x8xf32> {
  ^bb0(%a: bf16):
    %f = arith.extf %a : bf16 to f32
    spec.yield %f : f32
  }
  return %p : tensor<?x8xf32>
}

// CHECK-LABEL: @shapes
// CHECK: spec.broadcast %arg1 along [0] like %arg0 : tensor<?xf32>, tensor<?x8xbf16> -> tensor<?x8xf32>
// CHECK: spec.broadcast %arg2 like %arg0 : i32, tensor<?x8xbf16> -> tensor<?x8xi32>
// CHECK: spec.broadcast %arg1 along [request] like %arg0
// CHECK: spec.iota along 1 like %arg0 : tensor<?x8xbf16>
func.func @shapes(%l: tensor<?x8xbf16>, %t: tensor<?xf32>, %k: i32) {
  %0 = spec.broadcast %t along [0] like %l : tensor<?xf32>, tensor<?x8xbf16> -> tensor<?x8xf32>
  %1 = spec.broadcast %k like %l : i32, tensor<?x8xbf16> -> tensor<?x8xi32>
  %2 = spec.broadcast %t along [request] like %l : tensor<?xf32>, tensor<?x8xbf16> -> tensor<?x8xf32>
  %3 = spec.iota along 1 like %l : tensor<?x8xbf16>
  return
}
