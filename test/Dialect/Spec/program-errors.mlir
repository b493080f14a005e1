// RUN: spec-opt %s --spec-to-commands --split-input-file --verify-diagnostics

// expected-warning @+1 {{this argument is never used}}
func.func @unused(%x: tensor<?xf32>, %extra: f32) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

// -----

// expected-error @+1 {{an entry point must return a result or update a memref}}
func.func @idle() {
  return
}

// -----

// expected-error @+1 {{an entry point cannot take 'f64': a scalar is an i32, an i64 or an f32}}
func.func @wide(%x: tensor<?xf32>, %scale: f64) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

// -----

// expected-error @+1 {{it returns tensors and packed weights, and updates memrefs in place}}
func.func @returns_state(%x: memref<?xf32>) -> memref<?xf32> {
  return %x : memref<?xf32>
}

// -----

func.func @recursive(%x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @+1 {{is recursive, or over 64 calls deep; repeat with scf.for}}
  %y = func.call @recursive(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @reads_back(%x: tensor<?xi32>) -> tensor<1xi32> {
  %c0 = arith.constant 0 : index
  // expected-error @+1 {{the host enqueues kernels without reading their results; keep the value in a tensor}}
  %first = tensor.extract %x[%c0] : tensor<?xi32>
  %y = tensor.splat %first : tensor<1xi32>
  return %y : tensor<1xi32>
}

// -----

func.func @branches(%x: tensor<?xf32>, %y: tensor<?xf32>, %n: i32) -> tensor<?xf32> {
  %zero = arith.constant 0 : i32
  %c = arith.cmpi eq, %n, %zero : i32
  // expected-error @+1 {{its only control flow is scf.for; choose between tensors with arith.select}}
  %z = scf.if %c -> tensor<?xf32> { scf.yield %x : tensor<?xf32> } else { scf.yield %y : tensor<?xf32> }
  return %z : tensor<?xf32>
}

// -----

func.func @returns_processed(%l: tensor<?x8xf32>, %t: f32) -> tensor<?x8xf32> {
  // expected-error @+1 {{gives logits that are never written to memory}}
  %p = spec.temperature %l, %t : tensor<?x8xf32>, f32
  // expected-note @+1 {{they are used here}}
  return %p : tensor<?x8xf32>
}

// -----

func.func @two_roles(%p: tensor<?x?x8xf32>, %drafts: tensor<?x?xi32>, %ids: tensor<?xi32>) -> tensor<?xi32> {
  // expected-error @+1 {{needs one number of drafts, but 'target_logits' gives N and 'draft_logits' gives N+1}}
  %r:4 = spec.accept rejection lossy target(%p : tensor<?x?x8xf32>) drafts(%drafts : tensor<?x?xi32>)
      rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) draft_logits(%p : tensor<?x?x8xf32>)
  return %r#1 : tensor<?xi32>
}

// -----

func.func @grows(%x: tensor<?xf32>, %n: i32) -> tensor<?xf32> {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %more = arith.constant dense<1.0> : tensor<1xf32>
  %y = scf.for %i = %zero to %n step %one iter_args(%t = %x) -> tensor<?xf32> : i32 {
    %longer = tensor.concat dim(0) %t, %more : (tensor<?xf32>, tensor<1xf32>) -> tensor<?xf32>
    // expected-error @+1 {{each carried tensor to keep its shape (start with room for all, and use tensor.insert_slice)}}
    scf.yield %longer : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}

// -----

func.func @carries_a_number(%x: tensor<?xf32>, %n: i32) -> tensor<?xf32> {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  // expected-error @+1 {{cannot carry 'i32': it carries tensors; compute a number from the counter}}
  %y:2 = scf.for %i = %zero to %n step %one iter_args(%t = %x, %k = %n) -> (tensor<?xf32>, i32) : i32 {
    scf.yield %t, %k : tensor<?xf32>, i32
  }
  return %y#0 : tensor<?xf32>
}

// -----

func.func @past_the_list(%list: !spec.list<3 x tensor<4xf32>>) -> tensor<4xf32> {
  %c3 = arith.constant 3 : index
  // expected-error @+1 {{needs an index of at most 2, not 3}}
  %x = spec.element %list[%c3] : !spec.list<3 x tensor<4xf32>>
  return %x : tensor<4xf32>
}

// -----

func.func @unsteady(%x: tensor<8xf32>) -> tensor<8xf32> {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %y = scf.for %i = %c1 to %c8 step %c1 iter_args(%t = %x) -> tensor<8xf32> {
    %part = tensor.extract_slice %t[0] [%i] [1] : tensor<8xf32> to tensor<?xf32>
    // expected-error @+1 {{this tensor's size is computed within a loop, but memory is planned before it}}
    %twice = arith.addf %part, %part : tensor<?xf32>
    %next = tensor.insert_slice %twice into %t[0] [%i] [1] : tensor<?xf32> into tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  }
  return %y : tensor<8xf32>
}

// -----

!w = !spec.packed<8x5xi8>
func.func @returned_argmax(%x: tensor<?x5xf32>, %w: !w) -> tensor<?x8xf32> {
  // expected-error @+1 {{has argmax, but more of its result matters}}
  %y = spec.linear %x, %w : tensor<?x5xf32>, !w -> tensor<?x8xf32> rows(8) argmax
  return %y : tensor<?x8xf32>
}

// -----

!w = !spec.packed<8x5xi8>
!ids = tensor<?xi32>
func.func @sampled_argmax(%x: tensor<?x5xf32>, %w: !w, %ids: !ids, %slot: i32) -> !ids {
  // expected-error @+1 {{has argmax, but more of its result matters}}
  %y = spec.linear %x, %w : tensor<?x5xf32>, !w -> tensor<?x8xf32> argmax
  %r:2 = spec.draft %y : tensor<?x8xf32> rng(%ids, %ids : !ids, !ids) slot(%slot)
  return %r#0 : !ids
}

// -----

!ids = tensor<?xi32>
!shard = tensor<?x8xf32>
func.func @g3_two_groups(%l: !shard, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>, %ids: !ids) -> (!ids, !ids) {
  %g = spec.group 0 of 2 offset 0 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  // expected-error @+1 {{is a second group, but an entry point has one}}
  %h = spec.group 1 of 2 offset 8 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  %x = spec.shard %l in %g : !shard to tensor<?x16xf32>
  %y = spec.shard %l in %h : !shard to tensor<?x16xf32>
  %a:2 = spec.draft %x : tensor<?x16xf32> rng(%ids, %ids : !ids, !ids) slot(%r)
  %b:2 = spec.draft %y : tensor<?x16xf32> rng(%ids, %ids : !ids, !ids) slot(%r)
  return %a#0, %b#0 : !ids, !ids
}

// -----

func.func @constant(%p: tensor<?x8xf32>, %ids: tensor<?xi32>, %slot: i32) -> tensor<?xi32> {
  // expected-error @+1 {{must be an argument of the entry point: a library holds no tensors}}
  %t = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %q = spec.temperature %p, %t : tensor<?x8xf32>, tensor<2xf32>
  %r:2 = spec.draft %q : tensor<?x8xf32> rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) slot(%slot)
  return %r#0 : tensor<?xi32>
}

// -----

// expected-error @+1 {{an entry point's name must be a C identifier}}
func.func @"not-c"(%p: tensor<?x8xf32>, %ids: tensor<?xi32>, %slot: i32) -> tensor<?xi32> {
  %r:2 = spec.draft %p : tensor<?x8xf32> rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) slot(%slot)
  return %r#0 : tensor<?xi32>
}

// -----

// expected-error @+1 {{spec.name "seeds" must be a C identifier that is not in use}}
func.func @same_name(%p: tensor<?x8xf32>, %ids: tensor<?xi32> {spec.name = "seeds"}, %slot: i32 {spec.name = "seeds"}) -> tensor<?xi32> {
  %r:2 = spec.draft %p : tensor<?x8xf32> rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) slot(%slot)
  return %r#0 : tensor<?xi32>
}

// -----

// expected-note @+1 {{give this argument an attribute such as}}
func.func @unknown_origin(%p: tensor<?x?x8xf32>, %drafts: tensor<?x?xi32>, %q: tensor<?x?x8xf32>, %ids: tensor<?xi32>) -> tensor<?xi32> {
  // expected-error @+1 {{is lossless under the traversal rule only for some drafts, so it must know how they were drawn}}
  %r:4 = spec.accept traversal target(%p : tensor<?x?x8xf32>) drafts(%drafts : tensor<?x?xi32>)
      rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) draft_logits(%q : tensor<?x?x8xf32>)
  return %r#1 : tensor<?xi32>
}
