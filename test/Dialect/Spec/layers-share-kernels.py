# RUN: %python %s 2 | spec-opt --spec-to-commands | FileCheck %s --implicit-check-not=func.func
# RUN: %python %s 64 > %t.mlir
# RUN: spec-opt %t.mlir --spec-to-commands | FileCheck %s --implicit-check-not=func.func
# RUN: spec-opt %t.mlir --spec-to-commands --mlir-pass-statistics -o /dev/null 2>&1 \
# RUN:   | FileCheck %s --check-prefix=STATISTICS

# CHECK: func.func private @stack_linear(
# CHECK: func.func private @stack_linear2(

# STATISTICS-DAG: {{^ *}}64 spec-inline - Calls written out
# STATISTICS-DAG: {{^ *}}64 spec-fuse - Ops fused into a user
# STATISTICS-DAG: {{^ *}}64 spec-fuse - Ops fused into a producer
# STATISTICS-DAG: {{^ *}}2 spec-deduplicate - Kernels that remain
# STATISTICS-DAG: {{^ *}}126 spec-deduplicate - Kernels that equalled
# STATISTICS-DAG: {{^ *}}127 command-plan-arena - Temporaries placed
# STATISTICS-DAG: {{^ *}}3 command-plan-arena - Slots

import sys

layers = int(sys.argv[1])
weights = "".join(f", %up{i}: !up, %down{i}: !down" for i in range(layers))
print(f"""
!x = tensor<?x64xf32>
!h = tensor<?x128xf32>
!up = !spec.packed<128x64xbf16>
!down = !spec.packed<64x128xbf16>
func.func private @layer(%x: !x, %up: !up, %down: !down) -> !x {{
  %normal = spec.rms_norm %x : !x -> !x epsilon(1.0e-5)
  %h = spec.linear %normal, %up : !x, !up -> !h activation(relu)
  %y = spec.linear %h, %down : !h, !down -> !x
  %z = arith.addf %x, %y : !x
  return %z : !x
}}
func.func @stack(%x0: !x{weights}) -> !x {{""")
for i in range(layers):
    print(f"  %x{i + 1} = func.call @layer(%x{i}, %up{i}, %down{i}) : (!x, !up, !down) -> !x")
print(f"  return %x{layers} : !x\n}}")
