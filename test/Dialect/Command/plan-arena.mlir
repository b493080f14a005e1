// RUN: spec-opt %s --pass-pipeline='builtin.module(command.program(command-plan-arena,cse))' | spec-opt | FileCheck %s

// The third temporary takes the slot of the first, which is dead by then.
// CHECK-LABEL: command.program "chain"
// CHECK:         %[[ARENA:.+]] = command.arena %c384
// CHECK:         %[[FIRST:.+]] = command.slot %[[ARENA]][%c0]
// CHECK:         %[[SECOND:.+]] = command.slot %[[ARENA]][%c256]
// CHECK:         %[[A:.+]] = command.view %[[FIRST]]
// CHECK:         %[[B:.+]] = command.view %[[SECOND]]
// CHECK:         command.dispatch "k" {{.*}}(%[[A]], %[[B]])
// CHECK:         command.dispatch "k" {{.*}}(%[[B]], %[[A]])
command.program "chain" {
  %c0 = arith.constant 0 : index
  %large = arith.constant 256 : index
  %small = arith.constant 100 : index
  %a = command.alloc %large
  %b = command.alloc %small
  %c = command.alloc %small
  %x = command.view %a[%c0] sizes[%small] strides[%c0]
  %y = command.view %b[%c0] sizes[%small] strides[%c0]
  %z = command.view %c[%c0] sizes[%small] strides[%c0]
  command.dispatch "k" count %c0 drafts %c0(%x, %y) : !command.view, !command.view
  command.dispatch "k" count %c0 drafts %c0(%y, %z) : !command.view, !command.view
}

// The next iteration reads the first temporary again, so the second cannot take its slot.
// CHECK-LABEL: command.program "loop"
// CHECK:         command.arena %c128
command.program "loop" {
  %c0 = arith.constant 0 : index
  %bytes = arith.constant 64 : index
  %outer = command.alloc %bytes
  scf.for %i = %c0 to %bytes step %bytes {
    %x = command.view %outer[%c0] sizes[%bytes] strides[%c0]
    command.dispatch "k" count %c0 drafts %c0(%x) : !command.view
    %inner = command.alloc %bytes
    %y = command.view %inner[%c0] sizes[%bytes] strides[%c0]
    command.dispatch "k" count %c0 drafts %c0(%y) : !command.view
  }
}
