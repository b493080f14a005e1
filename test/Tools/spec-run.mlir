// RUN: rm -rf %t && split-file %s %t && cd %t && %python inputs.py
// DEFINE: %{run} = spec-run draft.mlir seeds=1 positions=0

// RUN: %{run} scores=plain.npy --outputs=out
// RUN: %python -c "print(open('out/tokens.npy', 'rb').read()[10:])" | FileCheck %s --check-prefix=NPY
// NPY: {'descr': '<i4', 'fortran_order': False, 'shape': (2,)}{{ +}}\n\x02\x00\x00\x00\x00\x00\x00\x00

// Each way that NumPy saves the same numbers gives the same result.
// RUN: %{run} scores=plain.npy | FileCheck %s
// RUN: %{run} scores=columns.npy | FileCheck %s
// RUN: %{run} scores=big-endian.npy | FileCheck %s
// RUN: %{run} scores=f16.npy --device=reference | FileCheck %s
// RUN: %{run} scores=bf16.npy --device=sim | FileCheck %s
// RUN: env SPEC_CUDA_DRIVER=%libsimulator %{run} --inputs=folder --device=cuda --check | FileCheck %s
// RUN: spec-run draft.mlir scores=plain.npy seeds=18446744073709551615 positions=0 | FileCheck %s
// RUN: spec-compile draft.mlir --target=sm_80 --ptxas=none -o gpu.so
// RUN: spec-run gpu.so scores=plain.npy seeds=1 positions=0 --device=reference | FileCheck %s
// CHECK: tokens = [2, 0]

// RUN: spec-run --version | grep '^spec-run [0-9]'
// RUN: not %{run} scores=0,8 2>&1 | grep "'0,8' is no number"

// RUN: %{run} scores=plain.npy --bench | FileCheck %s --check-prefix=TIME
// RUN: %{run} scores=plain.npy --bench --device=sim | FileCheck %s --check-prefix=COUNTS
// TIME: time: {{[0-9.]+}} us
// COUNTS: launches: 1
// COUNTS: bytes written: 8
// COUNTS: bytes read from scores: 24

// RUN: not %{run} 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: not %{run} logits=plain.npy 2>&1 | FileCheck %s --check-prefix=NAME
// RUN: not %{run} scores=draft.mlir 2>&1 | FileCheck %s --check-prefix=NOT-NPY
// RUN: not %{run} scores=short.npy 2>&1 | FileCheck %s --check-prefix=SHORT
// RUN: not %{run} scores=huge.npy 2>&1 | FileCheck %s --check-prefix=SHORT
// RUN: not %{run} scores=wide.npy 2>&1 | FileCheck %s --check-prefix=SHAPE
// RUN: not %{run} scores=plain.npy --entry=other 2>&1 | FileCheck %s --check-prefix=ENTRY
// RUN: not spec-run draft.mlir scores=plain.npy seeds=0.5 positions=0 2>&1 | FileCheck %s --check-prefix=FLOAT
// RUN: not spec-run draft.mlir scores=plain.npy seeds=1 positions=4294967296 2>&1 | FileCheck %s --check-prefix=RANGE
// RUN: env SPEC_CUDA_DRIVER=%t/absent not %{run} scores=plain.npy --device=cuda 2>&1 | FileCheck %s --check-prefix=NO-GPU
// MISSING: the input 'scores' is missing
// NAME: 'logits=plain.npy' is not name=value for one of the inputs: scores, seeds, positions
// NOT-NPY: it is no .npy file
// SHORT: it is truncated
// SHAPE: its shape [1, 4] is not [B, 3]
// ENTRY: there is no 'other'; choose an entry point with --entry: draft
// FLOAT: the input 'seeds': it must hold integers, not floats
// RANGE: 4294967296 does not fit in int32
// NO-GPU: no GPU is available: cannot load the CUDA driver

// --check can fail: this library's table holds a source that it was not built from, and it has no seal.
// RUN: spec-compile draft.mlir -o draft.so
// RUN: %python -c "import pathlib; p = pathlib.Path('draft.so'); p.write_bytes(p.read_bytes()[:-16].replace(b'constant 0.0', b'constant 99.'))"
// RUN: not spec-run draft.so scores=plain.npy seeds=2 positions=0 --check 2>&1 | FileCheck %s --check-prefix=WRONG
// WRONG: 'tokens' of request {{[01]}} is {{[02]}}, but the reference gives

//--- draft.mlir
func.func @draft(%logits: tensor<?x3xf32> {spec.name = "scores"}, %seeds: tensor<?xi64>,
                 %positions: tensor<?xi32>) -> tensor<?xi32> {
  %greedy = arith.constant 0.0 : f32
  %slot = arith.constant 0 : i32
  %q = spec.temperature %logits, %greedy : tensor<?x3xf32>, f32
  %tokens, %status = spec.draft %q : tensor<?x3xf32>
      rng(%seeds, %positions : tensor<?xi64>, tensor<?xi32>) slot(%slot)
  return %tokens : tensor<?xi32>
}

//--- inputs.py
from pathlib import Path
from struct import pack

from npy import encode, save

values = [1, 2, 3, 6, 5, 4]
Path("folder").mkdir()
save("folder/scores.npy", [values[:3], values[3:]])
save("wide.npy", [[0, 1, 2, 3]])
for name, data in {
    "plain": encode((2, 3), "<f4", pack("<6f", *values)),
    "columns": encode((2, 3), "<f8", pack("<6d", 1, 6, 2, 5, 3, 4), fortran_order=True),
    "big-endian": encode((2, 3), ">f4", pack(">6f", *values), version=2),
    "f16": encode((2, 3), "<f2", pack("<6e", *values)),
    "bf16": encode((2, 3), "|V2", b"".join(pack("<f", v)[2:] for v in values)),
    "short": encode((2, 3), "<f4", pack("<5f", *values[:5])),
    "huge": encode((2**62, 3), "<f4", b""),
}.items():
    Path(f"{name}.npy").write_bytes(data)
