// Verification in the layouts of FlashInfer, SGLang and vLLM. See
// docs/engines.md.

!probs = tensor<?x?x151936xf32>
!rows = tensor<?x151936xf32>
!nodes = tensor<?x?xi64>
!i32s = tensor<?xi32>
!i64s = tensor<?xi64>

func.func @chain_speculative_sampling(
    %q: !probs, %drafts: tensor<?x?xi32>, %p: !probs, %seed: i64, %offset: i64,
    %accepted_total: memref<?xi32>, %emitted_total: memref<?xi32>)
    -> tensor<?x?xi32> {
  %tokens, %accepted, %emitted, %status = spec.flashinfer_chain
      draft_probs(%q : !probs) draft_token_ids(%drafts : tensor<?x?xi32>)
      target_probs(%p : !probs) seed(%seed : i64) offset(%offset : i64)
      accepted_total(%accepted_total : memref<?xi32>)
      emitted_total(%emitted_total : memref<?xi32>)
      -> tensor<?x?xi32>, !i32s, !i32s, !i32s
  return %tokens : tensor<?x?xi32>
}

func.func @verify_tree_greedy(
    %predicts: memref<?xi32>, %path: memref<?x?xi32>, %counts: memref<?xi32>,
    %tokens: !nodes, %slots: !nodes, %children: !nodes, %siblings: !nodes,
    %best: !i64s) -> !i32s {
  %status = spec.sglang_greedy
      predicts(%predicts : memref<?xi32>) accept_index(%path : memref<?x?xi32>)
      accept_token_num(%counts : memref<?xi32>) candidates(%tokens : !nodes)
      retrive_index(%slots : !nodes) retrive_next_token(%children : !nodes)
      retrive_next_sibling(%siblings : !nodes)
      target_predict(%best : !i64s) -> !i32s
  return %status : !i32s
}

func.func @tree_speculative_sampling_target_only(
    %predicts: memref<?xi32>, %path: memref<?x?xi32>, %counts: memref<?xi32>,
    %tokens: !nodes, %slots: !nodes, %children: !nodes, %siblings: !nodes,
    %u: tensor<?x?xf32>, %last_u: tensor<?xf32>, %p: !probs) -> !i32s {
  %lossless = arith.constant 1.0 : f32
  %status = spec.sglang_sampling
      predicts(%predicts : memref<?xi32>) accept_index(%path : memref<?x?xi32>)
      accept_token_num(%counts : memref<?xi32>) candidates(%tokens : !nodes)
      retrive_index(%slots : !nodes) retrive_next_token(%children : !nodes)
      retrive_next_sibling(%siblings : !nodes)
      uniform_samples(%u : tensor<?x?xf32>)
      uniform_samples_for_final_sampling(%last_u : tensor<?xf32>)
      target_probs(%p : !probs) threshold_single(%lossless : f32)
      threshold_acc(%lossless : f32) -> !i32s
  return %status : !i32s
}

func.func @rejection_sample(
    %logits: !rows, %tokens: !i32s, %offsets: !i32s, %positions: !i64s,
    %slots: !i32s, %temperature: tensor<?xf32>, %seeds: !i64s, %steps: i32,
    %cache: tensor<?x?x151665xbf16>) -> (tensor<?x?xi64>, !i32s) {
  %sampled, %counts, %status = spec.vllm
      target_logits(%logits : !rows) draft_sampled(%tokens : !i32s)
      cu_num_logits(%offsets : !i32s) pos(%positions : !i64s)
      idx_mapping(%slots : !i32s) temperature(%temperature : tensor<?xf32>)
      seed(%seeds : !i64s) num_speculative_steps(%steps : i32)
      draft_logits(%cache : tensor<?x?x151665xbf16>)
      -> tensor<?x?xi64>, !i32s, !i32s
  return %sampled, %counts : tensor<?x?xi64>, !i32s
}

func.func @rejection_sample_v1(
    %drafts: !i32s, %longest: i32, %ends: !i32s, %logits: !rows, %bonus: !i32s,
    %q: !rows, %temperature: tensor<?xf32>, %seeds: !i64s) -> tensor<?x?xi32> {
  %tokens, %status = spec.vllm_v1
      draft_token_ids(%drafts : !i32s) max_spec_len(%longest : i32)
      cu_num_draft_tokens(%ends : !i32s) target_logits(%logits : !rows)
      bonus_token_ids(%bonus : !i32s) draft_probs(%q : !rows)
      temperature(%temperature : tensor<?xf32>) seeds(%seeds : !i64s)
      -> tensor<?x?xi32>, !i32s
  return %tokens : tensor<?x?xi32>
}
