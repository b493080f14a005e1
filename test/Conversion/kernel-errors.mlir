// RUN: spec-opt %s --convert-spec-to-row --split-input-file --verify-diagnostics

func.func @unspecialised(%p: tensor<?x?x8xf32>, %drafts: tensor<?x?xi32>, %ids: tensor<?xi32>) -> tensor<?xi32> {
  // expected-error @+1 {{has no depth; run spec-specialize first}}
  %r:4 = spec.accept match target(%p : tensor<?x?x8xf32>) drafts(%drafts : tensor<?x?xi32>)
      rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>)
  return %r#1 : tensor<?xi32>
}

// -----

// expected-error @+1 {{a kernel holds one step op, and what fuses with it; run spec-to-commands}}
func.func @two(%p: tensor<?x8xf32>, %ids: tensor<?xi32>, %slot: i32) -> (tensor<?xi32>, tensor<?xi32>) {
  %r:2 = spec.draft %p : tensor<?x8xf32> rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) slot(%slot)
  %s:2 = spec.draft %p : tensor<?x8xf32> rng(%ids, %r#0 : tensor<?xi32>, tensor<?xi32>) slot(%slot)
  return %r#0, %s#0 : tensor<?xi32>, tensor<?xi32>
}
