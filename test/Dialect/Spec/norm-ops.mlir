// RUN: spec-opt %s | spec-opt | FileCheck %s
// RUN: spec-opt %s --mlir-print-op-generic | spec-opt | FileCheck %s

// CHECK-LABEL: @norms
func.func @norms(%x: tensor<?x8xbf16>, %heads: tensor<?x?x2x8xf16>, %w: tensor<8xf32>)
    -> (tensor<?x8xf32>, tensor<?x8xbf16>, tensor<?x?x2x8xf16>) {
  // CHECK-NEXT: %y = spec.rms_norm %arg0 : tensor<?x8xbf16> -> tensor<?x8xf32> epsilon(5.000000e-01){{$}}
  %a = spec.rms_norm %x : tensor<?x8xbf16> -> tensor<?x8xf32> epsilon(0.5)
  // CHECK-NEXT: epsilon(0.000000e+00) weight(%arg2 : tensor<8xf32>) round_first{{$}}
  %b = spec.rms_norm %x : tensor<?x8xbf16> -> tensor<?x8xbf16> epsilon(0.0) round_first weight(%w : tensor<8xf32>)
  // CHECK-NEXT: spec.layer_norm %arg1 {{.*}} weight(%arg2 : tensor<8xf32>) bias(%arg2 : tensor<8xf32>){{$}}
  %c = spec.layer_norm %heads : tensor<?x?x2x8xf16> -> tensor<?x?x2x8xf16> epsilon(1.0e-5)
      bias(%w : tensor<8xf32>) weight(%w : tensor<8xf32>)
  return %a, %b, %c : tensor<?x8xf32>, tensor<?x8xbf16>, tensor<?x?x2x8xf16>
}

// CHECK-LABEL: @rotary
func.func @rotary(%x: tensor<?x2x8xf16>, %positions: tensor<?xi64>, %f: tensor<3xf32>, %scale: f32) -> tensor<?x2x8xf16> {
  // CHECK-NEXT: %y = spec.rotary %arg0, %arg1, %arg2 : tensor<?x2x8xf16>, tensor<?xi64>, tensor<3xf32>
  // CHECK-SAME: scale(%arg3) interleaved{{$}}
  %y = spec.rotary %x, %positions, %f : tensor<?x2x8xf16>, tensor<?xi64>, tensor<3xf32> interleaved scale(%scale)
  return %y : tensor<?x2x8xf16>
}
