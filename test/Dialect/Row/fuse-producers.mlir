// RUN: spec-opt %s --row-fuse-producers | FileCheck %s --implicit-check-not="tensor<1000"

// CHECK-LABEL: @slice
// CHECK: %[[RAW:.*]] = row.load %arg0[%arg1, %arg2] : memref<?x1000xbf16>, tensor<128xbf16>
// CHECK: %[[WIDE:.*]] = arith.extf %[[RAW]]
// CHECK: %[[SCALE:.*]] = kernel.splat %arg3 : tensor<128xf32>
// CHECK: %[[SCALED:.*]] = arith.mulf %[[WIDE]], %[[SCALE]]
// CHECK: arith.addf %[[SCALED]], %[[WIDE]]
func.func @slice(%logits: memref<?x1000xbf16>, %b: index, %start: index, %scale: f32) -> tensor<128xf32> {
  %c0 = arith.constant 0 : index
  %raw = row.load %logits[%b, %c0] : memref<?x1000xbf16>, tensor<1000xbf16>
  %wide = arith.extf %raw : tensor<1000xbf16> to tensor<1000xf32>
  %scales = kernel.splat %scale : tensor<1000xf32>
  %scaled = arith.mulf %wide, %scales : tensor<1000xf32>
  %sum = arith.addf %scaled, %wide : tensor<1000xf32>
  %part = row.slice %sum[%start] : tensor<1000xf32> to tensor<128xf32>
  return %part : tensor<128xf32>
}

// CHECK-LABEL: @element
// CHECK: %[[I:.*]] = arith.addi %arg1, %arg2
// CHECK: %[[LOGIT:.*]] = memref.load %arg0[%[[I]]]
// CHECK: kernel.mass %[[LOGIT]], %arg3 : f32
func.func @element(%logits: memref<1000xf32>, %start: index, %i: index, %peak: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %raw = row.load %logits[%c0] : memref<1000xf32>, tensor<1000xf32>
  %masses = kernel.mass %raw, %peak : tensor<1000xf32>
  %part = row.slice %masses[%start] : tensor<1000xf32> to tensor<128xf32>
  %mass = row.extract %part[%i] : tensor<128xf32>
  return %mass : f32
}

// A slice of a longer row may pass the buffer's end.
// CHECK-LABEL: @resize
// CHECK: row.load %arg0[%arg1] clamped : memref<100xf32>, tensor<32xf32>
func.func @resize(%buffer: memref<100xf32>, %start: index) -> tensor<32xf32> {
  %c0 = arith.constant 0 : index
  %row = row.load %buffer[%c0] : memref<100xf32>, tensor<100xf32>
  %long = row.resize %row : tensor<100xf32> to tensor<128xf32>
  %part = row.slice %long[%start] : tensor<128xf32> to tensor<32xf32>
  return %part : tensor<32xf32>
}

// Indices reach the loads through the elementwise ops, and are kept in bounds.
// CHECK-LABEL: @take
// CHECK: %[[TAKEN:.*]] = row.map %{{.*}} : tensor<32xi32> -> tensor<32xbf16>
// CHECK:   arith.minui %{{.*}}, %c99
// CHECK:   memref.load %arg0
// CHECK: arith.extf %[[TAKEN]]
func.func @take(%buffer: memref<100xbf16>, %table: memref<256xi32>, %start: index) -> tensor<32xf32> {
  %c0 = arith.constant 0 : index
  %raw = row.load %buffer[%c0] : memref<100xbf16>, tensor<100xbf16>
  %row = arith.extf %raw : tensor<100xbf16> to tensor<100xf32>
  %indices = row.load %table[%c0] : memref<256xi32>, tensor<256xi32>
  %moved = row.take %row[%indices] : tensor<100xf32>, tensor<256xi32> to tensor<256xf32>
  %part = row.slice %moved[%start] : tensor<256xf32> to tensor<32xf32>
  return %part : tensor<32xf32>
}

// CHECK-LABEL: @one_bit
// CHECK: memref.load %arg0
// CHECK: arith.shrui
func.func @one_bit(%words: memref<4xi32>, %id: index) -> i1 {
  %c0 = arith.constant 0 : index
  %bits = row.load_bits %words[%c0] : memref<4xi32>, tensor<100xi1>
  %bit = row.extract %bits[%id] : tensor<100xi1>
  return %bit : i1
}

// CHECK-LABEL: @guarded
// CHECK: scf.if %arg1
// CHECK:   memref.load %arg0[%arg2]
func.func @guarded(%buffer: memref<100xi32>, %guard: i1, %id: index) -> i32 {
  %c0 = arith.constant 0 : index
  %row = row.load %buffer[%c0] if %guard : memref<100xi32>, tensor<100xi32>
  %entry = row.extract %row[%id] : tensor<100xi32>
  return %entry : i32
}
