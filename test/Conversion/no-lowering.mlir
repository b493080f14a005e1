// An op whose lowering was never attached must not become an empty kernel.
// RUN: unattached-opt %s --convert-spec-to-row --convert-spec-to-tile --split-input-file --verify-diagnostics

func.func @on_rows(%logits: tensor<?x4xf32>) -> tensor<?x4xi32> {
  // expected-error @below {{'spec.draft_top_k' op has no registered lowering}}
  %tokens, %logprobs, %status = spec.draft_top_k 4 of %logits : tensor<?x4xf32>
  return %tokens : tensor<?x4xi32>
}

// -----

func.func @on_tiles(%weight: tensor<64x32xf32>) -> !spec.packed<64x32xi8> {
  // expected-error @below {{'spec.pack' op has no registered lowering}}
  %packed = spec.pack %weight : tensor<64x32xf32> to !spec.packed<64x32xi8>
  return %packed : !spec.packed<64x32xi8>
}
