// Packs the toy model's weights for ../step.mlir, once at start-up.

!table = !spec.packed<256x64xbf16>
!projection = !spec.packed<192x128xbf16>
!head = !spec.packed<256x192xbf16>
!draft_head = !spec.packed<256x64xi4>

module attributes {spec.version = 1} {
  func.func @pack(%tokens: tensor<256x64xf32>, %positions: tensor<256x64xf32>,
                  %projection: tensor<192x128xf32>, %head: tensor<256x192xf32>)
      -> (!table, !table, !projection, !head, !draft_head) {
    %0 = spec.pack %tokens : tensor<256x64xf32> to !table
    %1 = spec.pack %positions : tensor<256x64xf32> to !table
    %2 = spec.pack %projection : tensor<192x128xf32> to !projection
    %3 = spec.pack %head : tensor<256x192xf32> to !head

    // The drafter is the part of the head that reads the token's vector.
    %part = tensor.extract_slice %head[0, 0] [256, 64] [1, 1]
        : tensor<256x192xf32> to tensor<256x64xf32>
    %4 = spec.pack %part : tensor<256x64xf32> to !draft_head
    return %0, %1, %2, %3, %4 : !table, !table, !projection, !head, !draft_head
  }
}
