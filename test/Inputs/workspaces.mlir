// Entry points for which the largest batch is no guide to the workspace, or is.

!rows = tensor<?x8xf32>

func.func @remainder(%x: !rows) -> !rows {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %batch = tensor.dim %x, %c0 : !rows
  %count = arith.remsi %batch, %c4 : index
  %all = spec.rms_norm %x : !rows -> !rows epsilon(0.5)
  %first = tensor.extract_slice %all[0, 0] [%count, 8] [1, 1] : !rows to !rows
  %y = spec.rms_norm %first : !rows -> !rows epsilon(0.5)
  %z = spec.rms_norm %y : !rows -> !rows epsilon(0.5)
  return %z : !rows
}

func.func @stepped(%x: !rows, %n: i32) -> !rows {
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %step = arith.divsi %n, %two : i32
  %y = scf.for %i = %zero to %n step %step iter_args(%h = %x) -> !rows : i32 {
    %next = spec.rms_norm %h : !rows -> !rows epsilon(0.5)
    scf.yield %next : !rows
  }
  return %y : !rows
}
