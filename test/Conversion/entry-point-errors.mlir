// RUN: spec-opt %s --convert-spec-to-row --split-input-file --verify-diagnostics

// expected-error @+1 {{an entry point needs a draft, accept, cache, linear or scheduling op}}
func.func @no_sampling(%p: tensor<?x8xf32>, %ids: tensor<?xi32>, %slot: i32) -> tensor<?xi32> {
  return %ids : tensor<?xi32>
}

// -----

func.func @two(%p: tensor<?x8xf32>, %ids: tensor<?xi32>, %slot: i32) -> tensor<?xi32> {
  // expected-note @+1 {{this one came first}}
  %r:2 = spec.draft %p : tensor<?x8xf32> rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) slot(%slot)
  // expected-error @+1 {{needs an entry point of its own}}
  %s:2 = spec.draft %p : tensor<?x8xf32> rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) slot(%slot)
  return %r#0 : tensor<?xi32>
}

// -----

func.func @foreign(%p: tensor<?x8xf32>, %ids: tensor<?xi32>, %slot: i32) -> tensor<?xi32> {
  // expected-error @+1 {{cannot be part of an entry point}}
  %q = math.exp %p : tensor<?x8xf32>
  %r:2 = spec.draft %q : tensor<?x8xf32> rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) slot(%slot)
  return %r#0 : tensor<?xi32>
}

// -----

// expected-error @+1 {{never reaches the op that it returns from}}
func.func @unused(%p: tensor<?x8xf32>, %ids: tensor<?xi32>, %slot: i32, %extra: f32) -> tensor<?xi32> {
  %r:2 = spec.draft %p : tensor<?x8xf32> rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) slot(%slot)
  return %r#0 : tensor<?xi32>
}

// -----

func.func @constant(%p: tensor<?x8xf32>, %ids: tensor<?xi32>, %slot: i32) -> tensor<?xi32> {
  // expected-error @+1 {{'temperature' must be an argument of the entry point}}
  %t = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %q = spec.temperature %p, %t : tensor<?x8xf32>, tensor<2xf32>
  %r:2 = spec.draft %q : tensor<?x8xf32> rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) slot(%slot)
  return %r#0 : tensor<?xi32>
}

// -----

func.func @returns_input(%p: tensor<?x8xf32>, %ids: tensor<?xi32>, %slot: i32) -> tensor<?xi32> {
  %r:2 = spec.draft %p : tensor<?x8xf32> rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) slot(%slot)
  // expected-error @+1 {{an entry point returns results of its draft, accept, cache, linear or scheduling op}}
  return %ids : tensor<?xi32>
}

// -----

// expected-error @+1 {{an entry point's name must be a C identifier}}
func.func @"not-c"(%p: tensor<?x8xf32>, %ids: tensor<?xi32>, %slot: i32) -> tensor<?xi32> {
  %r:2 = spec.draft %p : tensor<?x8xf32> rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) slot(%slot)
  return %r#0 : tensor<?xi32>
}

// -----

// expected-error @+1 {{spec.name "seeds" must be a C identifier that is not in use}}
func.func @same_name(%p: tensor<?x8xf32>, %ids: tensor<?xi32>, %slot: i32 {spec.name = "seeds"}) -> tensor<?xi32> {
  %r:2 = spec.draft %p : tensor<?x8xf32> rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) slot(%slot)
  return %r#0 : tensor<?xi32>
}

// -----

// expected-error @+1 {{one argument cannot be both 'target_logits' [B, N+1, V] and 'draft_logits' [B, N, V]}}
func.func @two_roles(%p: tensor<?x?x8xf32>, %drafts: tensor<?x?xi32>, %ids: tensor<?xi32>) -> tensor<?xi32> {
  %r:4 = spec.accept rejection lossy target(%p : tensor<?x?x8xf32>) drafts(%drafts : tensor<?x?xi32>)
      rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) draft_logits(%p : tensor<?x?x8xf32>)
  return %r#1 : tensor<?xi32>
}

// -----

// expected-note @+1 {{give this argument an attribute such as}}
func.func @unknown_origin(%p: tensor<?x?x8xf32>, %drafts: tensor<?x?xi32>, %q: tensor<?x?x8xf32>, %ids: tensor<?xi32>) -> tensor<?xi32> {
  // expected-error @+1 {{is lossless under the traversal rule only for some drafts, so it must know how they were drawn}}
  %r:4 = spec.accept traversal target(%p : tensor<?x?x8xf32>) drafts(%drafts : tensor<?x?xi32>)
      rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) draft_logits(%q : tensor<?x?x8xf32>)
  return %r#1 : tensor<?xi32>
}

// -----

func.func @unspecialised(%p: tensor<?x?x8xf32>, %drafts: tensor<?x?xi32>, %ids: tensor<?xi32>) -> tensor<?xi32> {
  // expected-error @+1 {{has no depth; run spec-specialize first}}
  %r:4 = spec.accept match target(%p : tensor<?x?x8xf32>) drafts(%drafts : tensor<?x?xi32>)
      rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>)
  return %r#1 : tensor<?xi32>
}

// -----

func.func @g3_two_groups(%l: tensor<?x8xf32>, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>) {
  %g = spec.group 0 of 2 offset 0 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  // expected-error @+1 {{is a second group, but an entry point has one}}
  %h = spec.group 0 of 2 offset 0 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  return
}
