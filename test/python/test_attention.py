"""What `tree_attention` computes. Each form costs a compilation, so the tests share a few."""

import math

import numpy as np
import pytest
import torch

import spec_kernels as sk
from paged import (
    FP8,
    Cache,
    OnlyDLPack,
    assert_close,
    bits,
    ids,
    normal,
    random_tree,
    same_bits,
    sdpa,
    to_numpy,
)

BF16 = torch.bfloat16
ROWS = 8
MAX_PACKED = 263


def make(seed, lens, page_size=16, rows=ROWS):
    """Returns the query, the cache and the trees of the form that most tests use."""
    rng = np.random.default_rng(seed)
    cache = Cache.random(rng, lens, rows, 2, 64, BF16, page_size)
    trees = ids([random_tree(rng, rows - 1) for _ in lens])
    return normal(rng, len(lens), ROWS, 8, 64, dtype=BF16), cache, trees


def attend(q, cache, parents, device, **options):
    """Returns the output, the log-sum-exp and the statuses."""
    status = torch.full((len(cache.lens),), -1)
    options |= {"parents": parents, "return_lse": True, "status": status, "device": device}
    return *sk.tree_attention(q, *cache, **options), status.tolist()


def assert_like_reference(q, cache, parents, device, **options):
    output, lse, status = attend(q, cache, parents, device, **options)
    expected = attend(q, cache, parents, "reference", **options)
    assert status == expected[2]
    assert_close(output, expected[0])
    torch.testing.assert_close(lse, expected[1], rtol=1e-4, atol=1e-4, equal_nan=True)
    return output, status


def count_slots(cache):
    """Makes each value its slot's number, which a query of zeros then averages."""
    page_size = cache.v.shape[1]
    for pages in cache.table:
        for index, page in enumerate(pages[pages < len(cache.v)]):
            cache.v[page] = (index * page_size + torch.arange(page_size))[:, None, None]


@pytest.mark.parametrize("window", [None, 1, 3, 40, 600])
@pytest.mark.parametrize("page_size", [1, 7, 16, 256])
def test_random_trees(device, page_size, window):
    long = 1100 if page_size == 7 else 130
    q, cache, trees = make(page_size, [0, 1, 27, 64, long], page_size)
    output, status = assert_like_reference(q, cache, trees, device, window=window)
    assert not any(status)
    for request, tree in enumerate(trees):
        assert_close(output[request], sdpa(q[request], cache, request, tree, window))


@pytest.mark.parametrize("window", [None, 5])
def test_a_query_with_fewer_rows_holds_the_last(device, window):
    q, cache, trees = make(1, [0, 21, 60], rows=40)
    for parents in (trees, [random_tree(np.random.default_rng(0), 39)] * 3, [range(39)] * 3):
        given = parents if parents is trees else ids(parents[0])
        output, _ = assert_like_reference(q[:, :6], cache, given, device, window=window)
        for request, tree in enumerate(parents):
            assert_close(output[request], sdpa(q[request, :6], cache, request, tree, window))


def test_f16_heads_of_256_in_a_chain_by_page_index(device):
    rng = np.random.default_rng(2)
    cache = Cache.random(rng, [0, 11, 75], 5, 2, 256, torch.float16, 8)
    q, index = normal(rng, 3, 5, 2, 256, dtype=torch.float16), cache.page_index(5, torch.int64)
    output = sk.tree_attention(q, cache.k, cache.v, index, None, device=device)
    for request in range(3):
        assert_close(output[request], sdpa(q[request], cache, request, range(4)))

    status = torch.zeros(3, dtype=torch.int32)
    index.last_page_len[:2] = torch.tensor([4, 9])  # No room for the tree, and over a page.
    again = sk.tree_attention(q, cache.k, cache.v, index, None, status=status, device=device)
    assert status.tolist() == [sk.Status.BAD_LENGTH, sk.Status.BAD_LENGTH, 0]
    assert same_bits(again[2], output[2])


def test_fp8_heads_of_128_under_a_compiled_tree(device):
    rng = np.random.default_rng(3)
    tree = [0, 0, 0, 1, 1, 2, 4, 4, 5, 7, 7, 10]
    cache = Cache.random(rng, [0, 9, 58, 140], 13, 2, 128, FP8, 5)
    scales = {"k_scale": 0.75, "v_scale": torch.tensor([0.5, 1.25])}
    for rows in (13, 10):
        q = normal(rng, 4, rows, 8, 128, dtype=BF16)
        output, _ = assert_like_reference(q, cache, sk.Tree(tree), device, **scales)
        for request in range(4):
            assert_close(output[request], sdpa(q[request], cache, request, tree, **scales))

    # NumPy's FP8, and a scale of one number as engines keep it.
    options = {"parents": sk.Tree(tree), "return_lse": True, "k_scale": 0.75, "device": device}
    arrays = [to_numpy(tensor) for tensor in (q, *cache)]
    found, _ = sk.tree_attention(*arrays, v_scale=np.float32([0.5]), **options)
    assert found[:, :, :4].tobytes() == to_numpy(output)[:, :, :4].tobytes()


class TestContiguousF32:
    """14 query heads and 2 KV heads of 96, with a scale, a soft cap and sinks."""

    NO_CAP, NO_SINKS = 1e4, torch.full((14,), -math.inf)

    def attend(self, q, k, v, lens, device, scale=1.0, softcap=NO_CAP, sinks=NO_SINKS):
        options = {"scale": scale, "softcap": softcap, "sinks": sinks}
        return attend(q, Cache(k, v, None, ids(lens)), ids([0, 0, 1]), device, **options)

    def test_random_inputs(self, device):
        rng = np.random.default_rng(4)
        q, (k, v) = normal(rng, 3, 4, 14, 96), normal(rng, 2, 3, 90, 2, 96)
        cache, tree = Cache(k, v, None, ids([0, 30, 86])), ids([0, 0, 1])
        options = {"scale": 0.3, "softcap": 4.0, "sinks": 2 + normal(rng, 14)}
        assert_like_reference(q, cache, tree, device, **options)

        output, _, _ = self.attend(q, k, v, cache.lens, device, scale=-0.1)
        cache.table = ids([[0], [1], [2]])
        for request in range(3):
            assert_close(output[request], sdpa(q[request], cache, request, tree, scale=-0.1))

    def test_e41_a_row_sees_its_ancestors_alone(self, device):
        v = torch.arange(6.0).reshape(1, 6, 1, 1).repeat(1, 1, 2, 96)
        output, lse, _ = self.attend(torch.zeros(1, 4, 14, 96), 0 * v, v, [2], device)
        assert output[0, :, 0, 0].tolist() == pytest.approx([1, 1.5, 1.75, 2.2])
        assert lse[0, :, 0].exp().tolist() == pytest.approx([3, 4, 4, 5])

    def test_e46_any_whole_group_size(self, device):
        v = torch.arange(2.0).reshape(1, 1, 2, 1).repeat(1, 9, 1, 96)
        output, _, _ = self.attend(torch.zeros(1, 4, 14, 96), 0 * v, v, [5], device)
        assert_close(output, (torch.arange(14) >= 7)[:, None].expand(1, 4, 14, 96))

    def test_e47_a_row_whose_scores_are_all_minus_infinity(self, device):
        q, cache, trees = make(5, [3])
        cache.k[..., 0], q[..., 0] = -math.inf, 1
        output, lse, status = attend(q, cache, trees, device)
        assert (status, output.unique().tolist(), lse.unique().tolist()) == ([0], [0], [-math.inf])

    def test_e48_the_cap_comes_before_the_mask(self, device):
        q, (k, v) = torch.zeros(1, 4, 14, 96), torch.zeros(2, 1, 4, 2, 96)
        q[..., 0], k[0, :2, :, 0] = 1, 100
        v[0, :, :, :4] = torch.eye(4)[:, None]
        output, _, _ = self.attend(q, k, v, [0], device, softcap=2.0)
        assert output[0, 2, 0, :3].tolist() == pytest.approx([0.8808, 0, 0.1192], abs=1e-4)

    def test_a_sink_takes_weight_and_adds_nothing(self, device):
        v, sinks = torch.ones(1, 6, 2, 96), torch.arange(1.0, 15).log()
        output, lse, _ = self.attend(torch.zeros(1, 4, 14, 96), v, v, [2], device, sinks=sinks)
        assert_close(output[0, 0, :, 0], 3 / (3 + sinks.exp()))
        assert_close(lse[0, 0], (3 + sinks.exp()).log())

    def test_a_context_past_the_cache_fails(self, device):
        v = torch.ones(2, 6, 2, 96)
        _, _, status = self.attend(torch.zeros(2, 4, 14, 96), v, v, [3, 2], device)
        assert status == [sk.Status.BAD_LENGTH, 0]


class TestPacked:
    """One query head to a KV head, with room for 264 rows."""

    def make(self, lens, trees, spare=3):
        """A tree of None is a request with no rows."""
        rng = np.random.default_rng(6)
        rows = np.array([0 if tree is None else len(tree) + 1 for tree in trees])
        cache = Cache.random(rng, lens, rows, 1, 64, torch.float16)
        links = [link for tree in trees if tree is not None for link in (-1, *tree)]
        q = normal(rng, rows.sum() + spare, 1, 64, dtype=torch.float16)
        options = {"row_offsets": ids([0, *rows.cumsum()]), "max_drafts": MAX_PACKED}
        return q, cache, ids(links + [-1] * spare), options

    def test_random_trees_of_any_size(self, device):
        rng = np.random.default_rng(7)
        trees = [random_tree(rng, MAX_PACKED), [], None, random_tree(rng, 20)]
        q, cache, parents, options = self.make([37, 70, 5, 0], trees)
        output, status = assert_like_reference(q, cache, parents, device, **options)
        assert not any(status)
        *parts, spare = torch.arange(len(q)).tensor_split(options["row_offsets"][1:].tolist())
        for request, rows in enumerate(parts):
            if len(rows):
                assert_close(output[rows], sdpa(q[rows], cache, request, trees[request]))
        assert not output[spare].any()

    def test_e42_wide_trees(self, device):
        trees = [[0] * (nodes - 2) + [nodes - 2] for nodes in (34, 66, 130)]
        q, cache, parents, options = self.make([0, 0, 0], trees)
        count_slots(cache)
        output, _, _ = attend(0 * q, cache, parents, device, **options)
        assert_close(output[options["row_offsets"][1:] - 1, 0, 0], torch.tensor([65, 129, 257]) / 3)

    def test_bad_offsets_fail_alone(self, device):
        q, cache, parents, options = self.make([4, 4, 4], [[0], [0, 0], [0]], spare=0)
        options["row_offsets"][-1] += 1
        output, status = assert_like_reference(q, cache, parents, device, **options)
        assert status == [0, 0, sk.Status.BAD_ROW_OFFSETS]
        assert not output[5:].any()


def test_e43_a_window_goes_by_depth(device):
    q, cache, _ = make(8, [4])
    count_slots(cache)
    output, _, _ = attend(0 * q, cache, [0] * 7, device, window=3)
    assert_close(output[0, 3, 0, 0], torch.tensor(14 / 3))


def test_e44_and_other_bad_requests_fail_alone(device):
    q, cache, trees = make(9, [40] * 12)
    good, _, _ = attend(q, cache, trees, device)
    trees[0, 0], trees[1, 3], trees[2, 6], trees[3, 0] = 1, 2**31 - 1, 7, -1
    cache.table[4, 0], cache.table[5, 2], cache.table[6, 1] = -1, len(cache.k), 2**31 - 1
    cache.lens[7:11] = ids([-1, 57, 2**31 - 1, -(2**31)])
    output, status = assert_like_reference(q, cache, trees, device)
    bad = sk.Status
    assert status == [bad.BAD_TREE] * 4 + [bad.BAD_PAGE] * 3 + [bad.BAD_LENGTH] * 4 + [0]
    assert output[:11].isnan().all()
    assert same_bits(output[11], good[11])


def test_e47_pages_behind_a_window_may_be_gone(device):
    q, cache, trees = make(10, [1300, 0])
    expected, _, _ = attend(q, cache, trees, device, window=20)
    cache.k[cache.locate(0, range(1281))] = cache.v[cache.locate(0, range(1281))] = math.nan
    cache.table[0, :80] = -1
    output, status = assert_like_reference(q, cache, trees, device, window=20)
    assert status == [0, 0]
    assert same_bits(output, expected)


def test_e49_unused_slots_may_hold_nan(device):
    q, cache, trees = make(11, [5, 62], page_size=4)
    zeroed = Cache(cache.k.nan_to_num(), cache.v.nan_to_num(), cache.table, cache.lens)
    assert same_bits(attend(q, cache, trees, device)[0], attend(q, zeroed, trees, device)[0])


@pytest.mark.parametrize("poison", [math.nan, math.inf])
def test_a_node_reaches_only_its_descendants(device, poison):
    q, cache, _ = make(12, [0, 13, 61])
    tree, spared = [0, 0, 1, 2, 2, 3, 5], [0, 1, 3, 6]
    expected, _, _ = attend(q, cache, tree, device)
    for request, context in enumerate(cache.lens):
        slot = cache.locate(request, [context + 2])
        cache.k[slot] = cache.v[slot] = q[request, 2] = poison
    output, _, _ = attend(q, cache, tree, device)
    assert same_bits(output[:, spared], expected[:, spared])
    assert not output[:, [2, 4, 5, 7]].isfinite().any()


@pytest.mark.parametrize("slot", [13, 20, 21])
def test_a_value_behind_a_window_is_out_of_sight(device, slot):
    q, cache, _ = make(14, [20])
    chain, window = list(range(ROWS - 1)), 8 if slot == 13 else 2
    expected, _, _ = attend(q, cache, [chain], device, window=window)
    cache.v[cache.locate(0, [slot])] = math.inf
    output, _, _ = attend(q, cache, [chain], device, window=window)
    sees = torch.tensor([0 <= 20 + row - slot < window for row in range(ROWS)])
    assert same_bits(output[:, ~sees], expected[:, ~sees])
    assert not output[:, sees].isfinite().any()


def test_every_fp8_value_is_read_exactly_even_if_denormals_are_flushed(device):
    v = torch.arange(256, dtype=torch.uint8).view(FP8).view(4, 1, 1, 64)
    torch.set_flush_denormal(True)
    try:
        q = torch.zeros(4, 1, 1, 64, dtype=BF16)
        output = sk.tree_attention(q, torch.zeros_like(v), v, None, [0] * 4, device=device)
    finally:
        torch.set_flush_denormal(False)
    torch.testing.assert_close(output.float(), v.float(), rtol=0, atol=0, equal_nan=True)


def test_parents_that_could_be_shared_or_packed_are_refused():
    q, cache, _ = make(15, [20])
    packed = {"row_offsets": [0, 4], "max_drafts": 4}
    with pytest.raises(ValueError, match=r"could be \[N\] or \[T\]"):
        sk.tree_attention(q[0, :4], *cache, parents=[0, 0, 1, 1], **packed)


def test_e23_a_page_past_element_2_to_the_31(device):
    q, cache, trees = make(13, [20])
    expected, _, _ = attend(q, cache, trees, device)
    # Only the pages that are written take any memory.
    pool = torch.from_numpy(np.zeros((2**17 + len(cache.k), 16, 8, 128), np.int16))
    k, v = pool[:, :, :2, :64], pool[:, :, 6:, 64:]
    k[2**17 :], v[2**17 :] = bits(cache.k), bits(cache.v)
    far = Cache(k.view(BF16), v.view(BF16), cache.table + 2**17, cache.lens)
    assert same_bits(attend(q, far, trees, device)[0], expected)


def test_layouts_strides_and_libraries(device):
    q, cache, trees = make(14, [0, 35], page_size=5)
    expected, _, _ = attend(q, cache, trees, device)

    def check(q, k, v, **options):
        output, lse, _ = attend(q, Cache(k, v, cache.table, cache.lens), trees, device, **options)
        assert type(lse) is type(output) is (torch.Tensor if torch.is_tensor(q) else np.ndarray)
        found = to_numpy(output) if torch.is_tensor(q) else output
        assert (found.dtype.name, found.tobytes()) == ("bfloat16", to_numpy(expected).tobytes())

    by_head = [stored.transpose(1, 2).contiguous() for stored in (cache.k, cache.v)]
    for kind in (torch.clone, to_numpy, OnlyDLPack):
        check(*map(kind, (q, cache.k, cache.v)))
        check(*map(kind, (q, *by_head)), layout="HND")
    check(q, *torch.stack([cache.k, cache.v], 1).unbind(1))
    check(q.clone().requires_grad_(), cache.k, by_head[1].transpose(1, 2))
    for kind in (lambda tensor: tensor, to_numpy, OnlyDLPack):
        check(kind(q.repeat_interleave(2, -1)[..., ::2]), cache.k, cache.v)
        check(kind(torch.cat([q[0, 0, 0, :1], q.flatten()])[1:].view(q.shape)), cache.k, cache.v)


def test_nothing_to_attend_to(device):
    q, cache, trees = make(15, [3])
    output, lse, status = attend(q[:0], cache.select(slice(0)), trees[:0], device)
    assert (output.shape, lse.shape, status) == ((0, ROWS, 8, 64), (0, ROWS, 8), [])

    k, v, table, lens = cache
    for empty, why in [
        (Cache(k[:0], v[:0], table, lens), sk.Status.BAD_PAGE),
        (Cache(k[:, :0], v[:, :0], table, lens), sk.Status.BAD_LENGTH),
        (Cache(k, v, table[:, :0], lens), sk.Status.BAD_LENGTH),
    ]:
        assert attend(q, empty, trees, device)[2] == [why]


def _zeros(*shape, dtype=BF16):
    return torch.zeros(shape, dtype=dtype)


def _both(*shape, dtype=BF16):
    return dict.fromkeys(["k_cache", "v_cache"], _zeros(*shape, dtype=dtype))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"q": [1.0]}, TypeError, "'q' must be a NumPy array"),
        ({"q": _zeros(8, 8, 64)}, ValueError, r"'q' must be \[B, N\+1"),
        ({"q": _zeros(1, 0, 8, 64)}, ValueError, "rows of 'q' must be from 1 to 1025"),
        ({"q": _zeros(1, 1026, 8, 64)}, ValueError, "rows of 'q' must be from 1 to 1025"),
        ({"q": _zeros(1, 8, 7, 64)}, ValueError, "7 query heads cannot be shared"),
        ({"q": _zeros(1, 8, 0, 64)}, ValueError, "number of query heads"),
        ({"q": _zeros(1, 8, 8, 32)}, ValueError, "head size is 32 in 'q', but 64 in 'k_cache'"),
        ({"q": _zeros(2, 8, 8, 64)}, ValueError, "'q' gives B = 2"),
        ({"q": _zeros(1, 8, 8, 64, dtype=torch.float64)}, TypeError, "it is float64"),
        ({"q": _zeros(1, 8, 8, 64, dtype=FP8)}, TypeError, "it is float8_e4m3fn"),
        ({"q": _zeros(1, 8, 8, 64, dtype=torch.float16)}, TypeError, "or narrower"),
        ({"k_cache": None}, TypeError, "'k_cache' must be an array"),
        ({"k_cache": _zeros(3, 16, 128)}, ValueError, r"'k_cache' must be \[pages"),
        ({"v_cache": _zeros(3, 16, 2, 64, dtype=FP8)}, TypeError, "'v_cache' is float8"),
        ({"v_cache": _zeros(3, 16, 1, 64)}, ValueError, "2 in 'k_cache', but 1 in 'v_cache'"),
        ({"v_cache": _zeros(9, 16, 2, 64)}, ValueError, "'k_cache' gives pages = 3"),
        (_both(3, 16, 0, 64), ValueError, "number of KV heads"),
        (_both(3, 16, 2, 520), ValueError, "head size must be from 1 to 512"),
        (_both(3, 16, 2, 63), ValueError, "multiple of 4 bytes"),
        (_both(3, 16, 2, 64, dtype=torch.float8_e5m2), TypeError, "'k_cache' must be float32"),
        ({"page_table": ids([0])}, ValueError, r"'page_table' must be \[B, P\]"),
        ({"page_table": [[0.5]]}, TypeError, "'page_table' must be int32"),
        ({"context_lens": 3}, ValueError, r"'context_lens' must be \[B\]"),
        ({"context_lens": None}, ValueError, "context_lens may be None only"),
        ({"parents": [0, 0]}, ValueError, "'q' has 8 rows, but the tree of 'parents' has 3"),
        ({"parents": [[0, 0]]}, ValueError, "'q' has 8 rows"),
        ({"parents": sk.Tree([0, 0])}, ValueError, "'q' has 8 rows"),
        ({"parents": [2, 1, 0, 0, 0, 0, 0]}, ValueError, r"parents\[0\] is 2"),
        ({"parents": [0, 0, -1, 0, 0, 0, 0]}, ValueError, r"parents\[2\] is -1"),
        ({"parents": [0.0] * 7}, TypeError, "'parents' must hold integers"),
        ({"parents": [0] * 1025}, ValueError, "number of parents"),
        ({"parents": 0}, ValueError, r"'parents' must be \[N\]"),
        ({"scale": math.nan}, ValueError, "scale must be finite"),
        ({"scale": 1e39}, ValueError, "scale must be finite"),
        ({"scale": "1"}, TypeError, "scale must be a number"),
        ({"window": 0}, ValueError, "window must be 1 or more"),
        ({"window": 2.0}, TypeError, "window must be an integer"),
        ({"softcap": 0}, ValueError, "softcap must be positive"),
        ({"sinks": torch.zeros(2)}, ValueError, "8 in 'q', but 2 in 'sinks'"),
        ({"k_scale": -1}, ValueError, "k_scale must be positive"),
        ({"v_scale": torch.ones(8)}, ValueError, "2 in 'k_cache', but 8 in 'v_scale'"),
        ({"layout": "nhd"}, ValueError, "layout must be"),
        ({"max_drafts": 7}, ValueError, "both row_offsets and max_drafts"),
        ({"max_drafts": 7, "row_offsets": [0, 8]}, ValueError, r"'q' must be \[T, Hq, D\]"),
        ({"status": [0]}, TypeError, "'status' is written"),
        ({"status": np.zeros(1)}, TypeError, "'status' must be int32 or int64"),
        ({"status": np.zeros(2, int)}, ValueError, "B = 1"),
        ({"status": np.broadcast_to(0, 1)}, ValueError, "read-only"),
        ({"device": "gpu"}, ValueError, "device must be"),
    ],
)
def test_wrong_arguments(changes, error, message):
    q, cache, trees = make(16, [3])
    names = ("q", "k_cache", "v_cache", "page_table", "context_lens", "parents", "return_lse")
    arguments = dict(zip(names, (q, *cache, trees, True), strict=True))
    with pytest.raises(error, match=message):
        sk.tree_attention(**arguments | changes)
