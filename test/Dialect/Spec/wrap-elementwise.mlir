// RUN: spec-opt %s --spec-wrap-elementwise --split-input-file --verify-diagnostics | FileCheck %s

!x = tensor<?x8xf32>

// CHECK-LABEL: @one_for_each
// CHECK: %[[E:.*]] = spec.elementwise(%arg0 : tensor<?x8xf32>)
// CHECK:   math.exp %{{.*}} : f32
// CHECK: spec.elementwise(%[[E]] : tensor<?x8xf32>)
// CHECK:   arith.mulf %[[A:.*]], %[[A]] : f32
func.func @one_for_each(%x: !x) -> !x {
  %e = math.exp %x fastmath<fast> : !x
  %y = arith.mulf %e, %e fastmath<contract> : !x
  return %y : !x
}

// CHECK-LABEL: @nothing_to_write
// CHECK-NEXT: spec.elementwise(%arg0 : tensor<?x8xf32>, %arg2 : i32, %arg1 : tensor<8xf32> along [1])
// CHECK-DAG:   spec.index 1
// CHECK-DAG:   arith.cmpi
// CHECK:   arith.select
// CHECK-NOT: spec.elementwise
func.func @nothing_to_write(%x: !x, %bias: tensor<8xf32>, %k: i32) -> !x {
  %ids = spec.iota along 1 like %x : !x
  %ks = spec.broadcast %k like %x : i32, !x -> tensor<?x8xi32>
  %low = arith.cmpi slt, %ids, %ks : tensor<?x8xi32>
  %biases = spec.broadcast %bias along [1] like %x : tensor<8xf32>, !x -> !x
  %y = arith.select %low, %x, %biases : tensor<?x8xi1>, !x
  return %y : !x
}

// CHECK-LABEL: @scalars
// CHECK-NEXT: spec.elementwise(%arg0 : f32) sizes(%arg1)
// CHECK:   arith.constant 1.0
// CHECK:   arith.divf
func.func @scalars(%t: f32, %n: index) -> !x {
  %one = arith.constant 1.0 : f32
  %inverse = arith.divf %one, %t : f32
  %y = tensor.splat %inverse[%n] : !x
  return %y : !x
}

// CHECK-LABEL: @squares
// CHECK-COUNT-2: arith.mulf
// CHECK-NEXT: spec.yield
func.func @squares(%t: f32) -> tensor<4xf32> {
  %square = arith.mulf %t, %t : f32
  %fourth = arith.mulf %square, %square : f32
  %y = tensor.splat %fourth : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @splat
// CHECK-NEXT: spec.elementwise(%arg0 : tensor<4xi64>)
// CHECK:   arith.constant 2 : i64
func.func @splat(%x: tensor<4xi64>) -> tensor<4xi64> {
  %two = arith.constant dense<2> : tensor<4xi64>
  %y = arith.addi %x, %two overflow<nsw> : tensor<4xi64>
  return %y : tensor<4xi64>
}

// CHECK-LABEL: @processed
// CHECK-NEXT: %[[P:.*]] = spec.temperature
// CHECK-NEXT: spec.map_logits(%[[P]] : tensor<?x8xf32>, %arg1 : tensor<?x8xf32>) packed(%arg3 : tensor<?xi32>)
// CHECK:   math.tanh
// CHECK:   arith.mulf
// CHECK:   arith.addf
// CHECK-NOT: spec.map_logits
func.func @processed(%l: !x, %other: !x, %t: f32, %offsets: tensor<?xi32>) -> !x {
  %p = spec.temperature %l, %t packed(%offsets : tensor<?xi32>) : !x, f32
  %capped = math.tanh %p : !x
  %product = arith.mulf %other, %capped : !x
  %y = arith.addf %product, %p : !x
  return %y : !x
}

// -----

func.func @op(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'math.atan' op cannot be applied to the elements of a tensor; build it from}}
  %y = math.atan %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @type(%x: tensor<4xf64>) -> tensor<4xf64> {
  // expected-error @+1 {{computes on 'tensor<4xf64>', but an element is f32, f16, bf16}}
  %y = math.exp %x : tensor<4xf64>
  return %y : tensor<4xf64>
}

// -----

func.func @rounding(%x: tensor<4xf32>) -> tensor<4xf16> {
  // expected-error @+1 {{can only round to the nearest; remove its rounding mode}}
  %y = arith.truncf %x toward_zero : tensor<4xf32> to tensor<4xf16>
  return %y : tensor<4xf16>
}

// -----

func.func @rank(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{needs tensors of rank 1 to 5, not 'tensor<f32>'}}
  %y = math.exp %x : tensor<f32>
  return %y : tensor<f32>
}

// -----

func.func @constant(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{a constant tensor must repeat one value; pass any other as an argument}}
  %c = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %y = arith.addf %x, %c : tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

func.func @scalar(%s: i64) -> tensor<2xi64> {
  // expected-error @+1 {{a scalar that meets a tensor is f32 or i32, or is computed from those, not 'i64'}}
  %y = tensor.splat %s : tensor<2xi64>
  return %y : tensor<2xi64>
}

// -----

func.func @written_flags(%x: tensor<2xf32>) -> tensor<2xi1> {
  // expected-error @+1 {{'tensor<2xi1>' cannot be written to memory; widen it to i8 or i32 with arith.extui}}
  %y = math.isnan %x : tensor<2xf32>
  return %y : tensor<2xi1>
}

// -----

// expected-error @+1 {{'tensor<2xi1>' cannot be read from memory; pass i8 or i32 elements}}
func.func @read_flags(%x: tensor<2xi1>) -> tensor<2xi8> {
  %y = arith.extui %x : tensor<2xi1> to tensor<2xi8>
  return %y : tensor<2xi8>
}

// -----

!x = tensor<?x8xf32>
func.func @two_chains(%a: !x, %b: !x, %t: f32) -> !x {
  %p = spec.temperature %a, %t : !x, f32
  // expected-note @+1 {{this processor comes first}}
  %q = spec.temperature %b, %t : !x, f32
  // expected-error @+1 {{must turn one such tensor into logits of the same shape; do anything else before the processors}}
  %y = arith.subf %p, %q : !x
  return %y : !x
}

// -----

!x = tensor<?x8xf32>
func.func @no_requests(%l: !x, %t: tensor<?xf32>) -> !x {
  %ts = spec.broadcast %t along [request] like %l : tensor<?xf32>, !x -> !x
  // expected-error @+1 {{only a logit processor knows which request a row belongs to}}
  %y = arith.mulf %l, %ts : !x
  return %y : !x
}
