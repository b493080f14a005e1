// RUN: spec-opt %s --split-input-file --verify-diagnostics

// K7
// RUN: %python -c "import cache_sources; print(cache_sources.commit(caches=384))" | spec-opt
// RUN: %python -c "import cache_sources; print(cache_sources.commit(caches=385))" | not spec-opt 2>&1 | FileCheck %s
// CHECK: takes at most 384 caches, not 385

// -----

// K1
func.func @no_lengths(%q: tensor<?x?x2x8xf32>, %kv: tensor<?x?x2x8xf32>) {
  // expected-error @+1 {{needs either context_lens or last_page_lens}}
  %r:3 = spec.tree_attention query(%q : tensor<?x?x2x8xf32>) cache(%kv, %kv : tensor<?x?x2x8xf32>)
  return
}

// -----

// K1
func.func @two_lengths(%x: tensor<?x?x2x8xf32>, %kv: memref<?x?x2x8xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{needs either context_lens or last_page_lens}}
  %r = spec.append_kv rows(%x, %x : tensor<?x?x2x8xf32>) cache(%kv, %kv : memref<?x?x2x8xf32>)
      context_lens(%ids : tensor<?xi32>) last_page_lens(%ids : tensor<?xi32>)
  return
}

// -----

// K1
func.func @no_indices(%q: tensor<?x?x2x8xf32>, %kv: tensor<?x?x2x8xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{needs a cache and page_indices to find a length from last_page_lens}}
  %r:3 = spec.tree_attention query(%q : tensor<?x?x2x8xf32>) cache(%kv, %kv : tensor<?x?x2x8xf32>)
      last_page_lens(%ids : tensor<?xi32>)
  return
}

// -----

// K1
func.func @no_page_size(%path: tensor<?x?xi32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{needs a cache and page_indices to find a length from last_page_lens}}
  %r:2 = spec.commit_kv path(%path : tensor<?x?xi32>) last_page_lens(%ids : tensor<?xi32>)
      page_indices(%ids, %ids : tensor<?xi32>, tensor<?xi32>)
  return
}

// -----

// K2
func.func @two_tables(%q: tensor<?x?x2x8xf32>, %kv: tensor<?x?x2x8xf32>, %ids: tensor<?xi32>, %pages: tensor<?x?xi32>) {
  // expected-error @+1 {{takes page_table or page_indices, not both}}
  %r:3 = spec.tree_attention query(%q : tensor<?x?x2x8xf32>) cache(%kv, %kv : tensor<?x?x2x8xf32>)
      context_lens(%ids : tensor<?xi32>) page_table(%pages : tensor<?x?xi32>)
      page_indices(%ids, %ids : tensor<?xi32>, tensor<?xi32>)
  return
}

// -----

// K3
func.func @large_head(%q: tensor<?x?x1x520xf32>, %kv: tensor<?x?x1x520xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{needs a head size of at most 512}}
  %r:3 = spec.tree_attention query(%q : tensor<?x?x1x520xf32>) cache(%kv, %kv : tensor<?x?x1x520xf32>)
      context_lens(%ids : tensor<?xi32>)
  return
}

// -----

// K3
func.func @odd_head(%x: tensor<?x?x2x6xf16>, %kv: memref<?x?x2x6xf8E4M3FN>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{that is a multiple of 4 bytes, but has 'memref<?x?x2x6xf8E4M3FN>'}}
  %r = spec.append_kv rows(%x, %x : tensor<?x?x2x6xf16>) cache(%kv, %kv : memref<?x?x2x6xf8E4M3FN>)
      context_lens(%ids : tensor<?xi32>)
  return
}

// -----

// K3
func.func @odd_head(%path: tensor<?x?xi32>, %ids: tensor<?xi32>, %k: memref<?x?x2x3xbf16>) {
  // expected-error @+1 {{that is a multiple of 4 bytes, but has 'memref<?x?x2x3xbf16>'}}
  %r:2 = spec.commit_kv path(%path : tensor<?x?xi32>) caches(%k : memref<?x?x2x3xbf16>)
      context_lens(%ids : tensor<?xi32>)
  return
}

// -----

// K4
func.func @groups(%q: tensor<?x?x3x8xf32>, %kv: tensor<?x?x2x8xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{cannot share 3 query heads equally between 2 KV heads}}
  %r:3 = spec.tree_attention query(%q : tensor<?x?x3x8xf32>) cache(%kv, %kv : tensor<?x?x2x8xf32>)
      context_lens(%ids : tensor<?xi32>)
  return
}

// -----

// K5
func.func @wider(%q: tensor<?x?x2x8xbf16>, %kv: tensor<?x?x2x8xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{would lose precision reading a cache of 'f32' for a query of 'bf16'}}
  %r:3 = spec.tree_attention query(%q : tensor<?x?x2x8xbf16>) cache(%kv, %kv : tensor<?x?x2x8xf32>)
      context_lens(%ids : tensor<?xi32>)
  return
}

// -----

// K5
func.func @as_wide(%q: tensor<?x?x2x8xbf16>, %kv: tensor<?x?x2x8xf16>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{would lose precision reading a cache of 'f16' for a query of 'bf16'}}
  %r:3 = spec.tree_attention query(%q : tensor<?x?x2x8xbf16>) cache(%kv, %kv : tensor<?x?x2x8xf16>)
      context_lens(%ids : tensor<?xi32>)
  return
}

// -----

// K6
func.func @two_trees(%q: tensor<?x?x2x8xf32>, %kv: tensor<?x?x2x8xf32>, %ids: tensor<?xi32>, %parents: tensor<?x?xi32>) {
  // expected-error @+1 {{takes parents or a static tree, not both}}
  %r:3 = spec.tree_attention query(%q : tensor<?x?x2x8xf32>) cache(%kv, %kv : tensor<?x?x2x8xf32>)
      context_lens(%ids : tensor<?xi32>) parents(%parents : tensor<?x?xi32>) tree(#spec.tree<chain 2>)
  return
}

// -----

// K6
func.func @small_tree(%q: tensor<?x4x2x8xf32>, %kv: tensor<?x?x2x8xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{has 3 drafts, but room for 0 to 2}}
  %r:3 = spec.tree_attention query(%q : tensor<?x4x2x8xf32>) cache(%kv, %kv : tensor<?x?x2x8xf32>)
      context_lens(%ids : tensor<?xi32>) tree(#spec.tree<chain 2>)
  return
}

// -----

// K6
func.func @small_depth(%x: tensor<?x4x2x8xf32>, %kv: memref<?x?x2x8xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{has 3 drafts, but room for 0 to 2}}
  %r = spec.append_kv rows(%x, %x : tensor<?x4x2x8xf32>) cache(%kv, %kv : memref<?x?x2x8xf32>)
      context_lens(%ids : tensor<?xi32>) depth(2)
  return
}

// -----

// K6
func.func @deeper_than_tree(%q: tensor<?x?x2x8xf32>, %kv: tensor<?x?x2x8xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{has a depth of 3, but a tree of 2}}
  %r:3 = spec.tree_attention query(%q : tensor<?x?x2x8xf32>) cache(%kv, %kv : tensor<?x?x2x8xf32>)
      context_lens(%ids : tensor<?xi32>) tree(#spec.tree<chain 2>) depth(3)
  return
}

// -----

// K6
func.func @too_deep(%q: tensor<?x?x2x8xf32>, %kv: tensor<?x?x2x8xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{needs a depth from 0 to 1024}}
  %r:3 = spec.tree_attention query(%q : tensor<?x?x2x8xf32>) cache(%kv, %kv : tensor<?x?x2x8xf32>)
      context_lens(%ids : tensor<?xi32>) depth(1025)
  return
}

// -----

// K7
func.func @twice(%path: tensor<?x?xi32>, %ids: tensor<?xi32>, %k: memref<?x?x2x8xf32>) {
  // expected-error @+1 {{needs distinct caches of one type}}
  %r:2 = spec.commit_kv path(%path : tensor<?x?xi32>) caches(%k, %k : memref<?x?x2x8xf32>)
      context_lens(%ids : tensor<?xi32>)
  return
}

// -----

// K7
func.func @two_types(%path: tensor<?x?xi32>, %ids: tensor<?xi32>, %k: memref<?x?x2x8xf32>, %v: memref<?x?x2x8xf16>) {
  // expected-error @+1 {{needs distinct caches of one type}}
  %r:2 = "spec.commit_kv"(%path, %k, %v, %ids)
      <{operandSegmentSizes = array<i32: 1, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0>}>
      : (tensor<?x?xi32>, memref<?x?x2x8xf32>, memref<?x?x2x8xf16>, tensor<?xi32>) -> (tensor<?xi32>, tensor<?xi32>)
  return
}

// -----

// K8
func.func @no_counts(%path: tensor<?x?xi32>, %ids: tensor<?xi32>, %history: memref<?x?xi32>) {
  // expected-error @+1 {{needs tokens and counts to extend a history}}
  %r:2 = spec.commit_kv path(%path : tensor<?x?xi32>) context_lens(%ids : tensor<?xi32>)
      history(%history, %path : memref<?x?xi32>, tensor<?x?xi32>)
  return
}

// -----

func.func @layout(%x: tensor<?x?x2x8xf32>, %kv: memref<?x?x2x8xf32, strided<[?, ?, ?, 1]>>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{takes its strides at run time}}
  %r = spec.append_kv rows(%x, %x : tensor<?x?x2x8xf32>) cache(%kv, %kv : memref<?x?x2x8xf32, strided<[?, ?, ?, 1]>>)
      context_lens(%ids : tensor<?xi32>)
  return
}

// -----

func.func @dynamic_heads(%q: tensor<?x?x?x8xf32>, %kv: tensor<?x?x2x8xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{needs a static number of query heads}}
  %r:3 = spec.tree_attention query(%q : tensor<?x?x?x8xf32>) cache(%kv, %kv : tensor<?x?x2x8xf32>)
      context_lens(%ids : tensor<?xi32>)
  return
}

// -----

// expected-note @+1 {{'k_cache', which must be [B, page_size, Hkv, D], comes from here}}
func.func @head_sizes(%q: tensor<?x?x2x4xf32>, %kv: tensor<?x?x2x8xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{has a head size of 4 in 'q', but of 8 in 'k_cache'}}
  %r:3 = spec.tree_attention query(%q : tensor<?x?x2x4xf32>) cache(%kv, %kv : tensor<?x?x2x8xf32>)
      context_lens(%ids : tensor<?xi32>)
  return
}

// -----

func.func @not_packed(%q: tensor<?x2x8xf32>, %kv: tensor<?x?x2x8xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{expects 'q' to be [B, N+1, Hq, D]}}
  %r:3 = spec.tree_attention query(%q : tensor<?x2x8xf32>) cache(%kv, %kv : tensor<?x?x2x8xf32>)
      context_lens(%ids : tensor<?xi32>)
  return
}
