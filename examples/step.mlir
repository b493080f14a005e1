// A whole step of speculation as one program: estimate, schedule, draft a tree,
// verify, accept and commit. The host in step/ serves a toy model with it:
//
//   spec-compile examples/step.mlir --target=sm_90,cpu --depths=6 --rows=32 -o libstep.so
//   spec-compile examples/step/weights.mlir --target=sm_90,cpu -o libweights.so
//   step-example libstep.so libweights.so cuda
//
// The target has one attention layer. Its hidden state is three vectors side by
// side: the token's, the position's, and what attention gives. The drafter is a
// 4-bit head that sees only the first.

!ids = tensor<?xi32>
!grid = tensor<?x?xi32>
!numbers = tensor<?xf32>
!history = memref<?x?xi32>

// A tree has a root and six drafts. Each of its three levels has the drafter's
// two best tokens, and goes on from the first. The scheduler keeps a prefix of
// the drafts, so the runners-up come last: the parents are 0, 1, 2, 0, 1, 2.
!tree = tensor<?x7xi32>
!drafts = tensor<?x6xi32>

!table = !spec.packed<256x64xbf16>
!projection = !spec.packed<192x128xbf16>
!head = !spec.packed<256x192xbf16>
!draft_head = !spec.packed<256x64xi4>

!vectors = tensor<?x64xbf16>
!pairs = tensor<?x128xbf16>
!triples = tensor<?x192xbf16>
!heads = tensor<?x2x32xbf16>
!logits = tensor<?x256xf32>
!cache = memref<?x?x2x32xbf16>

module attributes {spec.version = 1} {
  // The target runs on %rows packed rows, and the drafter runs %levels times. A
  // graph freezes those two scalars, so the budget of drafts is a tensor.
  func.func @step(
      %rows: i32, %levels: i32, %budget: tensor<1xi32>, %cost: !numbers,
      // The model.
      %token_table: !table, %position_table: !table, %projection: !projection,
      %head: !head, %draft_head: !draft_head, %k: !cache, %v: !cache,
      // The requests.
      %pages: !grid, %history: !history, %lengths: !ids, %limits: !ids,
      %max_new: !ids, %temperature: !numbers, %seeds: !ids, %parents: !drafts,
      // How their drafts have fared.
      %record: memref<?x2xf32>, %last_depths: !ids, %last_counts: !ids)
      -> (!grid {spec.name = "tokens"}, !ids {spec.name = "counts"},
          !ids {spec.name = "depths"}, tensor<1xi32> {spec.name = "best"},
          !ids {spec.name = "status"}) {
    %slots = arith.constant 6 : i32
    %decay = arith.constant 0.9 : f32
    %prior = arith.constant 0.8 : f32

    // Share the budget between the requests whose drafts are likeliest to pass.
    %confidences, %estimated = spec.record_confidence %record : memref<?x2xf32>
        outcome(%last_depths, %last_counts : !ids, !ids)
        depth(%slots) decay(%decay) prior(%prior)
    %depths, %offsets, %best, %scheduled = spec.schedule %confidences, %cost
        : tensor<?x?xf32>, !numbers
        budget(%budget : tensor<1xi32>) limits(%limits : !ids)

    // Draft a tree for each, and pack the nodes that the schedule keeps.
    %drafts, %drafted = call @draft(%levels, %token_table, %draft_head, %history, %lengths)
        : (i32, !table, !draft_head, !history, !ids) -> (!drafts, !ids)
    %nodes, %places, %packed = spec.pack_rows %rows
        offsets(%offsets : !ids) drafts(%drafts : !drafts)
        history(%history, %lengths : !history, !ids) parents(%parents : !drafts)

    // Run the target on those rows. A token that it lacks gives NaNs, for which
    // spec.accept fails the request. Kernels write straight into a concatenation.
    %a:2 = spec.embed %nodes, %token_table : !ids, !table -> !vectors, !ids
    %b:2 = spec.embed %places, %position_table : !ids, !table -> !vectors, !ids
    %x = tensor.concat dim(1) %a#0, %b#0 : (!vectors, !vectors) -> !pairs
    %context, %attended = call @attend(%x, %projection, %k, %v, %lengths, %pages, %offsets, %parents)
        : (!pairs, !projection, !cache, !cache, !ids, !grid, !ids, !drafts) -> (!vectors, !ids)
    %hidden = tensor.concat dim(1) %x, %context : (!pairs, !vectors) -> !triples
    %logits = spec.linear %hidden, %head : !triples, !head -> !logits

    // The noise is keyed by each token's position, so drafts change no token.
    %one = arith.constant 1 : i32
    %ones = spec.broadcast %one like %lengths : i32, !ids -> !ids
    %positions = arith.addi %lengths, %ones : !ids
    %p = spec.temperature %logits, %temperature packed(%offsets : !ids) : !logits, !numbers
    %tokens, %emitted, %path, %accepted = spec.accept match
        target(%p : !logits) drafts(%nodes : !ids)
        rng(%seeds, %positions : !ids, !ids) max_new(%max_new : !ids)
        packed(%offsets, %slots : !ids) parents(%parents : !drafts)

    // A request that has failed anywhere gets a count of 0, and commits nothing.
    %0 = call @first_failure(%estimated, %scheduled) : (!ids, !ids) -> !ids
    %1 = call @first_failure(%0, %drafted) : (!ids, !ids) -> !ids
    %2 = call @first_failure(%1, %packed) : (!ids, !ids) -> !ids
    %3 = call @first_failure(%2, %attended) : (!ids, !ids) -> !ids
    %4 = call @first_failure(%3, %accepted) : (!ids, !ids) -> !ids
    %kept = call @unless_failed(%4, %emitted) : (!ids, !ids) -> !ids
    %new_lengths, %committed = spec.commit_kv path(%path : !grid)
        caches(%k, %v : !cache) counts(%kept : !ids)
        context_lens(%lengths : !ids) page_table(%pages : !grid)
        history(%history, %tokens : !history, !grid)
    %counts = arith.subi %new_lengths, %lengths : !ids
    %status = call @first_failure(%4, %committed) : (!ids, !ids) -> !ids
    return %tokens, %counts, %depths, %best, %status : !grid, !ids, !ids, tensor<1xi32>, !ids
  }

  func.func private @draft(%levels: i32, %table: !table, %head: !draft_head,
                           %history: !history, %lengths: !ids) -> (!drafts, !ids) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %none = arith.constant -1 : i32
    %batch = tensor.dim %lengths, %c0 : !ids
    %end = arith.index_cast %levels : i32 to index

    // Packing one row for each request finds the roots.
    %count = arith.index_cast %batch : index to i32
    %fences = arith.addi %batch, %c1 : index
    %like = tensor.empty(%fences) : !ids
    %offsets = spec.iota along 0 like %like : !ids
    %unused = tensor.empty(%batch) : !drafts
    %roots, %places, %found = spec.pack_rows %count offsets(%offsets : !ids)
        drafts(%unused : !drafts) history(%history, %lengths : !history, !ids)
    %blank = tensor.splat %none[%batch] : !tree
    %seedling = tensor.insert_slice %roots into %blank[0, 0] [%batch, 1] [1, 1] : !ids into !tree

    // The children of column i go to columns i + 1 and i + 4, in place.
    %grown, %drafted = scf.for %level = %c0 to %end step %c1
        iter_args(%tree = %seedling, %status = %found) -> (!tree, !ids) {
      %last = tensor.extract_slice %tree[0, %level] [%batch, 1] [1, 1] : !tree to !ids
      %x, %embedded = spec.embed %last, %table : !ids, !table -> !vectors, !ids
      %q = spec.linear %x, %head : !vectors, !draft_head -> !logits
      %children, %logprobs, %chosen = spec.draft_top_k 2 of %q : !logits
      %column = arith.addi %level, %c1 : index
      %deeper = tensor.insert_slice %children into %tree[0, %column] [%batch, 2] [1, 3]
          : tensor<?x2xi32> into !tree
      %0 = func.call @first_failure(%status, %embedded) : (!ids, !ids) -> !ids
      %1 = func.call @first_failure(%0, %chosen) : (!ids, !ids) -> !ids
      scf.yield %deeper, %1 : !tree, !ids
    }
    %drafts = tensor.extract_slice %grown[0, 1] [%batch, 6] [1, 1] : !tree to !drafts
    return %drafts, %drafted : !drafts, !ids
  }

  // The target's layer. The rows' keys and values go after the context, where
  // they count for nothing until they are committed.
  func.func private @attend(%x: !pairs, %weight: !projection, %k: !cache, %v: !cache,
                            %lengths: !ids, %pages: !grid, %offsets: !ids,
                            %parents: !drafts) -> (!vectors, !ids) {
    %c0 = arith.constant 0 : index
    %slots = arith.constant 6 : i32
    %rows = tensor.dim %x, %c0 : !pairs
    %y = spec.linear %x, %weight : !pairs, !projection -> !triples
    %qkv = tensor.expand_shape %y [[0], [1, 2]] output_shape [%rows, 6, 32]
        : !triples into tensor<?x6x32xbf16>
    %query = tensor.extract_slice %qkv[0, 0, 0] [%rows, 2, 32] [1, 1, 1] : tensor<?x6x32xbf16> to !heads
    %key = tensor.extract_slice %qkv[0, 2, 0] [%rows, 2, 32] [1, 1, 1] : tensor<?x6x32xbf16> to !heads
    %value = tensor.extract_slice %qkv[0, 4, 0] [%rows, 2, 32] [1, 1, 1] : tensor<?x6x32xbf16> to !heads

    %appended = spec.append_kv rows(%key, %value : !heads) cache(%k, %v : !cache)
        context_lens(%lengths : !ids) page_table(%pages : !grid)
        packed(%offsets, %slots : !ids)
    %output, %lse, %attended = spec.tree_attention query(%query : !heads) cache(%k, %v : !cache)
        context_lens(%lengths : !ids) page_table(%pages : !grid)
        packed(%offsets, %slots : !ids) parents(%parents : !drafts)
    %context = tensor.collapse_shape %output [[0], [1, 2]] : !heads into !vectors
    %status = call @first_failure(%appended, %attended) : (!ids, !ids) -> !ids
    return %context, %status : !vectors, !ids
  }

  // Gives %value for a request whose status is 0, and 0 for any other.
  func.func private @unless_failed(%status: !ids, %value: !ids) -> !ids {
    %zero = arith.constant 0 : i32
    %zeros = spec.broadcast %zero like %status : i32, !ids -> !ids
    %is_ok = arith.cmpi eq, %status, %zeros : !ids
    %result = arith.select %is_ok, %value, %zeros : tensor<?xi1>, !ids
    return %result : !ids
  }

  func.func private @first_failure(%earlier: !ids, %later: !ids) -> !ids {
    %new = call @unless_failed(%earlier, %later) : (!ids, !ids) -> !ids
    %status = arith.ori %earlier, %new : !ids
    return %status : !ids
  }
}
