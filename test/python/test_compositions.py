"""Seeded random mixtures of processors, rules, trees, types and strides equal the reference."""

import dataclasses

import ml_dtypes
import numpy as np
import pytest

import spec_kernels as sk

RULES = [
    ("match", None),
    ("rejection", "sampled"),
    ("target_only", None),
    ("traversal", "sampled"),
    ("rejection", "without_replacement"),
    ("traversal", "without_replacement"),
]
# A GPU splits the longest rows over its SMs.
LAYOUTS = [("given", 131), ("chain", 16500), ("static", 6), ("given", 2500), ("packed", 131)]
VALUES = {
    "temperature": [0, 0.6, 1, 1, 1.5],
    "top_k": [0, 2, 5, 300],
    "top_p": [1, 0.45, 0.9, 0.99],
    "min_p": [0, 0.002, 0.1],
    "top_a": [0, 0.2],
    "repetition_penalty": [1, 0.8, 1.4],
    "presence_penalty": [0, 0.7],
    "frequency_penalty": [0, -0.2, 0.4],
}
EXTRAS = ["allowed", "logit_bias", "prompt_lens", "stop_tokens", "max_new"]
NODES = 7
CALLS_PER_KERNEL = 6


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def some(rng, choices, share=0.45):
    return [choice for choice in choices if rng.random() < share]


def random_tree(rng):
    return rng.integers(np.arange(NODES) // 3, np.arange(NODES) + 1)


class Mixture:
    """What is compiled in. Its calls differ in all else."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.rule, self.drawn = RULES[seed % len(RULES)]
        self.shape, self.columns = LAYOUTS[seed % len(LAYOUTS)]
        self.tree = random_tree(rng)
        self.dtype = pick(rng, [np.float32, np.float16, ml_dtypes.bfloat16])
        self.ids = pick(rng, [np.int32, np.int64])
        self.options, self.extras = some(rng, VALUES), some(rng, EXTRAS)
        self.order = rng.permutation([*VALUES, "allowed", "logit_bias"]).tolist()
        self.law = pick(rng, ["draft_logits", "draft_logits", "draft_probs"])
        visible = ["history", *(name for name in ("allowed", "logit_bias") if name in self.extras)]
        self.draft_saw = some(rng, visible, 0.7)
        self.logprobs = pick(rng, [False, "raw", "processed"])
        self.vocabulary = pick(rng, ["same", "padded", "smaller", "mapped"])
        self.vocab_size = self.columns - (self.vocabulary == "padded")
        is_whole = self.vocabulary in ("same", "padded")
        self.target_ids = np.arange(self.columns if is_whole else self.columns * 2 // 3)
        if self.vocabulary == "mapped":
            self.target_ids = rng.permutation(self.columns)[: len(self.target_ids)]

    def logits(self, rng, *shape):
        """A few ids are likely in every row, so that drafts, histories and stop tokens matter."""
        logits = rng.normal(0, 2, (*shape, self.columns))
        logits[..., self.target_ids[:4]] += np.log(self.columns) + 1
        logits[rng.random(logits.shape) < 0.02] = -np.inf
        logits[rng.random(shape) < 0.02, 0] = np.nan
        return logits

    def strided(self, rng, rows):
        margins = [(0, rng.integers(2))] * (rows.ndim - 1) + [(rng.integers(3), rng.integers(3))]
        memory = np.pad(rows, margins, constant_values=np.nan).astype(self.dtype)
        inner = (
            slice(before, before + n) for (before, _), n in zip(margins, rows.shape, strict=True)
        )
        return memory[tuple(inner)]

    def processors(self, rng, batch, rows):
        likely = [-1, *self.target_ids[:4]]
        options = {name: rng.choice(VALUES[name], batch) for name in self.options}
        words = rng.integers(0, 2**32, (3, batch, *rows, -(-self.columns // 32)), np.uint32)
        extras = {
            "allowed": words[0] | words[1] | words[2],
            "logit_bias": rng.normal(0, 1, (batch, self.columns)),
            "prompt_lens": rng.integers(0, 3, batch, self.ids),
            "stop_tokens": rng.choice([-1] * 8 + likely, (batch, 2)).astype(self.ids),
            "max_new": rng.integers(0, 9, batch, self.ids),
        }
        arguments = {name: extras[name] for name in self.extras}
        arguments["sampling"] = sk.Sampling(**options, order=self.order)
        arguments["history"] = rng.choice(likely, (batch, rng.integers(2, 40))).astype(self.ids)
        if self.vocabulary != "same":
            arguments["vocab_size"] = self.vocab_size
        if self.vocabulary == "mapped":
            arguments["d2t"] = self.target_ids - np.arange(len(self.target_ids))
        return arguments

    def for_draft(self, rng, batch):
        arguments = self.processors(rng, batch, ())
        arguments["logits"] = self.strided(rng, self.logits(rng, batch)[:, self.target_ids])
        return {k: v for k, v in arguments.items() if k not in ("stop_tokens", "max_new")}

    def for_accept(self, rng, batch):
        parents = {
            "chain": np.tile(np.arange(NODES), (batch, 1)),
            "static": np.tile(self.tree, (batch, 1)),
        }.get(self.shape, np.stack([random_tree(rng) for _ in range(batch)]))
        target = self.logits(rng, batch, NODES + 1)
        q = (target + rng.normal(0, 1, target.shape))[..., self.target_ids]
        drafts = self.draw(rng, q, parents)
        drafts[rng.random(drafts.shape) < 0.06] = -1
        parents[rng.random(parents.shape) < 0.01] = NODES
        if self.law == "draft_probs":
            q = np.exp(q - np.nanmax(q, -1, keepdims=True))

        arguments = self.processors(rng, batch, (NODES + 1,))
        arguments |= {"rule": self.rule, "drawn": self.drawn, "logprobs": self.logprobs}
        arguments |= {"draft_tokens": drafts.astype(self.ids), "parents": parents.astype(self.ids)}
        if self.shape == "packed":
            kept = np.arange(NODES + 1) < rng.integers(0, NODES + 4, (batch, 1))
            kept[0, 0] = True
            arguments |= {"row_offsets": np.r_[0, kept.sum(1).cumsum()], "max_drafts": NODES}
            for name in "draft_tokens", "parents":
                arguments[name] = np.pad(arguments[name], [(0, 0), (1, 0)])[kept]
            if "allowed" in arguments:
                arguments["allowed"] = arguments["allowed"][kept]
            target, q = target[kept], q[kept]
        else:
            q = q[:, :NODES]
            if self.shape != "given":
                arguments["parents"] = sk.Tree(self.tree) if self.shape == "static" else None
        if self.law == "draft_logits":
            arguments["draft_saw"] = self.draft_saw
        rows = {"target_logits": self.strided(rng, target), self.law: self.strided(rng, q)}
        return arguments | rows

    def draw(self, rng, q, parents):
        drafts = np.empty(parents.shape, np.int64)
        left = np.nan_to_num(q, nan=-np.inf, neginf=-np.inf)
        for request, node in np.ndindex(parents.shape):
            row = left[request, parents[request, node]]
            column = np.argmax(row + rng.gumbel(size=len(row)))
            drafts[request, node] = self.target_ids[column] if row[column] > -np.inf else -1
            if self.drawn == "without_replacement":
                row[column] = -np.inf
        return drafts


def noise(rng, batch):
    return {"seeds": rng.integers(-(2**63), 2**63, batch), "positions": rng.integers(0, 999, batch)}


def assert_devices_equal_the_reference(op, arguments):
    def run(device):
        result = op(**arguments, device=device)
        return (
            dataclasses.asdict(result) if dataclasses.is_dataclass(result) else {"tokens": result}
        )

    expected = run("reference")
    for device in "cpu", "sim":
        for name, found in run(device).items():
            if found is not None:
                tolerance = 2e-4 if name == "logprobs" else 0
                np.testing.assert_allclose(
                    found, expected[name], rtol=0, atol=tolerance, err_msg=f"{name} on {device}"
                )


def calls(seed):
    rng = np.random.default_rng([seed, 1])
    for batch in rng.integers(1, 12, CALLS_PER_KERNEL):
        yield rng, batch


@pytest.mark.parametrize("seed", range(12))
def test_accept(seed):
    mixture = Mixture(seed)
    for rng, batch in calls(seed):
        arguments = mixture.for_accept(rng, batch) | noise(rng, batch)
        assert_devices_equal_the_reference(sk.accept, arguments)


DRAFT_OPS = [
    (sk.draft, {"slot": 2}),
    (sk.draft_siblings, {"count": 3, "slot": 0}),
    (sk.draft_siblings, {"count": 5, "replacement": False, "slot": 1}),
    (sk.draft_top_k, {"count": 4}),
]


@pytest.mark.parametrize("seed", range(100, 100 + len(DRAFT_OPS)))
def test_draft_ops(seed):
    mixture = Mixture(seed)
    op, keywords = DRAFT_OPS[seed % len(DRAFT_OPS)]
    for rng, batch in calls(seed):
        arguments = mixture.for_draft(rng, batch) | keywords
        arguments |= {} if op is sk.draft_top_k else noise(rng, batch)
        assert_devices_equal_the_reference(op, arguments)
