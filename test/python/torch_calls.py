"""A call of each tensor op for any batch size, which between them use each kind of parameter."""

import functools

import torch

import spec_kernels as sk
from spec_kernels._ops import experts

V, N, WIDTH, HEADS, D = 40, 3, 32, 2, 16
TREE = sk.Tree([0, 0, 1])
CALLS = {}


def call_of(function):
    def register(make):
        CALLS[make.__name__] = function, make
        return make

    return register


def ids(*shape, below=V):
    return torch.randint(below, shape, dtype=torch.int32)


def filled(batch, value):
    return torch.tensor(value, dtype=torch.int32).expand(batch, *torch.tensor(value).shape).clone()


def noise(batch):
    return {"seeds": torch.arange(batch), "positions": filled(batch, 5)}


@functools.cache
def weight(outputs=V):
    return sk.pack(torch.linspace(0, 999, outputs * WIDTH).sin().view(-1, WIDTH), "f32")


def cache(batch):
    return {
        "k_cache": torch.randn(2 * batch, 8, HEADS, D),
        "v_cache": torch.randn(2 * batch, 8, HEADS, D),
        "page_table": torch.arange(2 * batch, dtype=torch.int32).reshape(batch, 2).clone(),
        "context_lens": filled(batch, 6),
    }


def outcome(batch):
    return {"depths": filled(batch, N), "counts": 1 + ids(batch, below=N)}


@call_of(sk.draft)
def draft(batch):
    logits = torch.randn(batch, V)
    logits[0] = torch.nan
    return {
        "logits": logits,
        "sampling": sk.Sampling(torch.rand(batch), top_k=9, order=["top_k", "temperature"]),
        "slot": 1,
        "status": filled(batch, -1),
        "logit_bias": {3: 2.0, 7: -1.0},
        **noise(batch),
    }


@call_of(sk.draft_siblings)
def draft_siblings(batch):
    given = {"logits": torch.randn(batch, V), "count": 2, "replacement": False, "slot": 0}
    return given | {"sampling": sk.Sampling(0.8), **noise(batch)}


@call_of(sk.draft_top_k)
def draft_top_k(batch):
    return {"logits": torch.randn(batch, WIDTH), "count": 2, "head": weight()}


@call_of(sk.draft_ngram)
def draft_ngram(batch):
    given = {"history": ids(batch, 12, below=3), "lengths": filled(batch, 11)}
    return given | {"depth": N, "min_n": 1, "max_n": 2}


@call_of(sk.accept)
def accept(batch):
    logits = torch.randn(batch, N + 1, V)
    return {
        "target_logits": logits,
        "draft_tokens": ids(batch, N),
        "draft_logits": logits[:, :N] * 0.9,
        "parents": TREE,
        "drawn": ("without_replacement",),
        "sampling": sk.Sampling(0.7, repetition_penalty=1 + torch.rand(batch)),
        "history": ids(batch, 7),
        "draft_saw": ["history"],
        "stop_tokens": [4, 9],
        "max_new": 3,
        "logprobs": True,
        **noise(batch),
    }


@call_of(sk.accept)
def accept_packed(batch):
    return {
        "target_logits": torch.randn(2 * batch, V),
        "draft_tokens": ids(2 * batch),
        "row_offsets": torch.arange(0, 2 * batch + 1, 2),
        "max_drafts": N,
        "sampling": sk.Sampling(0),
        **noise(batch),
    }


@call_of(sk.expand)
def expand(batch):
    first = sk.expand(torch.randn(batch, 1, V), 2)
    return {"logits": torch.randn(batch, 2, V), "count": 2, "previous": first}


@call_of(sk.rerank)
def rerank(batch):
    given = {"tokens": ids(batch, 4), "parents": filled(batch, [0, 0, 1, 2])}
    scores = -torch.rand(batch, 4).cumsum(1)
    return given | {"scores": scores, "count": N, "root_positions": filled(batch, 5)}


@call_of(sk.tree_attention)
def tree_attention(batch):
    given = {"q": torch.randn(batch, N + 1, HEADS, D), "parents": filled(batch, TREE.parents)}
    return given | cache(batch) | {"scale": 0.3, "return_lse": True, "status": filled(batch, -1)}


@call_of(sk.append_kv)
def append_kv(batch):
    given = cache(batch) | {
        name: torch.randn(batch, N + 1, HEADS, D) for name in ("keys", "values")
    }
    pages = sk.PageIndex(torch.arange(0, 2 * batch + 1, 2), torch.arange(2 * batch))
    return given | {"page_table": pages, "k_scale": 0.5, "v_scale": torch.rand(HEADS) + 1}


@call_of(sk.commit_kv)
def commit_kv(batch):
    layers = cache(batch), cache(batch)
    return layers[0] | {
        **{name: [layer[name] for layer in layers] for name in ("k_cache", "v_cache")},
        "path": filled(batch, [1, 3, -1]),
        "gather": [torch.randn(batch, N + 1, 6), ids(batch, N + 1)],
        "counts": filled(batch, 3),
        "tokens": ids(batch, N + 1),
        "history": ids(batch, 12),
    }


@call_of(sk.linear)
def linear(batch):
    given = {"x": torch.randn(batch, 2, WIDTH), "packed": weight(), "bias": torch.randn(V)}
    return given | {"activation": "silu", "up": weight(), "dtype": torch.bfloat16}


@call_of(sk.embed)
def embed(batch):
    return {"tokens": ids(batch, 2), "packed": weight()}


@call_of(sk.rms_norm)
def rms_norm(batch):
    given = {"x": torch.randn(batch, 2, D), "weight": torch.randn(D), "epsilon": 1e-6}
    return given | {"plus_one": True, "dtype": torch.bfloat16}


@call_of(sk.layer_norm)
def layer_norm(batch):
    return {"x": torch.randn(batch, D), "bias": torch.randn(D), "epsilon": 1e-5}


@call_of(sk.rotary)
def rotary(batch):
    given = {"x": torch.randn(batch, 2, HEADS, D), "positions": ids(batch, 2)}
    return given | {"frequencies": torch.rand(D // 2), "scale": 1.5, "interleaved": True}


@call_of(sk.schedule)
def schedule(batch):
    costs = 1 + 0.1 * torch.arange(batch * N + 1)
    return {"confidences": torch.rand(batch, N), "step_cost": costs, "budget": 4}


@call_of(sk.pack_rows)
def pack_rows(batch):
    return {
        "draft_tokens": ids(batch, N),
        "row_offsets": torch.arange(0, 2 * batch + 1, 2),
        "history": ids(batch, 12),
        "context_lens": filled(batch, 6),
        "capacity": 2 * batch + 1,
    }


@call_of(sk.record_confidence)
def record_confidence(batch):
    return {"record": torch.ones(batch, 2), "depth": N, "decay": 0.5, **outcome(batch)}


@call_of(sk.top_confidence)
def top_confidence(batch):
    return {"logprobs": -torch.rand(batch, N), "table": torch.ones(16, 2)}


@call_of(sk.calibrate)
def calibrate(batch):
    return top_confidence(batch) | outcome(batch)


@call_of(experts.grouped_linear)
def grouped_linear(batch):
    chosen = ids(batch, 2, below=3)
    return {
        "x": torch.randn(batch, WIDTH),
        "packed": weight(3 * 64),
        "experts": chosen,
        "outputs": V,
    }


@call_of(sk.tree_delta_rule)
def tree_delta_rule(batch):
    state, conv_state = torch.randn(batch, HEADS, D, D), torch.randn(batch, 3, 4 * D)
    return {
        "qkv": torch.randn(batch, N + 1, 4 * D),
        **{name: torch.randn(batch, N + 1, HEADS) for name in "ab"},
        **{name: torch.randn(HEADS) for name in ("a_log", "dt_bias")},
        "conv_weight": torch.randn(4, 4 * D),
        "state": state,
        "conv_state": conv_state,
        "records": sk.allocate_records(state, conv_state, N + 1),
    }


@call_of(sk.commit_state)
def commit_state(batch):
    sk.tree_delta_rule(**(layer := tree_delta_rule(batch)))
    given = {name: layer[name] for name in ("state", "conv_state", "records")}
    return given | {"path": filled(batch, [1, 2, -1]), "counts": filled(batch, 3)}
