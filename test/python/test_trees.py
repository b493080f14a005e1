"""Trees in `accept`, and which rules suit which drafts."""

import re

import numpy as np
import pytest
import torch

import small
import spec_kernels as sk
from small import TOLERANCE, P, Q, assert_law, certain, emitted, logits_of, over_many_seeds
from spec_kernels._jit import calls


def accept(target, drafts, batch=1, temperature=1.0, q=None, **options):
    drafts = np.asarray(drafts, np.int64)
    nodes = drafts.shape[-1]
    if q is not None:
        options["draft_logits"] = np.broadcast_to(small.padded(q), (batch, nodes, small.V))
    return sk.accept(
        np.broadcast_to(small.padded(target), (batch, nodes + 1, small.V)),
        np.broadcast_to(drafts, (batch, nodes)),
        sampling=sk.Sampling([temperature] * batch),
        **small.noise(batch),
        **options,
    )


@pytest.mark.parametrize(
    "parents", [[0, 0, 2], [[0, 0, 2]], torch.tensor([0, 0, 2]), sk.Tree([0, 0, 2, 1])]
)
def test_the_greedy_path(parents, device):
    result = accept(certain(7, 1, 9, 4), [5, 7, 9], temperature=0, parents=parents, device=device)
    assert (emitted(result), result.path.tolist()) == ([[7, 9, 4]], [[2, 3, -1]])


@pytest.mark.parametrize("rule", ["match", "target_only"])
def test_fixed_siblings_and_a_repeated_one(rule):
    def step(batch, device):
        return accept(logits_of(P), [1, 2, 1], batch, parents=[0, 0, 0], rule=rule, device=device)

    result = over_many_seeds(step)
    assert_law(result.tokens[:, 0], P)
    assert_law(np.maximum(result.path[:, 0], 0), [0.1, 0.6, 0.3, 0])


@pytest.mark.parametrize("rule", ["auto", "traversal"])
@pytest.mark.parametrize(("drawn", "acceptance"), [("sampled", 0.8), ("without_replacement", 0.94)])
def test_sampled_siblings(rule, drawn, acceptance):
    def step(batch, device):
        q = np.broadcast_to(small.padded(logits_of(Q)), (batch, small.V))
        options = {"sampling": sk.Sampling(), **small.noise(batch), "device": device}
        drafts = sk.draft_siblings(q, 2, drawn == "sampled", slot=0, **options)
        options = {"parents": [0, 0], "rule": rule, "drawn": drawn, "device": device}
        return accept(logits_of(P), drafts, batch, q=logits_of(Q), **options)

    result = over_many_seeds(step)
    assert_law(result.tokens[:, 0], P)
    assert result.accepted.mean() == pytest.approx(acceptance, abs=TOLERANCE)


def test_a_tree_of_256_nodes(device):
    parents = np.arange(256) // 2
    rows = [2, 5, 12, 25, 52, 105, 212]
    drafts = np.zeros(256, int)
    drafts[np.subtract(rows, 1)] = 1
    result = accept(certain(1), drafts, parents=parents, device=device)
    assert result.path[0, :8].tolist() == [*rows, -1]
    assert (emitted(result), result.proposed.tolist()) == ([[1] * 8], [256])


def test_packed_trees(device):
    target = np.float32(certain(3, 7, 1, 9, 4))
    options = {"row_offsets": [0, 1, 1, 5], "max_drafts": 3, "device": device}
    options |= {"sampling": sk.Sampling(), **small.noise(3)}
    for parents in [-1, -1, 0, 0, 2], [0, 0, 2], [[0, 0, 2]] * 3:
        result = sk.accept(target, [-1, -1, 5, 7, 9], parents=parents, **options)
        assert emitted(result) == [[3], [], [7, 9, 4]]


@pytest.mark.parametrize(("parents", "node"), [([2, 1], 0), ([1, 0], 0), ([0, 5], 1), ([0, -1], 1)])
def test_a_malformed_tree_is_named_or_fails_its_request(parents, node, device):
    with pytest.raises(ValueError, match=f"the parent of draft token {node} "):
        accept(certain(1), [1, 1], parents=parents)
    with pytest.raises(ValueError, match=f"the parent of draft token {node} "):
        sk.Tree(parents)
    result = accept(certain(1), [1, 1], 2, parents=[parents, [0, 0]], device=device)
    assert (result.status.tolist(), emitted(result)) == ([sk.Status.BAD_TREE, 0], [[], [1, 1]])


def test_new_shapes_and_dynamic_sizes_compile_nothing(monkeypatch):
    accept(certain(1), [1, 1], parents=[[0, 0]])
    accept(certain(1), [1, 1])
    small.accept(certain(1), [1])
    monkeypatch.setattr(calls, "load_library", None)
    for parents in [0, 0, 1], [0, 1, 1, 0], [0, 1, 2], sk.Tree([0, 1]):
        accept(certain(1), [1] * len(getattr(parents, "parents", parents)), 3, parents=parents)
    small.accept(certain(1), [1, 1], 7, history=[1] * 9, stop_tokens=[2, 3, 4], top_p=0.5)


BIASED = [
    ({"drawn": "chosen"}, "were chosen, not sampled"),
    ({"drawn": "chosen", "parents": [0, 0]}, "were chosen, not sampled"),
    ({"drawn": ("sampled", "sorted"), "parents": [0, 0]}, "order in which they were drawn"),
    ({"drawn": "sampled, cut"}, "own token decided whether it is verified"),
    ({"drawn": ("without_replacement", "reranked"), "parents": [0, 0]}, "reranking keeps"),
]


@pytest.mark.parametrize("rule", ["rejection", "block"])
@pytest.mark.parametrize(("options", "explanation"), BIASED)
def test_a_biased_pairing_is_explained(rule, options, explanation):
    with pytest.raises(ValueError, match=f"would bias the output.*{re.escape(explanation)}"):
        accept(logits_of(P), [0, 1], q=logits_of(Q), rule=rule, **options)


@pytest.mark.parametrize("options", [options for options, _ in BIASED])
def test_auto_takes_the_match_rule_where_q_would_bias(options):
    result = accept(logits_of(P), [0, 1], 100, q=logits_of(Q), **options)
    matched = accept(logits_of(P), [0, 1], 100, parents=options.get("parents"))
    assert emitted(result) == emitted(matched)


def test_a_bias_may_be_asked_for():
    options = {"q": logits_of(Q), "rule": "rejection", "drawn": "chosen", "lossy": True}
    result = accept(logits_of(P), [0], small.SEEDS, **options)
    assert_law(result.tokens[:, 0], [0.2, 0.6, 0.2])
