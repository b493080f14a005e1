!x = tensor<?x128xf32>
!h = tensor<?x160xf32>
!w1 = !spec.packed<160x128xbf16>
!w2 = !spec.packed<128x160xbf16>
func.func @mlp(%x: !x, %gate: !w1, %up: !w1, %down: !w2) -> !x {
  %h = spec.linear %x, %gate : !x, !w1 -> !h activation(silu) up(%up)
  %y = spec.linear %h, %down : !h, !w2 -> !x
  return %y : !x
}
