// RUN: spec-opt %s --split-input-file --verify-diagnostics

// No result can have one more than the greatest size.

!confidences = tensor<9223372036854775807x4xf32>
func.func @schedule(%confidences: !confidences, %cost: tensor<?xf32>) {
  // expected-note @+2 {{comes from here}}
  // expected-error @+1 {{but of 9223372036854775806 in 'row_offsets'}}
  %r:4 = spec.schedule %confidences, %cost : !confidences, tensor<?xf32>
  return
}

// -----

!drafts = tensor<?x9223372036854775807xi32>
!ids = tensor<?xi32>
func.func @accept(%rows: tensor<?x?x8xf32>, %drafts: !drafts, %ids: !ids) {
  // expected-note @+2 {{comes from here}}
  // expected-error @+1 {{but of 9223372036854775806 in 'tokens'}}
  %r:4 = spec.accept match target(%rows : tensor<?x?x8xf32>)
      drafts(%drafts : !drafts) rng(%ids, %ids : !ids, !ids)
  return
}

// -----

!path = tensor<?x9223372036854775807xi32>
!ids = tensor<?xi32>
func.func @commit(%path: !path, %lengths: !ids) {
  // expected-error @+1 {{9223372036854775807}}
  %r:2 = spec.commit_kv path(%path : !path) context_lens(%lengths : !ids)
  return
}
