"""Each limit of docs/numerics.md is refused just past it."""

import contextlib

import numpy as np
import pytest

import spec_kernels as sk
from spec_kernels._jit import calls


def rows(*shape):
    return np.broadcast_to(np.zeros(shape[-1], np.float32), shape)


def ids(*shape):
    return np.broadcast_to(np.int32(0), shape)


def noise(batch=1):
    return {"sampling": sk.Sampling(), "seeds": ids(batch), "positions": ids(batch)}


def attend(size=8, context=0):
    status, cache = np.zeros(1, np.int32), rows(1, 2**30 + 2, 1, size)
    sk.tree_attention(rows(1, 1, 1, size), cache, cache, None, [context], window=1, status=status)
    return sk.Status(status[0]) if status[0] else None


def commit_layers(layers):
    states, conv_states = np.zeros((layers, 1, 1, 4, 4), "f"), np.zeros((layers, 1, 1, 12), "f")
    records = sk.allocate_records(states, conv_states, rows=1)
    sk.commit_state(states, conv_states, records, ids(1, 0), [1])


def look_up(history=4, max_n=1):
    return sk.draft_ngram(ids(1, history), [2], depth=1, min_n=1, max_n=max_n)


def allocate_records(size=4, width=2):
    sk.allocate_records(rows(1, 1, size, 4), rows(1, width - 1, 2 * size + 4), rows=1)


STATIC = {
    "vocabulary": (2**22, lambda n: sk.draft(rows(1, n), slot=0, **noise())),
    "chain": (1024, lambda n: sk.accept(rows(1, n + 1, 8), ids(1, n), **noise())),
    "tree": (1024, lambda n: sk.Tree([0] * n)),
    "siblings": (1024, lambda n: sk.draft_top_k(rows(1, 2000), n)),
    "candidates": (
        4096,
        lambda n: sk.rerank(ids(1, n), ids(1, n), rows(1, n), 1, root_positions=[0]),
    ),
    "n-gram": (1024, lambda n: look_up(max_n=n)),
    "head size": (512, attend),
    "recurrent head size": (256, allocate_records),
    "convolution": (8, lambda n: allocate_records(width=n)),
    "outputs": (2**22, lambda n: sk.pack(rows(n, 1))),
    "inputs": (2**20, lambda n: sk.pack(rows(1, n))),
    "recurrent layers": (128, commit_layers),
    "gathers": (
        32,
        lambda n: sk.commit_kv(None, None, None, [0], ids(1, 0), gather=[rows(1, 1, 1)] * n),
    ),
}


@pytest.mark.parametrize(("limit", "call"), STATIC.values(), ids=STATIC)
def test_a_size_is_refused_before_anything_compiles(limit, call, monkeypatch):
    class PassedError(Exception):
        pass

    def stop(*arguments):
        raise PassedError

    monkeypatch.setattr(calls, "_libraries", {})
    monkeypatch.setattr(calls, "load_library", stop)
    with contextlib.suppress(PassedError):
        call(limit)
    with pytest.raises(ValueError, match=rf"\b{limit}\b"):
        call(limit + 1)


def test_history():
    assert look_up(history=2**30 - 1).tolist() == [[0]]
    with pytest.raises(ValueError, match="H = 1073741824, but the limit is 1073741823"):
        look_up(history=2**30)


def test_context():
    assert [attend(context=2**30), attend(context=2**30 + 1)] == [None, sk.Status.BAD_LENGTH]


def test_batch():
    with pytest.raises(ValueError, match="0 to 2147483647 requests"):
        sk.draft(rows(2**31, 50), slot=0, **noise(2**31))


def test_rows_of_a_schedule():
    batch = 2**25 + 1
    with pytest.raises(ValueError, match="needs at most 67108864 rows"):
        sk.schedule(rows(batch, 1), np.broadcast_to(np.float32(1), batch + 1))
