// RUN: spec-opt %s --spec-wrap-elementwise --spec-merge-elementwise=remarks --verify-diagnostics | FileCheck %s

!x = tensor<?x64xf32>
!ids = tensor<?xi64>

// CHECK-LABEL: @diamond
// CHECK-NEXT: spec.elementwise(%arg0 : tensor<?x64xf32>)
// CHECK-COUNT-1: math.exp
// CHECK-NOT: {{math.exp|spec.elementwise}}
func.func @diamond(%x: !x) -> !x {
  // expected-remark @+1 {{merged into the formula that uses it}}
  %e = math.exp %x : !x
  // expected-remark @+1 {{merged into the formula that uses it}}
  %t = math.tanh %e : !x
  %y = arith.mulf %e, %t : !x
  return %y : !x
}

// CHECK-LABEL: @refused
// CHECK-COUNT-3: spec.elementwise
func.func @refused(%x: !x, %w: tensor<64xf32>) -> (!x, !x) {
  // expected-remark @+1 {{not merged: its result has another user}}
  %e = math.exp %x : !x
  // expected-remark @+1 {{not merged: its result is broadcast}}
  %s = math.sqrt %w : tensor<64xf32>
  %ss = spec.broadcast %s along [1] like %x : tensor<64xf32>, !x -> !x
  %y = arith.mulf %e, %ss : !x
  return %e, %y : !x, !x
}

// CHECK-LABEL: @logits
// CHECK-NEXT: %[[P:.*]] = spec.map_logits raw(%arg0 : tensor<?x64xf32>) packed(%arg2 : tensor<?xi32>)
// CHECK: spec.temperature %[[P]]
func.func @logits(%l: !x, %t: f32, %offsets: tensor<?xi32>) -> !x {
  // expected-remark @+1 {{moved into the sweeps over the logits}}
  %capped = math.tanh %l : !x
  %p = spec.temperature %capped, %t packed(%offsets : tensor<?xi32>) : !x, f32
  return %p : !x
}

// CHECK-LABEL: @epilogue
// CHECK-NOT: spec.map_logits
func.func @epilogue(%x: !x, %w: !spec.packed<64x64xf32>, %seeds: !ids, %slot: i32) -> tensor<?xi32> {
  %l = spec.linear %x, %w : !x, !spec.packed<64x64xf32> -> !x
  // expected-remark @+1 {{not moved into the sweeps: the kernel that computes its input can compute it too}}
  %p = math.tanh %l : !x
  %tokens, %status = spec.draft %p : !x rng(%seeds, %seeds : !ids, !ids) slot(%slot)
  return %tokens : tensor<?xi32>
}

// CHECK-LABEL: @integers
// CHECK-NOT: spec.map_logits
func.func @integers(%counts: tensor<?x64xi32>, %seeds: !ids, %slot: i32) -> tensor<?xi32> {
  // expected-remark @+1 {{not moved into the sweeps: no input holds floats in the shape of the logits}}
  %p = arith.sitofp %counts : tensor<?x64xi32> to !x
  %tokens, %status = spec.draft %p : !x rng(%seeds, %seeds : !ids, !ids) slot(%slot)
  return %tokens : tensor<?xi32>
}
