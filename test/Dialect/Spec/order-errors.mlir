// RUN: spec-opt %s --split-input-file --verify-diagnostics

// MLIR checks dominance last, so our verifiers meet cycles and malformed neighbours.

func.func @own_result(%t: f32) {
  // expected-error @+2 {{uses operand #0 before it is defined}}
  // expected-note @+1 {{it is defined here}}
  %0 = spec.top_p %0, %t : tensor<?x8xf32>, f32
  return
}

// -----

func.func @cycle_between_blocks(%t: f32) {
  // expected-error @+1 {{uses operand #0 before it is defined}}
  %0 = spec.top_p %1, %t : tensor<?x8xf32>, f32
  return
^later:
  // expected-note @+1 {{it is defined here}}
  %1 = spec.top_p %0, %t : tensor<?x8xf32>, f32
  return
}

// -----

func.func @earlier_block(%l: tensor<?x8xf32>, %t: f32) {
  %0 = spec.top_p %l, %t : tensor<?x8xf32>, f32
  return
^later:
  %1 = spec.top_p %0, %t : tensor<?x8xf32>, f32
  return
}

// -----

func.func @malformed_later_group(%l: tensor<?x8xf32>, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>) {
  // expected-error @+1 {{uses operand #1 before it is defined}}
  %0 = spec.shard %l in %g : tensor<?x8xf32> to tensor<?x16xf32>
  // expected-note @+1 {{it is defined here}}
  %g = "spec.group"(%r, %j, %p) : (i32, memref<?xi32>, memref<?x2xi32>) -> !spec.group
  return
}

// -----

func.func @cycle_after_a_shard(%l: tensor<?x8xf32>, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>) {
  %g = spec.group 0 of 2 offset 0 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  %0 = spec.shard %l in %g : tensor<?x8xf32> to tensor<?x16xf32>
  // expected-error @+2 {{uses operand #0 before it is defined}}
  // expected-note @+1 {{it is defined here}}
  %1 = spec.bias %1, %0 : tensor<?x16xf32>, tensor<?x16xf32>
  return
}

// -----

func.func @malformed_user_of_a_shard(%l: tensor<?x8xf32>, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>, %t: f32) {
  %g = spec.group 0 of 2 offset 0 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  %0 = spec.shard %l in %g : tensor<?x8xf32> to tensor<?x16xf32>
  // expected-error @+1 {{requires one result}}
  "spec.top_p"(%0, %t) : (tensor<?x16xf32>, f32) -> ()
  return
}

// -----

!ids = tensor<?xi32>
!tokens = tensor<?x3xi32>

func.func @cycle_through_another_dialect(%p: tensor<?x?x8xf32>, %ids: !ids, %links: !tokens, %scores: tensor<?x3xf32>) {
  %all = arith.addi %kept#0, %links : !tokens
  // expected-note @+1 {{these drafts are #spec.drawn<chosen, reranked>}}
  %kept:5 = spec.rerank 3 candidates(%all, %links, %scores : !tokens, !tokens, tensor<?x3xf32>) root_positions(%ids : !ids)
  // expected-error @+1 {{would bias the output}}
  %r:4 = spec.accept rejection target(%p : tensor<?x?x8xf32>) drafts(%all : !tokens)
      rng(%ids, %ids : !ids, !ids) draft_logits(%p : tensor<?x?x8xf32>)
  return
}

// -----

!ids = tensor<?xi32>
!tokens = tensor<?x3xi32>

func.func @malformed_later_drafts(%p: tensor<?x?x8xf32>, %ids: !ids) {
  %all = arith.addi %kept, %kept : !tokens
  // expected-error @+1 {{uses a draft before it is defined}}
  %r:4 = spec.accept rejection target(%p : tensor<?x?x8xf32>) drafts(%all : !tokens)
      rng(%ids, %ids : !ids, !ids) draft_logits(%p : tensor<?x?x8xf32>)
  // expected-note @+1 {{it is defined here}}
  %kept = "spec.rerank"() : () -> !tokens
  return
}

// -----

func.func @name_of_a_later_function(%l: tensor<?x8xf32>) {
  // expected-error @+1 {{uses operand #1 before it is defined}}
  %0 = spec.shard %l in %g : tensor<?x8xf32> to tensor<?x16xf32>
  return
}

func.func @later_function(%r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>) {
  // expected-note @+1 {{it is defined here}}
  %g = spec.group 0 of 2 offset 0 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  return
}

// -----

func.func @cycle_through_a_region(%t: f32, %c: i1) {
  // expected-error @+1 {{uses operand #0 before it is defined}}
  %0 = spec.top_p %1, %t : tensor<?x8xf32>, f32
  scf.if %c {
    // expected-note @+1 {{it is defined here}}
    %1 = spec.top_p %0, %t : tensor<?x8xf32>, f32
  }
  return
}

// -----

!ids = tensor<?xi32>
!tokens = tensor<?x3xi32>

// expected-note @+1 {{these drafts are #spec.drawn<chosen>}}
func.func @bias_through_a_later_block(%p: tensor<?x?x8xf32>, %ids: !ids, %drafts: !tokens {spec.drawn = #spec.drawn<chosen>}) {
  cf.br ^definition
^use:
  // expected-error @+1 {{would bias the output}}
  %r:4 = spec.accept rejection target(%p : tensor<?x?x8xf32>) drafts(%all : !tokens)
      rng(%ids, %ids : !ids, !ids) draft_logits(%p : tensor<?x?x8xf32>)
  return
^definition:
  %all = arith.maxsi %drafts, %drafts : !tokens
  cf.br ^use
}

// -----

func.func @formula_of_itself(%ids: tensor<?xi64>, %slot: i32) {
  // expected-error @+2 {{uses operand #0 before it is defined}}
  // expected-note @+1 {{it is defined here}}
  %p = spec.map_logits(%p : tensor<?x8xf32>) -> tensor<?x8xf32> {
  ^bb0(%logit: f32):
    spec.yield %logit : f32
  }
  %tokens, %status = spec.draft %p : tensor<?x8xf32>
      rng(%ids, %ids : tensor<?xi64>, tensor<?xi64>) slot(%slot)
  return
}
