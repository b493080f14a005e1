func.func @pack(%weight: tensor<8x8xf32>) -> (!spec.packed<8x8xi8>) {
  %packed = spec.pack %weight : tensor<8x8xf32> to !spec.packed<8x8xi8>
  return %packed : !spec.packed<8x8xi8>
}
// -----
func.func @draft(%hidden: tensor<?x8xf32> {spec.name = "hidden"}, %head: !spec.packed<8x8xi8> {spec.name = "head"}, %seeds: tensor<?xi64>, %positions: tensor<?xi64>, %slot: i32) -> (tensor<?xi32>, tensor<?xi32>) {
  %logits = spec.linear %hidden, %head : tensor<?x8xf32>, !spec.packed<8x8xi8> -> tensor<?x8xf32>
  %temperature = arith.constant 0.0 : f32
  %logits_2 = spec.temperature %logits, %temperature : tensor<?x8xf32>, f32
  %tokens, %status = spec.draft %logits_2 : tensor<?x8xf32> rng(%seeds, %positions : tensor<?xi64>, tensor<?xi64>) slot(%slot)
  return %tokens, %status : tensor<?xi32>, tensor<?xi32>
}
// -----
func.func @accept(%target_logits: tensor<?x?x8xf32>, %draft_tokens: tensor<?x?xi64> {spec.drawn = #spec.drawn<sampled>}, %seeds: tensor<?xi64>, %positions: tensor<?xi64>, %temperature: f32, %top_p: f32, %repetition_penalty: f32, %history: tensor<?x?xi64>, %draft_logits: tensor<?x?x6xf32>) -> (tensor<?x?xi32>, tensor<?xi32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?x?xf32>) {
  %past = spec.history %history : tensor<?x?xi64>
  %target_logits_1 = spec.repetition_penalty %target_logits, %repetition_penalty over %past : tensor<?x?x8xf32>, f32
  %target_logits_2 = spec.temperature %target_logits_1, %temperature : tensor<?x?x8xf32>, f32
  %target_logits_3 = spec.top_p %target_logits_2, %top_p : tensor<?x?x8xf32>, f32
  %draft_logits_4 = spec.vocabulary %draft_logits size 6 : tensor<?x?x6xf32> to tensor<?x?x8xf32>
  %draft_logits_5 = spec.temperature %draft_logits_4, %temperature : tensor<?x?x8xf32>, f32
  %draft_logits_6 = spec.top_p %draft_logits_5, %top_p : tensor<?x?x8xf32>, f32
  %tokens, %counts, %path, %status, %finished, %proposed, %accepted, %raw_logprobs = spec.accept rejection target(%target_logits_3 : tensor<?x?x8xf32>) drafts(%draft_tokens : tensor<?x?xi64>) rng(%seeds, %positions : tensor<?xi64>, tensor<?xi64>) draft_logits(%draft_logits_6 : tensor<?x?x8xf32>) tree(#spec.tree<parents [0, 0]>) reporting [finished, proposed, accepted, raw_logprobs]
  return %tokens, %counts, %path, %status, %finished, %proposed, %accepted, %raw_logprobs : tensor<?x?xi32>, tensor<?xi32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?x?xf32>
}
// -----
func.func @tree_attention(%q: tensor<?x?x2x8xf32>, %k_cache: tensor<?x?x1x8xf32>, %v_cache: tensor<?x?x1x8xf32>, %context_lens: tensor<?xi64>, %window: i32) -> (tensor<?x?x2x8xf32>, tensor<?xi32>) {
  %output, %lse, %status = spec.tree_attention query(%q : tensor<?x?x2x8xf32>) cache(%k_cache, %v_cache : tensor<?x?x1x8xf32>) context_lens(%context_lens : tensor<?xi64>) window(%window)
  return %output, %status : tensor<?x?x2x8xf32>, tensor<?xi32>
}
// -----
func.func @commit_kv(%path: tensor<?x?xi64>, %context_lens: tensor<?xi64>, %gather: tensor<?x?x3xf32>, %cache: memref<?x?x1x8xf32>, %cache_2: memref<?x?x1x8xf32>, %cache_3: memref<?x?x1x8xf32>, %cache_4: memref<?x?x1x8xf32>) -> (tensor<?xi64>, tensor<?xi32>, tensor<?x?x3xf32>) {
  %new_lens, %status, %gathered = spec.commit_kv path(%path : tensor<?x?xi64>) caches(%cache, %cache_2, %cache_3, %cache_4 : memref<?x?x1x8xf32>) context_lens(%context_lens : tensor<?xi64>) gather(%gather : tensor<?x?x3xf32>)
  return %new_lens, %status, %gathered : tensor<?xi64>, tensor<?xi32>, tensor<?x?x3xf32>
}
// -----
func.func @tree_delta_rule(%state: tensor<?x1x4x4xf32>, %qkv: tensor<?x?x12xf32>, %a: tensor<?x?x1xf32>, %b: tensor<?x?x1xf32>, %a_log: tensor<1xf32>, %dt_bias: tensor<1xf32>, %conv_weight: tensor<2x12xf32>, %conv_state: tensor<?x1x12xf32>, %records: memref<?x?x32xf32>, %pending: tensor<?xi64>) -> (tensor<?x?x1x4xf32>, tensor<?xi32>) {
  %output, %status = spec.tree_delta_rule qkv(%qkv : tensor<?x?x12xf32>) gates(%a, %b : tensor<?x?x1xf32>) decay(%a_log, %dt_bias : tensor<1xf32>, tensor<1xf32>) conv(%conv_weight, %conv_state : tensor<2x12xf32>, tensor<?x1x12xf32>) state(%state : tensor<?x1x4x4xf32>) records(%records : memref<?x?x32xf32>) pending(%pending : tensor<?xi64>)
  return %output, %status : tensor<?x?x1x4xf32>, tensor<?xi32>
}
// -----
func.func @commit_state(%path: tensor<?x?xi64>, %counts: tensor<?xi64>, %state: memref<?x1x4x4xf32>, %state_2: memref<?x1x4x4xf32>, %conv_state: memref<?x1x12xf32>, %conv_state_2: memref<?x1x12xf32>, %records: tensor<?x?x32xf32>, %records_2: tensor<?x?x32xf32>) -> (tensor<?xi32>) {
  %status = spec.commit_state path(%path : tensor<?x?xi64>) counts(%counts : tensor<?xi64>) states(%state, %state_2 : memref<?x1x4x4xf32>) conv_states(%conv_state, %conv_state_2 : memref<?x1x12xf32>) records(%records, %records_2 : tensor<?x?x32xf32>)
  return %status : tensor<?xi32>
}
