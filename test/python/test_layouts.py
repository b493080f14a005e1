"""A request's result depends on its own inputs, not on where or how they are stored."""

import mmap

import ml_dtypes
import numpy as np
import pytest
import torch

import spec_kernels as sk
from spec_kernels import _native
from spec_kernels._arrays import framework_of

VOCABULARY = 17000
DEPTH = 3


def make_batch(size, vocabulary=VOCABULARY):
    rng = np.random.default_rng(0)
    target = rng.normal(0, 3, (size, DEPTH + 1, vocabulary)).astype(np.float32)
    draft = target[:, :DEPTH] + rng.normal(0, 0.5, (size, DEPTH, vocabulary)).astype(np.float32)
    return {
        "target_logits": target,
        "draft_logits": draft,
        "draft_tokens": (draft + rng.gumbel(size=draft.shape)).argmax(-1),
        "seeds": np.arange(size) + 2,
        "positions": np.full(size, 11),
    }


def accept(batch, device=None, **changes):
    result = sk.accept(**batch | changes, sampling=sk.Sampling(0.9), device=device)
    assert not np.asarray(result.status).any()
    return np.asarray(result.tokens).tolist()


def spaced(array, axis):
    """Returns an equal view that has NaN between its slices along `axis`."""
    wide = np.stack([array, np.full_like(array, np.nan)], axis + 1)
    return wide[(slice(None),) * (axis + 1) + (0,)]


def inset(array):
    """Returns an equal view whose rows are misaligned and have NaN on both sides."""
    return np.pad(array, [(0, 0), (0, 0), (1, 4)], constant_values=np.nan)[..., 1:-4]


@pytest.mark.parametrize(
    "view",
    [
        inset,
        lambda x: spaced(x, 0),
        lambda x: spaced(x, 1),
        lambda x: spaced(x, 2),
        lambda x: x[::-1].copy()[::-1],
        np.asfortranarray,
    ],
)
def test_views_equal_contiguous_copies(view, device):
    batch = make_batch(4)
    views = {name: view(batch[name]) for name in ("target_logits", "draft_logits")}
    views["seeds"] = np.repeat(batch["seeds"], 2)[::2]
    assert accept(batch, device, **views) == accept(batch, device)


def test_a_broadcast_row(device):
    batch = make_batch(4)
    row = np.broadcast_to(batch["target_logits"][0, 0], (4, DEPTH + 1, VOCABULARY))
    assert accept(batch, device, target_logits=row) == accept(
        batch, device, target_logits=row.copy()
    )


def test_alone_and_in_a_batch(device):
    batch = make_batch(64)
    together = accept(batch, device)
    for row in 5, 63:
        assert accept({k: v[row : row + 1] for k, v in batch.items()}, device) == [together[row]]


def test_any_number_of_threads():
    batch = make_batch(4)
    default = torch.get_num_threads()
    try:
        results = []
        for threads in 1, 3, 16:
            torch.set_num_threads(threads)
            results.append(accept(batch))
    finally:
        torch.set_num_threads(default)
    assert results[0] == results[1] == results[2]


def test_packed_equals_padded(device):
    batch = make_batch(5)
    lengths = np.array([0, 3, 1, 2, 3])
    batch["draft_tokens"][np.arange(DEPTH) >= lengths[:, None]] = -1
    kept = np.arange(DEPTH + 1) <= lengths[:, None]
    packed = {
        "target_logits": batch["target_logits"][kept],
        "draft_logits": np.pad(batch["draft_logits"], [(0, 0), (0, 1), (0, 0)])[kept],
        "draft_tokens": np.pad(batch["draft_tokens"], [(0, 0), (1, 0)])[kept],
        "row_offsets": np.r_[0, np.cumsum(lengths + 1)],
        "max_drafts": DEPTH,
    }
    assert accept(batch, device, **packed) == accept(batch, device)


def test_frameworks_agree_on_bf16():
    batch = make_batch(4)
    tensors = {name: torch.from_numpy(value) for name, value in batch.items()}
    for name in "target_logits", "draft_logits":
        tensors[name] = tensors[name].bfloat16().requires_grad_()
        batch[name] = batch[name].astype(ml_dtypes.bfloat16)
    assert accept(tensors) == accept(batch)


def test_the_match_rule_equals_plain_sampling(device):
    batch = make_batch(6, vocabulary=3)
    del batch["draft_logits"]
    target = batch["target_logits"]
    plain = [
        accept(
            batch,
            device,
            target_logits=target[:, row : row + 1],
            draft_tokens=np.empty((6, 0), int),
            positions=batch["positions"] + row,
        )
        for row in range(DEPTH + 1)
    ]
    plain = np.array(plain)[..., 0].T
    assert accept(batch, device, draft_tokens=plain[:, :DEPTH]) == plain.tolist()


def test_rows_past_two_to_the_31(device):
    rows, vocabulary = 14136, 151936
    # The pages are untouched, and so take no memory, except the last request's.
    memory = mmap.mmap(-1, rows * vocabulary * 2, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    logits = np.frombuffer(memory, np.float16).reshape(rows, vocabulary)
    logits[-2, 7] = logits[-1, -1] = 1
    assert (rows - 1) * vocabulary >= 2**31
    options = {"sampling": sk.Sampling(0), "device": device}

    tokens = np.full(rows, 7)
    offsets = np.array([rows - 2, rows])
    packed = sk.accept(
        logits, tokens, row_offsets=offsets, max_drafts=1, seeds=[0], positions=[0], **options
    )
    assert packed.tokens.tolist() == [[7, vocabulary - 1]]

    ends = logits[:: rows - 1]
    assert sk.draft(ends, slot=0, seeds=[0, 0], positions=[0, 0], **options).tolist() == [
        0,
        vocabulary - 1,
    ]


@pytest.mark.parametrize("size", [0, 65536])
def test_batch_sizes(size):
    logits = np.broadcast_to(np.float32([0, 1, 0]), (size, 2, 3))
    zeros = np.zeros(size, int)
    result = sk.accept(
        logits, np.ones((size, 1), int), sampling=sk.Sampling(0), seeds=zeros, positions=zeros
    )
    assert result.tokens.tolist() == [[1, 1]] * size
    assert result.path.shape == (size, 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e4m3fn, torch.int64])
def test_a_tensor_is_read_alike_with_and_without_a_capsule(dtype):
    """A subclass, such as a parameter, always goes through a capsule."""
    whole = torch.zeros(4, 6, 8).to(dtype)
    views = whole, whole[1:, ::2, 3:], whole.mT, whole[2, 3, 4], whole[0].expand(3, 6, 8)
    for view in *views, whole.view(2, 2, 2, 3, 2, 4):
        named = {"plain": view, "parameter": torch.nn.Parameter(view, requires_grad=False)}
        plain, parameter = _native.Tensors(named, framework_of("view", view).lender).layouts()
        assert plain == parameter
        assert plain[0] == view.data_ptr()
