// RUN: spec-opt %s --spec-specialize="depths=2 rows=16,5,16" | FileCheck %s --implicit-check-not=func.func
// RUN: spec-opt %s --spec-specialize | FileCheck %s --check-prefix=DEFAULT
// RUN: not spec-opt %s --spec-specialize=rows=0 2>&1 | FileCheck %s --check-prefix=RANGE -DROWS=0
// RUN: not spec-opt %s --spec-specialize=rows=65 2>&1 | FileCheck %s --check-prefix=RANGE -DROWS=65

// RANGE: rows must be from 1 to 64, not [[ROWS]]

!w = !spec.packed<3x5xi8>
!ids = tensor<?xi32>

// DEFAULT: @any_r8(
// DEFAULT: @any_r16(
// DEFAULT: @any_r32(
// DEFAULT: @any_r64(
// CHECK: func.func @any_r5({{.*}} attributes {spec.entry = "any"}
// CHECK-NEXT: rows(5)
// CHECK: func.func @any_r16({{.*}} attributes {spec.entry = "any"}
// CHECK-NEXT: rows(16)
func.func @any(%x: tensor<?x5xf32>, %w: !w) -> tensor<?x3xf32> {
  %y = spec.linear %x, %w : tensor<?x5xf32>, !w -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// CHECK: func.func @chosen_r3(
// CHECK-NEXT: rows(3)
func.func @chosen(%x: tensor<7x5xf32>, %w: !w) -> tensor<7x3xf32> {
  %y = spec.linear %x, %w : tensor<7x5xf32>, !w -> tensor<7x3xf32> rows(3)
  return %y : tensor<7x3xf32>
}

// CHECK: func.func @static_r7(
// CHECK-NEXT: rows(7)
func.func @static(%x: tensor<7x5xf32>, %w: !w) -> tensor<7x3xf32> {
  %y = spec.linear %x, %w : tensor<7x5xf32>, !w -> tensor<7x3xf32>
  return %y : tensor<7x3xf32>
}

// CHECK: func.func @prompt_r64(
// CHECK-NEXT: rows(64)
func.func @prompt(%x: tensor<500x5xf32>, %w: !w) -> tensor<500x3xf32> {
  %y = spec.linear %x, %w : tensor<500x5xf32>, !w -> tensor<500x3xf32>
  return %y : tensor<500x3xf32>
}

// CHECK: func.func @pack({{.*}} attributes {spec.entry = "pack"}
func.func @pack(%w: tensor<3x5xf32>) -> !w {
  %packed = spec.pack %w : tensor<3x5xf32> to !w
  return %packed : !w
}
