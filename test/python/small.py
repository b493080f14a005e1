"""Calls on a small vocabulary that always pass every option, so that they share a few kernels."""

import numpy as np
import pytest

import spec_kernels as sk

V = 33
P, Q = [0.1, 0.6, 0.3], [0.5, 0.3, 0.2]
NEUTRAL = {
    "temperature": 1.0,
    "top_k": 0,
    "top_p": 1.0,
    "min_p": 0.0,
    "top_a": 0.0,
    "repetition_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
}

# The CPU runs enough seeds to measure a law to this, and the simulator repeats the first ones.
SEEDS, TOLERANCE, SIMULATED_SEEDS = 100_000, 0.007, 200


def padded(values, filler=-np.inf):
    values = np.asarray(values, np.float32)
    margins = [(0, 0)] * (values.ndim - 1) + [(0, V - values.shape[-1])]
    return np.pad(values, margins, constant_values=filler)


def logits_of(law):
    with np.errstate(divide="ignore"):
        return np.log(law)


def certain(*tokens):
    """Returns a row of logits for each token, in which it alone is possible."""
    return logits_of(np.eye(V)[list(tokens)])


def mask_of(*rows):
    """Returns the bitmask that allows each row's tokens."""
    bits = np.zeros((len(rows), 64), np.uint8)
    for row, tokens in zip(bits, rows, strict=True):
        row[list(tokens)] = 1
    return np.packbits(bits, axis=-1, bitorder="little").view(np.int32)


def _per_request(batch, value, dtype, rank=0):
    value = np.asarray(value, dtype)
    return np.broadcast_to(value, (batch, *value.shape[value.ndim - rank :]))


def _common(batch, mask_shape, options):
    values = {name: np.broadcast_to(options.pop(name, n), batch) for name, n in NEUTRAL.items()}
    return {
        "sampling": sk.Sampling(**values, order=options.pop("order", "transformers")),
        "history": _per_request(batch, options.pop("history", []), np.int64, 1),
        "prompt_lens": _per_request(batch, options.pop("prompt_lens", 0), np.int64),
        "allowed": np.broadcast_to(np.int32(options.pop("allowed", -1)), mask_shape),
        "logit_bias": _per_request(batch, padded(options.pop("logit_bias", [0]), 0), "f4", 1),
    }


def noise(batch):
    return {"seeds": np.arange(batch), "positions": np.full(batch, 5)}


def draft(logits, batch, **options):
    rows = np.broadcast_to(padded(logits), (batch, V))
    arguments = _common(batch, (batch, 2), options) | noise(batch) | {"slot": 0}
    return sk.draft(rows, **arguments | options)


def accept(target, drafts, batch=None, **options):
    """Rows of logits, drafts and options without a batch dimension go to every request."""
    drafts = np.asarray(drafts, np.int64)
    batch = batch or (len(drafts) if drafts.ndim == 2 else 1)
    depth = drafts.shape[-1]
    arguments = _common(batch, (batch, depth + 1, 2), options)
    arguments["stop_tokens"] = _per_request(batch, options.pop("stop_tokens", [-1]), np.int64, 1)
    arguments["max_new"] = _per_request(batch, options.pop("max_new", 99), np.int64)
    for name, filler in ("draft_logits", -np.inf), ("draft_probs", 0):
        if name in options:
            arguments[name] = np.broadcast_to(padded(options.pop(name), filler), (batch, depth, V))
    if "uniforms" in options:
        arguments["uniforms"] = np.broadcast_to(np.float32(options.pop("uniforms")), (batch, depth))
    return sk.accept(
        np.broadcast_to(padded(target), (batch, depth + 1, V)),
        np.broadcast_to(drafts, (batch, depth)),
        **arguments | noise(batch) | {"logprobs": "processed"} | options,
    )


def emitted(result):
    return [row[:count] for row, count in zip(result.tokens.tolist(), result.counts, strict=True)]


def processed_law(logits, **options):
    """Reads the law off `accept`, where a uniform of 0 accepts any draft that has mass."""
    tokens = np.arange(np.shape(logits)[-1])
    result = accept(logits, tokens[:, None], draft_probs=np.ones(V), uniforms=0, **options)
    assert not result.status.any()
    return np.where(result.accepted, np.exp(result.logprobs[:, 0]), 0)


def over_many_seeds(step):
    """Returns `step(batch, device)` from the CPU, having checked that the simulator agrees."""
    result = step(SEEDS, "cpu")
    assert not result.status.any()
    simulated = step(SIMULATED_SEEDS, "sim")
    np.testing.assert_array_equal(simulated.tokens, result.tokens[:SIMULATED_SEEDS])
    return result


def assert_law(tokens, law):
    seen = np.bincount(tokens, minlength=len(law)) / len(tokens)
    assert seen == pytest.approx(law, abs=TOLERANCE * np.sqrt(SEEDS / len(tokens)))
    assert not seen[np.equal(law, 0)].any()
