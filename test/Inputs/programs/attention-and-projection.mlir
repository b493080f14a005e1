!q = tensor<?x?x4x32xf32>
!c = tensor<?x?x2x32xf32>
!w = !spec.packed<128x128xbf16>
func.func @attn(%q: !q, %k: !c, %v: !c, %len: tensor<?xi32>, %pages: tensor<?x?xi32>, %w: !w) -> tensor<?x?x128xf32> {
  %o, %lse, %s = spec.tree_attention query(%q : !q) cache(%k, %v : !c) context_lens(%len : tensor<?xi32>) page_table(%pages : tensor<?x?xi32>)
  %f = tensor.collapse_shape %o [[0], [1], [2, 3]] : !q into tensor<?x?x128xf32>
  %y = spec.linear %f, %w : tensor<?x?x128xf32>, !w -> tensor<?x?x128xf32>
  return %y : tensor<?x?x128xf32>
}
