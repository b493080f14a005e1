// RUN: spec-opt %s --split-input-file --verify-diagnostics

func.func @m1_order(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs an increasing dimension of 'tensor<4x4xf32>' for each dimension of 'tensor<4x4xf32>', not [1, 0]}}
  %y = spec.elementwise(%x : tensor<4x4xf32> along [1, 0]) -> tensor<4x4xf32> {
  ^bb0(%a: f32):
    spec.yield %a : f32
  }
  return
}

// -----

func.func @m1_range(%x: tensor<4xf32>, %l: tensor<?x4xf32>) {
  // expected-error @+1 {{needs an increasing dimension of 'tensor<?x4xf32>' for each dimension of 'tensor<4xf32>', not [2]}}
  %y = spec.broadcast %x along [2] like %l : tensor<4xf32>, tensor<?x4xf32> -> tensor<?x4xf32>
  return
}

// -----

func.func @m1_size(%x: tensor<5xf32>, %l: tensor<?x4xf32>) {
  // expected-error @+1 {{whose size of 5 is not that of dimension 1 of 'tensor<?x4xf32>'}}
  %y = spec.broadcast %x along [1] like %l : tensor<5xf32>, tensor<?x4xf32> -> tensor<?x4xf32>
  return
}

// -----

func.func @m2_arguments(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a body that takes ('f32')}}
  %y = spec.elementwise(%x : tensor<4xf32>) -> tensor<4xf16> {
  ^bb0(%a: f16):
    spec.yield %a : f16
  }
  return
}

// -----

func.func @m2_result(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a body that ends in a spec.yield of 'f16'}}
  %y = spec.elementwise(%x : tensor<4xf32>) -> tensor<4xf16> {
  ^bb0(%a: f32):
    spec.yield %a : f32
  }
  return
}

// -----

func.func @m3_op(%x: tensor<4xf32>) {
  %y = spec.elementwise(%x : tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: f32):
    // expected-error @+1 {{cannot be applied to the elements of a tensor}}
    %b = math.cbrt %a : f32
    spec.yield %b : f32
  }
  return
}

// -----

func.func @m3_type(%x: tensor<4xf32>) {
  %y = spec.elementwise(%x : tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: f32):
    // expected-error @+1 {{computes on 'f64', but an element is f32}}
    %b = arith.extf %a : f32 to f64
    spec.yield %a : f32
  }
  return
}

// -----

func.func @m4(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a size for each dynamic dimension that no input has, which are [0]}}
  %y = spec.elementwise(%x : tensor<4xf32> along [1]) -> tensor<?x4xf32> {
  ^bb0(%a: f32):
    spec.yield %a : f32
  }
  return
}

// -----

func.func @m5(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs logits of the shape of 'tensor<2x4xf32>' as its first input}}
  %y = spec.map_logits(%x : tensor<4xf32> along [1]) -> tensor<2x4xf32> {
  ^bb0(%a: f32):
    spec.yield %a : f32
  }
  return
}

// -----

func.func @m6(%x: tensor<2x4xf32>, %t: f32) {
  %p = spec.temperature %x, %t : tensor<2x4xf32>, f32
  // expected-error @+1 {{is raw, so only raw ops may come before it}}
  %y = spec.map_logits raw(%p : tensor<2x4xf32>) -> tensor<2x4xf32> {
  ^bb0(%a: f32):
    spec.yield %a : f32
  }
  return
}

// -----

func.func @m7_index() {
  %y = spec.elementwise() -> tensor<4xi32> {
    // expected-error @+1 {{needs a dimension of 'tensor<4xi32>', not 1}}
    %i = spec.index 1
    spec.yield %i : i32
  }
  return
}

// -----

func.func @m7_iota(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a dimension of 'tensor<4xi32>', not -1}}
  %y = spec.iota along -1 like %x : tensor<4xf32>
  return
}

// -----

func.func @m8(%x: tensor<4xf32>) {
  // expected-error @+1 {{knows no requests; only spec.map_logits does}}
  %y = spec.elementwise(%x : tensor<4xf32> along [request]) -> tensor<4x4xf32> {
  ^bb0(%a: f32):
    spec.yield %a : f32
  }
  return
}
