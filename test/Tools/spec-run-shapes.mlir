// RUN: rm -rf %t && split-file %s %t && cd %t && %python inputs.py

// The columns of the inputs differ from the vocabulary, and an output's size comes from its type.
// DEFINE: %{top} = logits=logits.npy d2t=d2t.npy
// RUN: spec-run top.mlir %{top} --check | FileCheck %s --check-prefix=REALS
// REALS{LITERAL}: tokens = [[4, 1, -1]]
// REALS-NEXT{LITERAL}: logprobs = [[0, -100.5, -inf]]
// REALS-NEXT: reference: 1 requests agree, 0 differ at a near-tie

// RUN: spec-run top.mlir %{top} --device=reference --outputs=out
// RUN: %python -c "import struct; b = open('out/logprobs.npy', 'rb').read(); print(b[10:-12], struct.unpack('<3f', b[-12:]))" | FileCheck %s --check-prefix=NPY
// NPY: {'descr': '<f4', 'fortran_order': False, 'shape': (1,3,)}{{.*}} (0.0, -100.5, -inf)

// --check holds floats to a tolerance. These libraries hold a source that they were not built from.
// RUN: spec-compile top.mlir -o top.so && %python relabel.py 1.99999 near.so && %python relabel.py 1.99900 far.so
// RUN: spec-run near.so %{top} --check | FileCheck %s --check-prefix=REALS
// RUN: not spec-run far.so %{top} --check 2>&1 | FileCheck %s --check-prefix=FAR
// FAR: 'logprobs' of request 0 is [0, -100.5, -inf], but the reference gives [0, -100.55

// A constant gives N.
// RUN: spec-run ngram.mlir history=history.npy lengths=3 --check | FileCheck %s --check-prefix=DEPTH
// DEPTH{LITERAL}: tokens = [[8, 7, -1]]

// RUN: not spec-run tree.mlir target_logits=rows.npy draft_tokens=history.npy seeds=0 --device=reference 2>&1 | FileCheck %s --check-prefix=ROOM
// ROOM: a request has 0 to 2 drafts, not 3

//--- top.mlir
func.func @top(%logits: tensor<?x2xf32>, %d2t: tensor<2xi32>) -> (tensor<?x3xi32>, tensor<?x3xf32>) {
  %t = arith.constant 2.00000 : f32
  %0 = spec.map_vocabulary %logits, %d2t : tensor<?x2xf32>, tensor<2xi32> to tensor<?x5xf32>
  %1 = spec.temperature %0, %t : tensor<?x5xf32>, f32
  %tokens, %logprobs, %status = spec.draft_top_k 3 of %1 : tensor<?x5xf32>
  return %tokens, %logprobs : tensor<?x3xi32>, tensor<?x3xf32>
}

//--- ngram.mlir
func.func @ngram(%history: tensor<?x?xi32>, %lengths: tensor<?xi32>) -> tensor<?x?xi32> {
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %tokens, %status = spec.draft_ngram %history, %lengths : tensor<?x?xi32>, tensor<?xi32>
      depth(%three) suffix(%one to %one)
  return %tokens : tensor<?x?xi32>
}

//--- tree.mlir
func.func @tree(%p: tensor<?x?x1xf32>, %drafts: tensor<?x?xi32>, %ids: tensor<?xi32>) -> tensor<?xi32> {
  %r:4 = spec.accept match target(%p : tensor<?x?x1xf32>) drafts(%drafts : tensor<?x?xi32>)
      rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) tree(#spec.tree<parents [0, 0]>)
  return %r#1 : tensor<?xi32>
}

//--- inputs.py
from npy import save

save("logits.npy", [[-201.0, 0.0]])
save("d2t.npy", [1, 3])
save("history.npy", [[7, 8, 7]])
save("rows.npy", [[[0.0]] * 4])

//--- relabel.py
import sys
from pathlib import Path

library = Path("top.so").read_bytes()[:-16]  # Without its seal.
Path(sys.argv[2]).write_bytes(library.replace(b"2.00000", sys.argv[1].encode()))
