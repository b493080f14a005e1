"""Sums up what shapes a draft's distribution, in a few bytes for each request.

Callers reuse their buffers between calls, so a record cannot keep the arguments themselves.
"""

import struct
from collections.abc import Container
from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray

from spec_kernels import _native
from spec_kernels._arrays import HostArray, is_torch_tensor, widen_bf16
from spec_kernels._types.sampling import OPTIONS, PENALTIES, Sampling

Law: TypeAlias = dict[str, Any]
"""By the name of what shapes it: a 32-bit word for each request or one for all, as bytes, or None
for what lies on a GPU. "order" has the names of the stages."""

_pack_float, _pack_word = struct.Struct("f").pack, struct.Struct("I").pack
_NEUTRAL = {name: _pack_float(option.neutral) for name, option in OPTIONS.items()}
_NOTHING = _pack_word(0)

_FOLD = 509
_SCRAMBLE = np.uint32(0x9E3779B1)
_WEIGHTS = (np.arange(1, _FOLD + 1, dtype=np.uint32) * _SCRAMBLE) ** 3 >> 7 | 1


def read_on_host(value: Any) -> HostArray | None:
    """Views what `Framework.adopt` returned in NumPy, or gives None if it is on a GPU."""
    if isinstance(value, ndarray):
        return value
    if is_torch_tensor(value):
        if not value.is_cpu:
            return None
        value = (value.detach().float() if value.is_floating_point() else value).numpy()
    elif type(value) is not tuple:
        value = _native.view_in_numpy(value)
    view: HostArray | None = widen_bf16(value[0]) if type(value) is tuple else value
    return view


def _hash_rows(words: HostArray) -> HostArray:
    """Hashes uint32 [..., n] to [...] at the speed of a sum. Zeros at the end change nothing."""
    *leading, length = words.shape
    if length > _FOLD:
        whole = length // _FOLD * _FOLD
        tail = words[..., whole:]
        words = words[..., :whole].reshape(*leading, length // _FOLD, _FOLD).sum(-2, np.uint32)
        words[..., : length - whole] += tail
    hashes: HostArray = ((words ^ words >> 16) * _WEIGHTS[: words.shape[-1]]).sum(-1, np.uint32)
    return hashes


def hash_masks(allowed: HostArray, ids: int) -> HostArray:
    """A mask that allows all of the first `ids` gives 0."""
    banned = ~allowed[..., : -(-ids // 32)].astype(np.int32, copy=False).view(np.uint32)
    banned[..., ids // 32 :] &= np.uint32((1 << ids % 32) - 1)
    return _hash_rows(banned)


def hash_tokens(tokens: HostArray) -> HostArray:
    """The sum of these hashes a history, whatever its order and its padding."""
    words = (tokens + 1).astype(np.uint32) * _SCRAMBLE
    return words ^ words >> 15


def _hash_bias(bias: HostArray, ids: int) -> HostArray:
    return _hash_rows(bias[..., :ids].astype(np.float32, copy=False).view(np.uint32))


def _hash_map(d2t: HostArray, ids: int) -> HostArray:
    return _hash_rows(d2t.astype(np.uint32))


def _hash_history(history: HostArray, ids: int) -> HostArray:
    hashes: HostArray = hash_tokens(history).sum(-1, np.uint32)
    return hashes


def _as_floats(values: HostArray, ids: int) -> HostArray:
    return values.astype(np.float32, copy=False)


_SUMMARIES = {
    "d2t": _hash_map,
    "logit_bias": _hash_bias,
    "prompt_lens": _as_floats,
    "history": _hash_history,
    "allowed": hash_masks,
}


def count_ids(inputs: dict[str, Any], columns: int, vocab_size: int | None) -> int:
    """Returns the id that no draft from logits of `columns` can reach."""
    return vocab_size if vocab_size and "d2t" in inputs else min(columns, vocab_size or columns)


def describe_draw(
    sampling: Sampling,
    inputs: dict[str, Any],
    columns: int,
    vocab_size: int | None,
    unseen: Container[str] = (),
) -> Law:
    """Describes the law of logits with `columns` under a call's `inputs`, less those `unseen`."""
    ids = count_ids(inputs, columns, vocab_size)
    law: Law = {"order": sampling.stages}
    size = columns if "d2t" in inputs else ids
    law["vocab_size"] = _pack_word(size)
    has_history = "history" in inputs and "history" not in unseen
    for name, value in sampling.active.items():
        if has_history or name not in PENALTIES:
            is_number = type(value) in (int, float)
            law[name] = _pack_float(value) if is_number else _summarize(name, inputs[name], ids)
    if words := law.get("top_k"):
        # A k that keeps every token is the same as none.
        if len(words) > 4:
            top_k = np.frombuffer(words, np.float32)
            law["top_k"] = (top_k * (top_k < size)).tobytes()
        elif read_option(law, "top_k", 0) >= size:
            del law["top_k"]
    if not inputs.keys().isdisjoint(_SUMMARIES):
        for name in _SUMMARIES:
            if name in inputs and name not in unseen:
                law[name] = _summarize(name, inputs[name], ids)
    return law


def _summarize(name: str, value: Any, ids: int) -> bytes | None:
    values = read_on_host(value)
    return (
        None if values is None else bytes(_SUMMARIES.get(name, _as_floats)(values, ids).tobytes())
    )


def read_option(law: Law, name: str, request: int) -> float:
    words = law.get(name) or _NEUTRAL[name]
    return float(struct.unpack_from("f", words, 4 * request if len(words) > 4 else 0)[0])


def add_rank(law: Law, rank: int) -> Law:
    """Returns the law of the sibling that is drawn after `rank` others have been taken out."""
    return law | {"rank": _pack_word(rank)} if rank else law


def _pick(words: bytes, requests: Any) -> Any:
    return np.frombuffer(words, np.uint32)[requests if len(words) > 4 else 0]


def compare_laws(drawn: Law, rows: Any, told: Law, requests: Any) -> dict[str, Any]:
    """Returns, by name, for which of `requests` something differs from those `rows` of `drawn`."""
    found = {}
    for name in drawn.keys() | told.keys():
        neutral = _NEUTRAL.get(name, _NOTHING)
        ours, theirs = drawn.get(name, neutral), told.get(name, neutral)
        if name == "order":
            differs = ours != theirs and _list_shared(drawn, told) != _list_shared(told, drawn)
        elif ours is None or theirs is None:
            differs = name not in drawn or name not in told
        else:
            is_same = ours == theirs and (len(ours) == 4 or rows is requests)
            differs = not is_same and _pick(ours, rows) != _pick(theirs, requests)
        if differs is not False and np.any(differs):
            found[name] = differs
    return found


def _list_shared(law: Law, other: Law) -> list[str]:
    return [stage for stage in law.get("order", ()) if stage in law and stage in other]
