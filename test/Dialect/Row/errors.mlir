// RUN: spec-opt %s --split-input-file --verify-diagnostics

func.func @strided(%buffer: memref<8xf32, strided<[2]>>, %i: index) {
  // expected-error @+1 {{needs a unit stride in the last dimension}}
  %0 = row.load %buffer[%i] : memref<8xf32, strided<[2]>>, tensor<4xf32>
  return
}

// -----

func.func @indices(%buffer: memref<2x8xf32>, %i: index) {
  // expected-error @+1 {{needs one index for each dimension}}
  %0 = row.load %buffer[%i] : memref<2x8xf32>, tensor<4xf32>
  return
}

// -----

func.func @walk_without_next_row(%limit: index, %x: f32) {
  // expected-error @+1 {{needs a body that yields ('index', 'f32')}}
  %0 = row.walk %limit capacity 2 state(%x : f32) {
  ^bb0(%row: index, %state: f32):
    row.yield %state : f32
  }
  return
}

// -----

func.func @sweep_of_unknown_length(%end: index, %x: f32) {
  %c0 = arith.constant 0 : index
  // expected-error @+1 {{must cover chunks 0 to 3}}
  %0 = row.sweep %c0 to %end -> tensor<3xf32> {
  ^bb0(%chunk: index):
    row.yield %x : f32
  }
  return
}

// -----

func.func @nested(%i: index) {
  row.sweep %i to %i {
  ^bb0(%outer: index):
    // expected-error @+1 {{cannot be nested}}
    row.sweep %i to %i {
    ^bb0(%inner: index):
      row.yield
    }
    row.yield
  }
  return
}

// -----

func.func @scatter(%ids: tensor<8xi32>, %mask: tensor<8xi1>, %table: memref<4xi32>) {
  // expected-error @+1 {{belongs in a sweep}}
  row.scatter add %ids, %table[%ids] if %mask : tensor<8xi32>, memref<4xi32>, tensor<8xi32>, tensor<8xi1>
  return
}

// -----

func.func @clamped(%buffer: memref<?xf32>, %start: index) {
  // expected-error @+1 {{needs a static last dimension}}
  %0 = row.load %buffer[%start] clamped : memref<?xf32>, tensor<8xf32>
  return
}

// -----

func.func @keys(%logits: tensor<8xf32>, %keys: tensor<4xf16>, %goal: f32) {
  // expected-error @+1 {{needs one key for each logit}}
  %0:3 = row.threshold count %logits, %goal keys(%keys : tensor<4xf16>) : tensor<8xf32>
  return
}

// -----

func.func @tasks() {
  row.task {
    // expected-error @+1 {{cannot be part of a sweep or of another task}}
    row.task {
      row.yield
    }
    row.yield
  }
  return
}

// -----

func.func @exchange_of_no_row(%x: tensor<f32>) {
  %0 = row.exchange -> tensor<4xf32> {
    // expected-error @+1 {{must be variadic of row, or anything but a tensor}}
    row.yield %x : tensor<f32>
  }
  return
}
