// RUN: spec-run %s n=2 --check | FileCheck %s
// RUN: spec-run %s n=2 --check --device=sim | FileCheck %s

// The kernel takes the size as a parameter, as it has no tensor to measure.
// CHECK: blank = {{\[}}[-1, -1, -1], [-1, -1, -1]]
func.func @fill(%n: i32 {spec.name = "n"}) -> (tensor<?x3xi32> {spec.name = "blank"}) {
  %none = arith.constant -1 : i32
  %rows = arith.index_cast %n : i32 to index
  %blank = tensor.splat %none[%rows] : tensor<?x3xi32>
  return %blank : tensor<?x3xi32>
}
