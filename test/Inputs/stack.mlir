// A loop over a list, with a count that the host gives, and a view at its end.

!rows = tensor<?x2048xf32>
!gain = tensor<2048xf32>
!gains = !spec.list<3 x !gain>
!half = tensor<?x1024xf32>

func.func @stack(%x: !rows, %gains: !gains {spec.name = "gains"},
                 %count: i32 {spec.name = "count"}) -> !half {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %end = arith.index_cast %count : i32 to index
  %y = scf.for %i = %c0 to %end step %c1 iter_args(%h = %x) -> !rows {
    %gain = spec.element %gains[%i] : !gains
    %n = spec.rms_norm %h : !rows -> !rows epsilon(1.0e-12) weight(%gain : !gain)
    %sum = arith.addf %h, %n : !rows
    scf.yield %sum : !rows
  }
  %batch = tensor.dim %x, %c0 : !rows
  %half = tensor.extract_slice %y[0, 1024] [%batch, 1024] [1, 1] : !rows to !half
  return %half : !half
}
