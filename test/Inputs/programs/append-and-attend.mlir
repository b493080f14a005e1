!q = tensor<?x?x4x32xf32>
!r = tensor<?x?x2x32xf32>
!c = memref<?x?x2x32xf32>
func.func @attn(%q: !q, %kk: !r, %vv: !r, %k: !c, %v: !c, %len: tensor<?xi32>, %pages: tensor<?x?xi32>) -> !q {
  %s0 = spec.append_kv rows(%kk, %vv : !r) cache(%k, %v : !c) context_lens(%len : tensor<?xi32>) page_table(%pages : tensor<?x?xi32>)
  %o, %lse, %s = spec.tree_attention query(%q : !q) cache(%k, %v : !c) context_lens(%len : tensor<?xi32>) page_table(%pages : tensor<?x?xi32>)
  return %o : !q
}
