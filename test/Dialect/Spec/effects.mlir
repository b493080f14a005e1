// RUN: spec-opt %s --cse | FileCheck %s

!rows = tensor<?x?x2x4xf32>
!cache = memref<?x?x2x4xf32>
!ids = tensor<?xi32>
!grid = tensor<?x?xi32>

// Two attentions merge unless the cache changes between them.
// CHECK-LABEL: @attend_around_append
// CHECK-NEXT: %[[BEFORE:[^,]*]], {{.*}} = spec.tree_attention
// CHECK-NEXT: spec.append_kv
// CHECK-NEXT: %[[AFTER:[^,]*]], {{.*}} = spec.tree_attention
// CHECK-NEXT: return %[[BEFORE]], %[[BEFORE]], %[[AFTER]] :
func.func @attend_around_append(%q: !rows, %k: !cache, %v: !cache, %lens: !ids) -> (!rows, !rows, !rows) {
  %a:3 = spec.tree_attention query(%q : !rows) cache(%k, %v : !cache) context_lens(%lens : !ids)
  %b:3 = spec.tree_attention query(%q : !rows) cache(%k, %v : !cache) context_lens(%lens : !ids)
  %status = spec.append_kv rows(%q, %q : !rows) cache(%k, %v : !cache) context_lens(%lens : !ids)
  %c:3 = spec.tree_attention query(%q : !rows) cache(%k, %v : !cache) context_lens(%lens : !ids)
  %unused:3 = spec.tree_attention query(%q : !rows) cache(%v, %k : !cache) context_lens(%lens : !ids)
  return %a#0, %b#0, %c#0 : !rows, !rows, !rows
}

// No op changes a tensor.
// CHECK-LABEL: @attend_to_tensors
// CHECK-NEXT: %[[ONLY:[^,]*]], {{.*}} = spec.tree_attention
// CHECK-NEXT: spec.append_kv
// CHECK-NEXT: return %[[ONLY]], %[[ONLY]] :
func.func @attend_to_tensors(%q: !rows, %k: !cache, %v: !cache, %lens: !ids) -> (!rows, !rows) {
  %a:3 = spec.tree_attention query(%q : !rows) cache(%q, %q : !rows) context_lens(%lens : !ids)
  %status = spec.append_kv rows(%q, %q : !rows) cache(%k, %v : !cache) context_lens(%lens : !ids)
  %b:3 = spec.tree_attention query(%q : !rows) cache(%q, %q : !rows) context_lens(%lens : !ids)
  return %a#0, %b#0 : !rows, !rows
}

!slots = tensor<?x?xf32>
!table = memref<16x2xf32>

// CHECK-LABEL: @estimate_around_calibration
// CHECK-NEXT: %[[BEFORE:.*]] = spec.top_confidence
// CHECK-NEXT: spec.calibrate
// CHECK-NEXT: %[[AFTER:.*]] = spec.top_confidence
// CHECK-NEXT: return %[[BEFORE]], %[[BEFORE]], %[[AFTER]] :
func.func @estimate_around_calibration(%p: !slots, %table: !table, %ids: !ids, %decay: f32) -> (!slots, !slots, !slots) {
  %a = spec.top_confidence %p, %table : !slots, !table
  %b = spec.top_confidence %p, %table : !slots, !table
  %status = spec.calibrate %table, %p : !table, !slots outcome(%ids, %ids : !ids, !ids) decay(%decay)
  %c = spec.top_confidence %p, %table : !slots, !table
  return %a, %b, %c : !slots, !slots, !slots
}

!state = memref<?x1x4x4xf32>
!conv = memref<?x1x12xf32>
!records = memref<?x?x32xf32>

// One set of buffers serves a recurrent layer and its commit. Both ops write, so both stay.
// CHECK-LABEL: @recur_and_commit
// CHECK-NEXT: spec.tree_delta_rule
// CHECK-NEXT: spec.commit_state
func.func @recur_and_commit(%qkv: tensor<?x?x12xf32>, %gate: tensor<?x?x1xf32>, %one: tensor<1xf32>, %taps: tensor<2x12xf32>,
                            %state: !state, %conv: !conv, %records: !records, %path: !grid, %counts: !ids) {
  %r:2 = spec.tree_delta_rule qkv(%qkv : tensor<?x?x12xf32>) gates(%gate, %gate : tensor<?x?x1xf32>)
      decay(%one, %one : tensor<1xf32>, tensor<1xf32>) conv(%taps, %conv : tensor<2x12xf32>, !conv)
      state(%state : !state) records(%records : !records)
  %status = spec.commit_state path(%path : !grid) counts(%counts : !ids) states(%state : !state)
      conv_states(%conv : !conv) records(%records : !records)
  return
}
