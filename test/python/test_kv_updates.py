"""`append_kv` and `commit_kv`, against indexing by torch."""

import math

import numpy as np
import pytest
import torch

import spec_kernels as sk
from paged import FP8, Cache, OnlyDLPack, bits, ids, normal, same_bits, to_numpy

BF16 = torch.bfloat16
HEADS, SIZE, ROWS = 2, 64, 8
LENS = [0, 3, 14, 33]
PATHS = ids([[2, 3, 4, 7], [1, 2, 5, -1], [-1, -1, -1, -1], [7, -1, -1, -1]])


def make(seed, lens=LENS, dtype=BF16, page_size=4):
    return Cache.random(np.random.default_rng(seed), lens, ROWS, HEADS, SIZE, dtype, page_size)


def new_rows(*shape):
    return normal(np.random.default_rng(0), 2, *shape, HEADS, SIZE, dtype=BF16)


def appended(cache, rows_by_request):
    """Takes the keys and the values of some requests, in the cache's type."""
    result = cache.clone()
    for request, both in rows_by_request.items():
        slots = cache.locate(request, cache.lens[request] + torch.arange(both.shape[1]))
        bits(result.k)[slots], bits(result.v)[slots] = bits(both)
    return result


def committed(stored, cache, paths, requests=None):
    result = stored.clone()
    for request in range(len(paths)) if requests is None else requests:
        path = paths[request][paths[request] >= 0]
        sources = cache.locate(request, cache.lens[request] + path)
        targets = cache.locate(request, cache.lens[request] + 1 + torch.arange(len(path)))
        bits(result)[targets] = bits(stored)[sources]
    return result


def assert_same(cache, expected):
    assert all(map(same_bits, cache, expected))


def launches():
    return sk.simulator_counts()["launches"]


@pytest.fixture(params=["cpu", "sim", "reference"])
def device(request):
    return request.param


class TestAppend:
    @pytest.mark.parametrize("page_size", [1, 3, 16])
    def test_writes_each_row_and_nothing_else(self, device, page_size):
        cache, rows = make(0, page_size=page_size), new_rows(4, 6)
        expected = appended(cache, dict(enumerate(rows.unbind(1))))
        assert sk.append_kv(*rows, *cache, device=device).tolist() == [0] * 4
        assert_same(cache, expected)

    @pytest.mark.parametrize("kind", [torch.detach, to_numpy, OnlyDLPack])
    def test_hnd_and_strided_rows_of_any_library(self, device, kind):
        cache, rows = make(1), new_rows(4, 6)
        expected = appended(cache, dict(enumerate(rows.unbind(1))))
        k, v = (stored.transpose(1, 2).contiguous() for stored in (cache.k, cache.v))
        keys = rows[0].repeat_interleave(2, -1)[..., ::2]
        values = torch.cat([rows[1], rows[1]], -1)[..., SIZE - 1 : -1].copy_(rows[1])
        arrays = map(kind, (keys, values, k, v, cache.table, cache.lens))
        sk.append_kv(*arrays, layout="HND", device=device)
        assert_same([k.transpose(1, 2), v.transpose(1, 2)], expected)

    def test_a_bad_request_changes_nothing(self, device):
        cache, rows, status = make(2), new_rows(4, 6), np.zeros(4, np.int64)
        cache.table[0, 1], cache.lens[1], cache.lens[2] = len(cache.k), -1, 2**31 - 1
        expected = appended(cache, {3: rows[:, 3]})
        found = sk.append_kv(*rows, *cache, status=status, device=device)
        bad = [sk.Status.BAD_PAGE, sk.Status.BAD_LENGTH, sk.Status.BAD_LENGTH, 0]
        assert found.tolist() == status.tolist() == bad
        assert_same(cache, expected)

    def test_e53_packed_rows_into_fp8(self, device):
        cache, rows, offsets = make(3, dtype=FP8), new_rows(13), [0, 8, 9, 12, 12]
        rows[0, 0, 0, :4] = torch.tensor([1e4, -math.inf, 1e-3, -0.0])
        scales = torch.tensor([[0.3, 0.3], [0.01, 2]])
        stored = (rows / scales[:, None, :, None]).clamp(-448, 448).to(FP8)
        expected = appended(cache, dict(enumerate(stored.tensor_split(offsets[1:], 1)[:4])))
        options = {"row_offsets": offsets, "max_drafts": 7, "k_scale": 0.3, "v_scale": scales[1]}
        index = cache.page_index(ids(np.diff(offsets)))
        status = sk.append_kv(*rows, cache.k, cache.v, index, None, **options, device=device)
        assert not status.any()
        assert_same(cache, expected)


class TestCommit:
    @pytest.mark.parametrize("page_size", [1, 3, 16])
    def test_random_paths(self, device, page_size):
        rng = np.random.default_rng(page_size)
        cache = make(4, rng.integers(40, size=24), page_size=page_size)
        kept = [1 + np.flatnonzero(rng.random(7) < rng.random()) for _ in cache.lens]
        paths = ids([[*path, *[-1] * (7 - len(path))] for path in kept])
        k, v = (committed(stored, cache, paths) for stored in (cache.k, cache.v))
        lens = cache.lens.clone()
        result = sk.commit_kv(*cache, paths, device=device)
        assert_same(cache, (k, v, cache.table, lens))
        assert result.lengths.equal(lens + ids([len(path) + 1 for path in kept]))
        assert (result.status.any(), result.gathered) == (False, None)

    @pytest.mark.parametrize("kind", [torch.detach, list, to_numpy, OnlyDLPack])
    def test_e50_overlapping_moves_in_every_layer(self, device, kind):
        values = torch.arange(5.0).reshape(5, 1) + 10 * torch.arange(6.0).reshape(2, 3, 1, 1, 1, 1)
        k, v = stack = values.expand(2, 3, 1, HEADS, 5, SIZE).to(BF16).contiguous()
        before = launches()
        sk.commit_kv(kind(k), kind(v), None, [0], [[2, 3, 4]], layout="HND", device=device)
        assert launches() - before == (device == "sim")
        assert (stack == values[..., [0, 2, 3, 4, 4], :]).all()

    def test_e51_a_path_across_pages(self, device):
        k, v = torch.arange(32.0).reshape(8, 4, 1, 1).repeat(2, 1, 1, HEADS, SIZE).to(BF16)
        result = sk.commit_kv(k, v, ids([[7, 2, 5]]), ids([3]), ids([[2, 5]]), device=device)
        expected = [*range(8), 9, 20, *range(10, 32)]
        assert k[:, :, 0, 0].flatten().tolist() == v[:, :, 1, -1].flatten().tolist() == expected
        assert result.lengths.tolist() == [6]

    def test_a_bad_request_changes_nothing(self, device):
        cache = make(5, [6] * 8)
        paths = ids([[3, 2], [2, 2], [0, 2], [-1, 2], [2, 40], [2, 7], [2, 7], [2, 7]])
        cache.table[5, 3], cache.lens[6] = -1, -1
        k, v = (committed(stored, cache, paths, [7]) for stored in (cache.k, cache.v))
        result = sk.commit_kv(*cache, paths, device=device)
        path, length, page = sk.Status.BAD_PATH, sk.Status.BAD_LENGTH, sk.Status.BAD_PAGE
        assert result.status.tolist() == [path] * 4 + [length, page, length, 0]
        assert result.lengths.tolist() == [6] * 6 + [-1, 9]
        assert_same(cache, (k, v))

    def test_a_cache_that_layers_share_moves_once(self, device):
        cache = make(6)
        k, v = (committed(stored, cache, PATHS) for stored in (cache.k, cache.v))
        sk.commit_kv([cache.k] * 3, [cache.v] * 3, cache.table, cache.lens, PATHS, device=device)
        assert_same(cache, (k, v))

    def test_unlike_layers_pass_or_fail_together(self, device):
        cache, paths = make(7), ids([[2, 3, 4, 7, -1, -1, -1]] * 4)
        narrow = [stored[:, :, :1, :12].to(FP8) for stored in (cache.k, cache.v)]
        # Request 0 needs a page that only the first layer has, and request 3 a longer history.
        wide = [torch.cat([stored, stored[:1]]) for stored in (cache.k, cache.v)]
        cache.table[0, 0] = len(cache.k)
        history, tokens = torch.full((4, 38), -1), torch.arange(32).reshape(4, 8)
        options = {"history": history, "tokens": tokens, "counts": ids([5, 4, 0, 5])}
        expected = [committed(stored, cache, paths, [1]) for stored in (*wide, *narrow)]

        layers = zip(wide, narrow, strict=True)
        before = launches()
        result = sk.commit_kv(*layers, cache.table, cache.lens, paths, **options, device=device)
        assert launches() - before == 2 * (device == "sim")
        assert result.status.tolist() == [sk.Status.BAD_PAGE, 0, 0, sk.Status.BAD_LENGTH]
        assert result.lengths.tolist() == [0, 7, 14, 33]
        assert_same([*wide, *narrow], expected)
        assert history[history >= 0].tolist() == history[1, 4:8].tolist() == [8, 9, 10, 11]

    def test_e53_packed_rows_are_gathered_and_padding_is_left_alone(self, device):
        cache, paths = make(8), ids([[2, 4, -1, -1], [-1] * 4, [1, 3, -1, -1], [2, -1, -1, -1]])
        k, v = (committed(stored, cache, paths, [0]) for stored in (cache.k, cache.v))
        sources = [new_rows(9)[0], torch.arange(1, 10), torch.arange(54.0).reshape(9, 6)[:, ::2]]
        sources += [torch.arange(27).reshape(9, 3) % 2 == 0, torch.arange(9.0).double()]
        options = {"row_offsets": [0, 5, 6, 9, 9], "max_drafts": 4, "gather": sources}
        result = sk.commit_kv(*cache, paths, **options, device=device)
        assert result.status.tolist() == [0, 0, sk.Status.BAD_PATH, 0]
        assert result.lengths.tolist() == [3, 4, 14, 33]
        assert_same(cache, (k, v))
        for source, found in zip(sources, result.gathered, strict=True):
            expected = source.new_zeros(4, 5, *source.shape[1:])
            expected[0, :3], expected[1, 0] = source[[0, 2, 4]], source[5]
            assert same_bits(found, expected)

    def test_e45_and_e52_advance_after_accept_with_no_cache(self, device):
        logits = np.eye(10, dtype=np.float32)[None, [7, 0, 9, 4]]
        noise = {"sampling": sk.Sampling(0), "seeds": [0], "positions": [11]}
        step = sk.accept(logits, [[5, 7, 9]], parents=[0, 0, 2], **noise, device="reference")
        history, states = np.full((1, 15), -1), np.float16([[[1, 2], [3, 4], [5, 6], [7, 8]]])
        options = {"counts": step.counts, "tokens": step.tokens, "history": history}
        result = sk.commit_kv(
            None, None, None, [10], step.path, gather=states, **options, device=device
        )
        assert result.lengths.tolist() == [13]
        assert history[0, 10:].tolist() == [-1, 7, 9, 4, -1]
        assert result.gathered.tolist() == [[[1, 2], [5, 6], [7, 8], [0, 0]]]

    def test_an_empty_batch_or_path(self, device):
        cache = make(9)
        expected = cache.clone()
        assert sk.commit_kv(*cache.select(slice(0)), PATHS[:0], device=device).status.shape == (0,)
        assert sk.commit_kv(*cache, PATHS[:, :0], device=device).lengths.equal(cache.lens + 1)
        assert_same(cache, expected)


def test_many_gathers_leave_room_for_fewer_caches():
    k, v = torch.arange(3.0).view(3, 1, 1).repeat(2, 192, 1, 1, 1, 1)
    pages = sk.PageIndex([0, 1], [0])
    options = {"counts": [2], "tokens": [[5, 6, -1]], "history": torch.zeros(1, 4).int()}
    sources = [torch.full((1, 3), i) for i in range(7)]
    result = sk.commit_kv(k, v, pages, [0], [[2, -1]], gather=sources, **options)
    assert [rows.tolist() for rows in result.gathered] == [[[i, i, 0]] for i in range(7)]
    assert torch.stack([k, v])[:, :, 0, 1].eq(2).all()


def test_more_caches_than_a_launch_takes():
    k, v = stack = torch.arange(3.0).reshape(3, 1, 1).repeat(2, 195, 1, 1, 1, 1)
    before = launches()
    sk.commit_kv(k, v, None, [0], [[2]], device="sim")
    assert launches() - before == 2
    assert (stack.flatten(2) == torch.tensor([0, 2, 2])).all()


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_e23_a_page_past_element_2_to_the_31(device):
    # Only the pages that are written take any memory.
    pool = torch.from_numpy(np.zeros((2**17 + 1, 16, 8, 128), np.int16)).view(BF16)
    cache = Cache(pool[:, :, :2, :64], pool[:, :, 6:, 64:], ids([[2**17]]), ids([2]))
    rows = new_rows(1, 6)
    sk.append_kv(*rows, *cache, device=device)
    sk.commit_kv(*cache, ids([[2, 5]]), device=device)
    assert_same([cache.k[-1, 2:8], cache.v[-1, 2:8]], rows[:, 0, [0, 2, 5, 3, 4, 5]])
    assert not pool[0].any()


def _read_only(tensor):
    array = to_numpy(tensor)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (_read_only, ValueError, "read-only"),
        (lambda v: OnlyDLPack(_read_only(v.float())), ValueError, "read-only"),
        (lambda v: v.float().numpy().astype(">f4"), TypeError, "byte-swapped"),
        (lambda v: None, TypeError, "must be an array"),
        (lambda v: v.repeat_interleave(2, -1)[..., ::2], ValueError, "stride of 1"),
        (lambda v: v[:1].expand(v.shape), ValueError, "stride of 0"),
        (lambda v: torch.cat([v, v], -1)[..., 1 : SIZE + 1], ValueError, "multiple of 16 bytes"),
        (lambda v: v[:, :2], ValueError, "page.size"),
        (lambda v: v[0], ValueError, r"'v_cache' must be \[pages"),
        (lambda v: v.double(), TypeError, "it is float64"),
    ],
)
def test_a_cache_that_cannot_be_updated_stops_the_whole_call(spoil, error, message):
    cache = make(10)
    before, v = cache.k.clone(), spoil(cache.v)
    with pytest.raises(error, match=message):
        sk.append_kv(*new_rows(4, 6), cache.k, v, cache.table, cache.lens, device="sim")
    with pytest.raises(error, match=message):
        sk.commit_kv(cache.k, v, cache.table, cache.lens, PATHS, device="sim")
    assert same_bits(cache.k, before)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"v_cache": []}, ValueError, "'k_cache' has 1 layers, but 'v_cache' has 0"),
        ({"path": PATHS[0]}, ValueError, r"'path' must be \[B, N\]"),
        ({"path": PATHS[:2]}, ValueError, "'path' gives B = 2"),
        ({"path": [[-1] * 1025] * 4}, ValueError, "length of a path"),
        ({"gather": torch.zeros(4)}, ValueError, r"'gather' must be \[B, N\+1, ...\]"),
        ({"gather": torch.zeros(4, 5, 0)}, ValueError, "row width of 'gather' must be from 1"),
        ({"gather": torch.zeros(4, 5, dtype=torch.cdouble)}, TypeError, "'gather' must be float32"),
        (
            {"gather": [torch.zeros(4, 5)] * 33},
            ValueError,
            "tensors to gather must be from 0 to 32",
        ),
        ({"row_offsets": [0] * 5, "max_drafts": 7}, ValueError, r"'path' must be \[B, 7\]"),
        ({"history": torch.zeros(4, 50, dtype=torch.int32)}, ValueError, "tokens and counts"),
        ({"history": [[0]], "tokens": [[0]], "counts": [1]}, TypeError, "'history' is written"),
        ({"status": np.zeros(3, int)}, ValueError, "B = 4"),
    ],
)
def test_wrong_arguments_of_commit(changes, error, message):
    cache = make(11)
    before = cache.clone()
    names = ("k_cache", "v_cache", "page_table", "context_lens", "path")
    with pytest.raises(error, match=message):
        sk.commit_kv(**dict(zip(names, (*cache, PATHS), strict=True)) | changes)
    assert_same(cache, before)


def test_wrong_arguments_of_append():
    cache, (keys, values) = make(12), new_rows(4, 6)
    with pytest.raises(TypeError, match="'values' is float32, but 'keys' is bfloat16"):
        sk.append_kv(keys, values.float(), *cache)
    with pytest.raises(ValueError, match="KV heads is 1 in 'keys', but 2 in 'k_cache'"):
        sk.append_kv(keys[:, :, :1], values[:, :, :1], *cache)
    with pytest.raises(ValueError, match="'v_cache' is written, so it cannot also be given as"):
        sk.append_kv(keys, values, cache.k, cache.k, cache.table, cache.lens)
    with pytest.raises(ValueError, match="'keys' gives N = 5"):
        sk.append_kv(keys, values[:, :5], *cache)
