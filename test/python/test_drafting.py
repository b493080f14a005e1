"""The draft ops, against plain Python."""

import numpy as np
import pytest
import torch
from scipy import special

import small
import spec_kernels as sk
from small import Q, V, logits_of


def test_siblings_are_the_draws_of_successive_slots(device):
    logits = np.random.default_rng(0).normal(size=(50, V)).astype(np.float32)
    options = {"sampling": sk.Sampling(), **small.noise(50), "device": device}
    first, second = (small.draft(logits, 50, slot=slot, device=device) for slot in (3, 4))
    siblings = sk.draft_siblings(logits, 2, slot=3, **options)
    np.testing.assert_array_equal(siblings, np.column_stack([first, second]))

    distinct = sk.draft_siblings(logits, 2, replacement=False, slot=3, **options)
    logits[np.arange(50), first] = -np.inf
    second = small.draft(logits, 50, slot=4, device=device)
    np.testing.assert_array_equal(distinct, np.column_stack([first, second]))


def test_distinct_siblings_run_out(device):
    options = {"sampling": sk.Sampling(), **small.noise(1), "device": device}
    assert sk.draft_siblings(
        np.float32(small.certain(6)), 2, False, slot=0, **options
    ).tolist() == [[6, -1]]


def test_top_k_orders_ties_by_id_and_pads(device):
    logits = small.padded([[1, 3, 3, 2], [-np.inf, 0, -np.inf, 0], [0, np.nan, 0, 0]])
    children = sk.draft_top_k(logits, 3, device=device)
    assert children.tokens.tolist() == [[1, 2, 3], [1, 3, -1], [-1, -1, -1]]
    assert children.logprobs[0] == pytest.approx(special.log_softmax(logits[0])[[1, 2, 3]])
    assert children.logprobs[1] == pytest.approx([np.log(0.5), np.log(0.5), -np.inf])
    assert children.status.tolist() == [0, 0, sk.Status.BAD_LOGITS]


CHILDREN, LEVELS, KEPT = 3, 3, 8


def plain_eagle(table, root):
    """Returns each candidate's (token, parent row, score). `table[t]` follows token t."""
    nodes, frontier = [(root, -1, 0.0)], [0]
    for _ in range(LEVELS):
        first = len(nodes)
        for row in frontier:
            token, _, score = nodes[row]
            logprobs = special.log_softmax(np.float64(table[token]))
            best = sorted(range(V), key=lambda child, of=logprobs: -of[child])[:CHILDREN]
            nodes += [(child, row, score + logprobs[child]) for child in best]
        frontier = sorted(range(first, len(nodes)), key=lambda row: -nodes[row][2])[:CHILDREN]
    return nodes[1:]


def plain_rerank(candidates):
    """Returns the tokens, the parents, and each row's path from the root."""
    kept = sorted(sorted(range(len(candidates)), key=lambda i: -candidates[i][2])[:KEPT])
    new_row = {0: 0} | {old + 1: new + 1 for new, old in enumerate(kept)}
    parents = [new_row[candidates[i][1]] for i in kept]
    paths = [[0]]
    for parent in parents:
        paths.append([*paths[parent], len(paths)])
    return [candidates[i][0] for i in kept], parents, paths


def grow(table, roots, device, **options):
    candidates, tokens = None, roots[:, None]
    for _ in range(LEVELS):
        candidates = sk.expand(table[tokens], CHILDREN, candidates, **options, device=device)
        tokens = candidates.frontier.tokens
    return candidates


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize("seed", range(3))
def test_expand_and_rerank_equal_plain_eagle(seed, convert, device):
    table = np.random.default_rng(seed).normal(0, 2, (V, V)).astype(np.float32)
    roots = convert(np.arange(V))
    found = grow(convert(table), roots, device)
    tree = sk.rerank(
        found.tokens, found.parents, found.scores, KEPT, root_positions=roots + 100, device=device
    )
    assert type(tree.mask) is type(found.scores) is type(roots)
    assert not found.status.any()
    assert not tree.status.any()

    for root in range(V):
        candidates = plain_eagle(table, root)
        tokens, parents, scores = map(list, zip(*candidates, strict=True))
        assert (found.tokens[root].tolist(), found.parents[root].tolist()) == (tokens, parents)
        assert found.scores[root].tolist() == pytest.approx(scores, abs=1e-4)
        tokens, parents, paths = plain_rerank(candidates)
        assert (tree.tokens[root].tolist(), tree.parents[root].tolist()) == (tokens, parents)
        assert tree.positions[root].tolist() == [root + 99 + len(path) for path in paths]
        assert tree.mask[root].tolist() == [[sum(1 << row for row in path)] for path in paths]


def test_expand_ignores_absent_nodes_and_reports_bad_ones(device):
    table = np.float32(small.certain(*range(1, V), 0))
    table[[11, -1]] = np.nan
    found = grow(table, np.array([0, 10]), device)
    assert found.status.tolist() == [0, sk.Status.BAD_LOGITS]
    assert [row[row >= 0].tolist() for row in found.tokens] == [[1, 2, 3], [11]]


def test_expand_gives_each_node_its_requests_options():
    table = np.tile(small.padded(logits_of(Q)), (V, 1))
    found = grow(table, np.array([0, 0]), "reference", sampling=sk.Sampling(top_k=[1, 2]))
    assert (found.tokens >= 0).sum(1).tolist() == [1 + 1 + 1, 2 + 4 + 6]


def test_rerank_refuses_an_orphan(device):
    size = CHILDREN + 2 * CHILDREN**2
    tokens, parents = np.ones((2, size), np.int32), np.zeros((2, size), np.int32)
    parents[1, 0] = 5
    scores = np.zeros((2, size), np.float32)
    tree = sk.rerank(tokens, parents, scores, KEPT, root_positions=[0, 0], device=device)
    assert tree.status.tolist() == [0, sk.Status.BAD_TREE]
    assert tree.tokens.tolist() == [[1] * KEPT, [-1] * KEPT]


def plain_ngram(history, depth, min_n, max_n):
    for n in range(max_n, min_n - 1, -1):
        for start in range(len(history) - n):
            if history[start : start + n] == history[-n:]:
                return (history[start + n :] + [-1] * depth)[:depth]
    return [-1] * depth


def test_ngram_takes_the_earliest_match_within_the_length(device):
    history = [[5, 1, 2, 7, 1, 2, 8, 1, 2], [1, 2, 3, 2, 3, 4, 2, 3, 4], [1] * 9]
    status = np.empty(3, np.int32)
    options = {"depth": 2, "min_n": 2, "max_n": 2, "status": status, "device": device}
    assert sk.draft_ngram(history, [9, 3, 10], **options).tolist() == [[7, 1], [-1, -1], [-1, -1]]
    assert status.tolist() == [0, 0, sk.Status.INVALID_PARAMETER]


@pytest.mark.parametrize("seed", range(12))
def test_ngram_equals_plain_python(seed, device):
    rng = np.random.default_rng(seed)
    capacity = int(rng.choice([1, 9, 70, 1500]))
    history = rng.integers(0, rng.choice([2, 5, 40]), (8, capacity))
    lengths = rng.integers(0, capacity + 1, 8)
    min_n = int(rng.integers(1, 4))
    options = {"depth": int(rng.integers(0, 9)), "min_n": min_n, "max_n": min_n + seed % 6}
    expected = [
        plain_ngram(row[:length].tolist(), **options)
        for row, length in zip(history, lengths, strict=True)
    ]
    assert sk.draft_ngram(history, lengths, **options, device=device).tolist() == expected


def test_an_empty_batch(device):
    logits, none = np.zeros((0, V), np.float32), np.zeros(0, int)
    options = {"sampling": sk.Sampling(), **small.noise(0), "device": device}
    assert sk.draft_siblings(logits, 2, slot=0, **options).shape == (0, 2)
    assert grow(np.zeros((V, V), np.float32), none, device).frontier.tokens.shape == (0, CHILDREN)
    options = {"depth": 2, "min_n": 1, "max_n": 2, "device": device}
    assert sk.draft_ngram(np.zeros((0, 4), int), none, **options).shape == (0, 2)


@pytest.mark.parametrize("bias", [[{1: 5.0}, {2: 5.0}], 5 * np.eye(4, dtype=np.float32)[1:3]])
def test_each_requests_bias_reaches_all_of_its_nodes(bias):
    first = sk.expand(np.zeros((2, 1, 4), np.float32), 2, logit_bias=bias)
    both = sk.expand(np.zeros((2, 2, 4), np.float32), 1, first, logit_bias=bias)
    assert both.tokens.tolist() == [[1, 0, 1, 1], [2, 0, 2, 2]]


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match=r"unknown argument 'mask'.*allowed"):
        sk.draft_top_k(np.zeros((1, 4), np.float32), 1, mask=[[1]])
