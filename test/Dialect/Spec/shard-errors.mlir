// RUN: spec-opt %s --split-input-file --verify-diagnostics

func.func @g1_rank(%l: tensor<?x8xf32>, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>) {
  // expected-error @+1 {{needs a rank under the number of ranks, which is at most 1024}}
  %g = spec.group 2 of 2 offset 8 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  return
}

// -----

func.func @g1_offset(%l: tensor<?x8xf32>, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>) {
  // expected-error @+1 {{cannot give rank 1 the offset 0}}
  %g = spec.group 1 of 2 offset 0 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  return
}

// -----

func.func @g2_widths(%l: tensor<?x8xf32>, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>, %q: tensor<?x4xf32>) {
  // expected-error @+1 {{has shards of}}
  %g = spec.group 0 of 2 offset 0 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  %0 = spec.shard %l in %g : tensor<?x8xf32> to tensor<?x16xf32>
  %1 = spec.shard %q in %g : tensor<?x4xf32> to tensor<?x16xf32>
  return
}

// -----

func.func @g4_short_of_the_end(%l: tensor<?x8xf32>, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>) {
  %g = spec.group 1 of 2 offset 4 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  // expected-error @+1 {{ends at id 12 of 16, with 0 ranks to follow}}
  %0 = spec.shard %l in %g : tensor<?x8xf32> to tensor<?x16xf32>
  return
}

// -----

func.func @g4_no_room_for_the_others(%l: tensor<?x8xf32>, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>) {
  %g = spec.group 0 of 2 offset 0 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  // expected-error @+1 {{ends at id 8 of 8, with 1 ranks to follow}}
  %0 = spec.shard %l in %g : tensor<?x8xf32> to tensor<?x8xf32>
  return
}

// -----

func.func @g5_after_a_processor(%l: tensor<?x8xf32>, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>, %t: f32) {
  %g = spec.group 0 of 2 offset 0 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  %x = spec.top_p %l, %t : tensor<?x8xf32>, f32
  // expected-error @+1 {{must come before any processor}}
  %0 = spec.shard %x in %g : tensor<?x8xf32> to tensor<?x16xf32>
  return
}

// -----

func.func @g5_more_columns(%l: tensor<?x8xf32>, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>) {
  %g = spec.group 0 of 2 offset 0 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  // expected-error @+1 {{must keep its columns}}
  %0 = spec.shard %l in %g : tensor<?x8xf32> to tensor<?x16xf32>
  // expected-note @+1 {{its rows are used here}}
  %1 = spec.vocabulary %0 size 16 : tensor<?x16xf32> to tensor<?x20xf32>
  return
}

// -----

func.func @g6_top_k(%l: tensor<?x8xf32>, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>) {
  %g = spec.group 0 of 2 offset 0 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  // expected-error @+1 {{can only go to spec.draft, spec.draft_siblings or spec.accept}}
  %0 = spec.shard %l in %g : tensor<?x8xf32> to tensor<?x16xf32>
  // expected-note @+1 {{its rows are used here}}
  %1:3 = spec.draft_top_k 2 of %0 : tensor<?x16xf32>
  return
}

// -----

func.func @dynamic_vocabulary(%l: tensor<?x8xf32>, %r: i32, %j: memref<?xi32>, %p: memref<?x2xi32>) {
  %g = spec.group 0 of 2 offset 0 round(%r) journal(%j : memref<?xi32>) progress(%p : memref<?x2xi32>)
  // expected-error @+1 {{needs a static vocabulary size from 1 to 4194304, but the result is}}
  %0 = spec.shard %l in %g : tensor<?x8xf32> to tensor<?x?xf32>
  return
}
