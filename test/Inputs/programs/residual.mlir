!x = tensor<?x128xf32>
!w = !spec.packed<128x128xbf16>
func.func @res(%x: !x, %w: !w) -> !x {
  %y = spec.linear %x, %w : !x, !w -> !x
  %z = arith.addf %x, %y : !x
  return %z : !x
}
