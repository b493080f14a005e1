// RUN: spec-opt %s --spec-to-kernels --split-input-file --verify-diagnostics -o /dev/null

// Drafts pass through a call, a loop and slices, and keep their law.
!ids = tensor<?xi32>
!row = tensor<?x8xf32>
!law = tensor<?x2x8xf32>
func.func private @draw(%q: !row, %t: f32, %ids: !ids, %slot: i32) -> !ids {
  %warm = spec.temperature %q, %t : !row, f32
  %r:2 = spec.draft %warm : !row rng(%ids, %ids : !ids, !ids) slot(%slot)
  return %r#0 : !ids
}
func.func @sound(%p: tensor<?x3x8xf32>, %q: !law, %t: f32, %ids: !ids) -> !ids {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %none = arith.constant -1 : i32
  %b = tensor.dim %ids, %c0 : !ids
  %blank = tensor.splat %none[%b] : tensor<?x2xi32>
  %drafts = scf.for %i = %c0 to %c2 step %c1 iter_args(%all = %blank) -> tensor<?x2xi32> {
    %slot = arith.index_cast %i : index to i32
    %row = tensor.extract_slice %q[0, %i, 0] [%b, 1, 8] [1, 1, 1] : !law to !row
    %token = func.call @draw(%row, %t, %ids, %slot) : (!row, f32, !ids, i32) -> !ids
    %next = tensor.insert_slice %token into %all[0, %i] [%b, 1] [1, 1] : !ids into tensor<?x2xi32>
    scf.yield %next : tensor<?x2xi32>
  }
  %warm = spec.temperature %q, %t : !law, f32
  %r:4 = spec.accept rejection target(%p : tensor<?x3x8xf32>) drafts(%drafts : tensor<?x2xi32>)
      rng(%ids, %ids : !ids, !ids) draft_logits(%warm : !law)
  return %r#1 : !ids
}

// -----

!ids = tensor<?xi32>
!drafts = tensor<?x2xi32>
!law = tensor<?x2x8xf32>
func.func @chosen_in_a_loop(%p: tensor<?x3x8xf32>, %row: tensor<?x8xf32>, %q: !law, %ids: !ids,
                            %first: !drafts {spec.drawn = #spec.drawn<sampled>}, %n: i32) -> !ids {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %drafts = scf.for %i = %zero to %n step %one iter_args(%old = %first) -> !drafts : i32 {
    // expected-note @+1 {{these drafts are #spec.drawn<chosen>}}
    %top:3 = spec.draft_top_k 2 of %row : tensor<?x8xf32>
    scf.yield %top#0 : !drafts
  }
  // expected-error @+1 {{the drafts were chosen, not sampled, so q is not their law}}
  %r:4 = spec.accept rejection target(%p : tensor<?x3x8xf32>) drafts(%drafts : !drafts)
      rng(%ids, %ids : !ids, !ids) draft_logits(%q : !law)
  return %r#1 : !ids
}

// -----

!ids = tensor<?xi32>
!drafts = tensor<?x1xi32>
!law = tensor<?x2x8xf32>
func.func @half_declared(%p: tensor<?x3x8xf32>, %q: !law, %ids: !ids,
                         %a: !drafts {spec.drawn = #spec.drawn<sampled>},
                         // expected-note @+1 {{give this argument an attribute}}
                         %b: !drafts) -> !ids {
  %drafts = tensor.concat dim(1) %a, %b : (!drafts, !drafts) -> tensor<?x2xi32>
  // expected-error @+1 {{so it must know how they were drawn}}
  %r:4 = spec.accept rejection target(%p : tensor<?x3x8xf32>) drafts(%drafts : tensor<?x2xi32>)
      rng(%ids, %ids : !ids, !ids) draft_logits(%q : !law)
  return %r#1 : !ids
}

// -----

!ids = tensor<?xi32>
!drafts = tensor<?x2xi32>
!law = tensor<?x2x8xf32>
func.func @vouched_for(%p: tensor<?x3x8xf32>, %q: !law, %ids: !ids, %a: !drafts, %b: !drafts) -> !ids {
  %least = arith.minsi %a, %b : !drafts
  %drafts = spec.assume_drawn #spec.drawn<sampled> %least : !drafts
  %r:4 = spec.accept rejection target(%p : tensor<?x3x8xf32>) drafts(%drafts : !drafts)
      rng(%ids, %ids : !ids, !ids) draft_logits(%q : !law)
  return %r#1 : !ids
}
func.func @edited(%p: tensor<?x3x8xf32>, %q: !law, %ids: !ids,
                  %a: !drafts {spec.drawn = #spec.drawn<sampled>}, %b: !drafts) -> !ids {
  // expected-note @+1 {{state their origin with spec.assume_drawn}}
  %drafts = arith.minsi %a, %b : !drafts
  // expected-error @+1 {{so it must know how they were drawn}}
  %r:4 = spec.accept rejection target(%p : tensor<?x3x8xf32>) drafts(%drafts : !drafts)
      rng(%ids, %ids : !ids, !ids) draft_logits(%q : !law)
  return %r#1 : !ids
}

// -----

!ids = tensor<?xi32>
!law = tensor<?x1x8xf32>
func.func @other_temperature(%p: tensor<?x2x8xf32>, %q: !law, %t: f32, %u: f32, %ids: !ids, %slot: i32) -> !ids {
  %row = tensor.collapse_shape %q [[0, 1], [2]] : !law into tensor<?x8xf32>
  %warm = spec.temperature %row, %t : tensor<?x8xf32>, f32
  // expected-note @+1 {{the drafts are drawn here}}
  %drawn:2 = spec.draft_siblings 1 of %warm : tensor<?x8xf32> rng(%ids, %ids : !ids, !ids) slot(%slot)
  %law = spec.temperature %q, %u : !law, f32
  // expected-error @+1 {{its draft_logits pass through other processors}}
  %r:4 = spec.accept rejection target(%p : tensor<?x2x8xf32>) drafts(%drawn#0 : tensor<?x1xi32>)
      rng(%ids, %ids : !ids, !ids) draft_logits(%law : !law)
  return %r#1 : !ids
}

// -----

!ids = tensor<?xi32>
!law = tensor<?x1x8xf32>
func.func @other_logits(%p: tensor<?x2x8xf32>, %q: !law, %row: tensor<?x8xf32>, %ids: !ids, %slot: i32) -> !ids {
  // expected-note @+1 {{the drafts are drawn here}}
  %drawn:2 = spec.draft_siblings 1 of %row : tensor<?x8xf32> rng(%ids, %ids : !ids, !ids) slot(%slot)
  // expected-error @+1 {{its draft_logits are not made of the logits that the drafts were drawn from}}
  %r:4 = spec.accept rejection target(%p : tensor<?x2x8xf32>) drafts(%drawn#0 : tensor<?x1xi32>)
      rng(%ids, %ids : !ids, !ids) draft_logits(%q : !law)
  return %r#1 : !ids
}

// -----

!ids = tensor<?xi32>
!row = tensor<?x8xf32>
!law = tensor<?x1x8xf32>
func.func @swapped_operands(%p: tensor<?x2x8xf32>, %q: !law, %t: f32, %ids: !ids, %slot: i32, %a: !row) -> !ids {
  %row = tensor.collapse_shape %q [[0, 1], [2]] : !law into !row
  %warm = spec.temperature %row, %t : !row, f32
  %biased = arith.subf %warm, %a : !row
  // expected-note @+1 {{the drafts are drawn here}}
  %drawn:2 = spec.draft_siblings 1 of %biased : !row rng(%ids, %ids : !ids, !ids) slot(%slot)
  %again = spec.temperature %q, %t : !law, f32
  %bias = spec.broadcast %a along [0, 2] like %q : !row, !law -> !law
  %law = arith.subf %bias, %again : !law
  // expected-error @+1 {{its draft_logits pass through other processors}}
  %r:4 = spec.accept rejection target(%p : tensor<?x2x8xf32>) drafts(%drawn#0 : tensor<?x1xi32>)
      rng(%ids, %ids : !ids, !ids) draft_logits(%law : !law)
  return %r#1 : !ids
}

// -----

!ids = tensor<?xi32>
!row = tensor<?x8xf32>
!law = tensor<?x1x8xf32>
func.func @another_bias(%p: tensor<?x2x8xf32>, %q: !law, %t: f32, %ids: !ids, %slot: i32, %a: !row, %b: !row) -> !ids {
  %row = tensor.collapse_shape %q [[0, 1], [2]] : !law into !row
  %warm = spec.temperature %row, %t : !row, f32
  %biased = arith.subf %warm, %a : !row
  // expected-note @+1 {{the drafts are drawn here}}
  %drawn:2 = spec.draft_siblings 1 of %biased : !row rng(%ids, %ids : !ids, !ids) slot(%slot)
  %again = spec.temperature %q, %t : !law, f32
  %bias = spec.broadcast %b along [0, 2] like %q : !row, !law -> !law
  %law = arith.subf %again, %bias : !law
  // expected-error @+1 {{its draft_logits pass through other processors}}
  %r:4 = spec.accept rejection target(%p : tensor<?x2x8xf32>) drafts(%drawn#0 : tensor<?x1xi32>)
      rng(%ids, %ids : !ids, !ids) draft_logits(%law : !law)
  return %r#1 : !ids
}

// -----

!ids = tensor<?xi32>
!drafts = tensor<?x2xi32>
!law = tensor<?x2x8xf32>
func.func @one_slot_in_a_loop(%p: tensor<?x3x8xf32>, %q: !law, %ids: !ids) -> !ids {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %b = tensor.dim %ids, %c0 : !ids
  %blank = tensor.empty(%b) : !drafts
  %drafts = scf.for %i = %c0 to %c2 step %c1 iter_args(%all = %blank) -> !drafts {
    %slot = arith.constant 0 : i32
    %row = tensor.extract_slice %q[0, %i, 0] [%b, 1, 8] [1, 1, 1] : !law to tensor<?x8xf32>
    // expected-note @+1 {{this op repeats a slot}}
    %drawn:2 = spec.draft %row : tensor<?x8xf32> rng(%ids, %ids : !ids, !ids) slot(%slot)
    %next = tensor.insert_slice %drawn#0 into %all[0, %i] [%b, 1] [1, 1] : !ids into !drafts
    scf.yield %next : !drafts
  }
  // expected-error @+1 {{two of its drafts are drawn with one slot}}
  %r:4 = spec.accept rejection target(%p : tensor<?x3x8xf32>) drafts(%drafts : !drafts)
      rng(%ids, %ids : !ids, !ids) draft_logits(%q : !law)
  return %r#1 : !ids
}

// -----

!ids = tensor<?xi32>
!draft = tensor<?x1xi32>
!law = tensor<?x2x8xf32>
func.func @one_slot_twice(%p: tensor<?x3x8xf32>, %q: !law, %ids: !ids, %slot: i32) -> !ids {
  %c0 = arith.constant 0 : index
  %b = tensor.dim %ids, %c0 : !ids
  %q0 = tensor.extract_slice %q[0, 0, 0] [%b, 1, 8] [1, 1, 1] : !law to tensor<?x8xf32>
  %q1 = tensor.extract_slice %q[0, 1, 0] [%b, 1, 8] [1, 1, 1] : !law to tensor<?x8xf32>
  %first:2 = spec.draft_siblings 1 of %q0 : tensor<?x8xf32> rng(%ids, %ids : !ids, !ids) slot(%slot)
  // expected-note @+1 {{this op repeats a slot}}
  %second:2 = spec.draft_siblings 1 of %q1 : tensor<?x8xf32> rng(%ids, %ids : !ids, !ids) slot(%slot)
  %drafts = tensor.concat dim(1) %first#0, %second#0 : (!draft, !draft) -> tensor<?x2xi32>
  // expected-error @+1 {{two of its drafts are drawn with one slot}}
  %r:4 = spec.accept rejection target(%p : tensor<?x3x8xf32>) drafts(%drafts : tensor<?x2xi32>)
      rng(%ids, %ids : !ids, !ids) draft_logits(%q : !law)
  return %r#1 : !ids
}
