"""Arithmetic on tensors against NumPy: its accuracy, strided tensors and a user's processor."""

import subprocess

import numpy as np
import pytest
import torch

import spec_kernels as sk
from spec_kernels._jit.cache import COMPILER

IN_NUMPY = [np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.tanh]
FUNCTIONS = {
    **{function.__name__: function for function in IN_NUMPY},
    "erf": lambda x: torch.from_numpy(x).erf().numpy(),
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
FUNCTION = """
func.func @of_{name}(%x: !line) -> !line {{
  %y = math.{name} %x : !line
  return %y : !line
}}
"""
COPIED = {"i8": torch.int8, "f8E4M3FN": torch.float8_e4m3fn, "bf16": torch.bfloat16}
COPY = """
func.func @copy_{name}(%x: tensor<?x?x{name}>) -> tensor<?x?x{name}> {{
  %y = spec.elementwise(%x : tensor<?x?x{name}>) -> tensor<?x?x{name}> {{
  ^bb0(%element: {name}):
    spec.yield %element : {name}
  }}
  return %y : tensor<?x?x{name}>
}}
"""
# Scales the logits by their request's weight, squashes them, and bans the ids from 200 on.
PROCESSOR = """
  %weights = spec.broadcast %weight along [0] like %in : !line, !whole -> !whole
  %scaled = arith.mulf %in, %weights : !whole
  %squashed = math.tanh %scaled : !whole
  %sum = arith.addf %squashed, %in : !whole
  %ids = spec.iota along 1 like %in : !whole
  %end = arith.constant 200 : i32
  %ends = spec.broadcast %end like %in : i32, !whole -> tensor<?x300xi32>
  %kept = arith.cmpi slt, %ids, %ends : tensor<?x300xi32>
  %least = arith.constant 0xFF800000 : f32
  %banned = spec.broadcast %least like %in : f32, !whole -> !whole
  %p = arith.select %kept, %sum, %banned : tensor<?x300xi1>, !whole
  %slot = arith.constant 0 : i32
  %tokens, %status = spec.draft %p : !whole rng(%seeds, %seeds : !ids, !ids) slot(%slot)
  return %tokens : tensor<?xi32>
"""
RANK = """
func.func @rank{rank}(%part: tensor<?x150xf32>, %weight: !line, %seeds: !ids, %round: i32,
                      %journal: memref<?xi32>, %progress: memref<?x2xi32>) -> tensor<?xi32> {{
  %group = spec.group {rank} of 2 offset {offset} round(%round)
      journal(%journal : memref<?xi32>) progress(%progress : memref<?x2xi32>)
  %in = spec.shard %part in %group : tensor<?x150xf32> to !whole
  {processor}
}}
"""
SOURCE = (
    """
!line = tensor<?xf32>
!ids = tensor<?xi64>
!whole = tensor<?x300xf32>
!five = tensor<?x2x?x3x?xf16>

func.func @power(%x: !line, %y: !line) -> !line {
  %z = math.powf %x, %y : !line
  return %z : !line
}

func.func @five(%x: !five, %y: tensor<?x?xf16>, %z: tensor<?x3xf16>) -> !five {
  %ys = spec.broadcast %y along [0, 4] like %x : tensor<?x?xf16>, !five -> !five
  %zs = spec.broadcast %z along [2, 3] like %x : tensor<?x3xf16>, !five -> !five
  %product = arith.mulf %x, %ys : !five
  %sum = arith.addf %product, %zs : !five
  return %sum : !five
}

func.func @later(%positions: !ids, %step: i32) -> !ids {
  %steps = spec.broadcast %step like %positions : i32, !ids -> tensor<?xi32>
  %wide = arith.extsi %steps : tensor<?xi32> to !ids
  %sum = arith.addi %positions, %wide : !ids
  return %sum : !ids
}
"""
    + "func.func @draft(%in: !whole, %weight: !line, %seeds: !ids) -> tensor<?xi32>"
    + f"{{{PROCESSOR}}}"
    + "".join(RANK.format(rank=rank, offset=150 * rank, processor=PROCESSOR) for rank in (0, 1))
    + "".join(FUNCTION.format(name=name) for name in FUNCTIONS)
    + "".join(COPY.format(name=name) for name in COPIED)
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    built = tmp_path_factory.mktemp("formulas") / "libformulas.so"
    command = [COMPILER, "-", "--target=cpu,sm_80", "--ptxas=none", "-o", built]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return built


@pytest.fixture
def library(path, device):
    torch.manual_seed(0)
    return sk.Library(path, device)


def draw_floats(seed):
    """Half have random bits, and half are of the sizes at which the functions bend."""
    rng, count = np.random.default_rng(seed), 10_000
    ordinary = rng.normal(size=count) * 2 ** rng.uniform(-4, 6, count)
    bits = rng.integers(2**32, size=count, dtype=np.uint32)
    return np.concatenate([np.float32(ordinary), bits.view(np.float32)])


def assert_accurate(found, right):
    right = np.where(np.isinf(np.float32(right)), np.float32(right), right)
    np.testing.assert_allclose(found, right, rtol=2**-20, atol=2**-149)


@pytest.mark.parametrize("name", FUNCTIONS)
@np.errstate(all="ignore")
def test_each_function_is_as_accurate_as_promised(library, name):
    x = draw_floats(0)
    assert_accurate(library[f"of_{name}"](x)[0], FUNCTIONS[name](np.float64(x)))


@np.errstate(all="ignore")
def test_a_power_is_as_accurate_as_promised(library):
    x, y = draw_floats(0), draw_floats(1)
    y[::2] = np.rint(y[::2])
    assert_accurate(library.power(x, y)[0], np.float64(x) ** np.float64(y))


def test_tanh_reaches_one(library):
    assert library.of_tanh(np.float32([-np.inf, 10]))[0].tolist() == [-1, 1]


@pytest.mark.parametrize("shape", [(2, 2, 3, 3, 77), (0, 2, 3, 3, 8), (1, 2, 1, 3, 0)], ids=str)
def test_each_dimension_may_be_broadcast(library, shape):
    x = torch.randn(shape).half()
    y, z = torch.randn(shape[4], shape[0]).half().T, torch.randn(shape[2:4]).half()
    assert library.five(x, y, z)[0].equal(x * y[:, None, None, None] + z[:, :, None])


def test_positions_advance(library):
    assert library.later(np.int64([2**40, 7, 0]), -3)[0].tolist() == [2**40 - 3, 4, -3]


VIEWS = {
    "dense": lambda array: array[:, :96],
    "misaligned": lambda array: array[:, 1:97],
    "strided": lambda array: array[:, ::2],
    "transposed": lambda array: array.view(192, -1)[:96].T,
}


@pytest.mark.parametrize("name", COPIED)
@pytest.mark.parametrize("views", ["dense misaligned", "strided dense", "misaligned transposed"])
def test_a_copy_keeps_the_bits_and_spares_the_neighbours(library, name, views):
    read, write = (VIEWS[view] for view in views.split())
    bits = torch.int16 if name == "bf16" else torch.int8
    limits = torch.iinfo(bits)
    source, target = torch.randint(limits.min, limits.max + 1, (2, 200, 192), dtype=bits)
    right = target.clone()
    write(right)[:, :93] = read(source)[:, :93]
    arrays = (
        view(own.view(COPIED[name]))[:, :93] for view, own in ((read, source), (write, target))
    )
    library[f"copy_{name}"](next(arrays), out=list(arrays))
    assert target.equal(right)


def test_a_processor_of_one_s_own_gives_its_law(path):
    count, logits = 200_000, np.random.default_rng(0).normal(size=300).astype(np.float32)
    rows, weights = np.broadcast_to(logits, (count, 300)), np.tile(np.float32([2, -2]), count // 2)
    (tokens,) = sk.Library(path).draft(rows, weights, np.arange(count))
    for first, weight in enumerate(weights[:2]):
        law = np.exp(np.tanh(weight * logits[:200]) + logits[:200])
        expected = law / law.sum() * count / 2
        seen = np.bincount(tokens[first::2], minlength=200)
        # With 199 degrees of freedom, one run in a million exceeds this.
        assert ((seen - expected) ** 2 / expected).sum() < 309


def test_ranks_draw_what_one_device_does(library):
    batch, rng = 40, np.random.default_rng(0)
    logits = rng.normal(size=(batch, 300)).astype(np.float32)
    others = rng.normal(size=batch).astype(np.float32), np.arange(batch)
    # The ranks share a journal, so each page is gathered as it is written.
    journal, progress = np.zeros(1 << 14, np.int32), np.zeros((batch, 2), np.int32)
    for round_ in range(8):
        results = [
            library[f"rank{rank}"](part, *others, round_, journal, progress)[0].tolist()
            for rank, part in enumerate(np.split(logits, 2, axis=1))
        ]
        if not progress[:, 0].any():
            break
    assert results == [library.draft(logits, *others)[0].tolist()] * 2
