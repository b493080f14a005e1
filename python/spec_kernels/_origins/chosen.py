"""Checks that drafts which are said to be sampled were not chosen."""

import numpy as np

from spec_kernels._arrays import Array
from spec_kernels._origins import errors
from spec_kernels._origins.account import Account, Drafts
from spec_kernels._origins.laws import read_on_host
from spec_kernels._origins.records import LEDGER, SINCE_ACCEPT, Noise, Place
from spec_kernels._sharding import Shard

_LEAST_CHANCE = 1e-12
"""How seldom a caller's own draws may be taken for choices."""


def check_not_reranked(drafts: Drafts) -> None:
    for op, _, tokens in SINCE_ACCEPT.choices:
        is_same = isinstance(tokens, np.ndarray) and np.array_equal(tokens, drafts.tokens)
        if op == "rerank" and is_same and drafts.find_judged().any():
            raise errors.refuse_reranked()


def check_not_chosen(account: Account, drafts: Drafts) -> None:
    """For drafts that no draw explains."""
    batch = len(drafts.tokens)
    # `expand` makes a row of each node of a request.
    found = [
        tokens.reshape(batch, -1)
        for op, rows, tokens in SINCE_ACCEPT.choices
        if op == "draft_top_k" and rows and rows % batch == 0 and not isinstance(tokens, Place)
    ]
    if account.states_method or not found:
        return
    chosen, is_judged = np.concatenate(found, 1), drafts.find_judged()
    for tokens, counts in zip(drafts.tokens.T, is_judged.T, strict=True):
        if not (chosen == tokens[:, None]).any(1)[counts].all():
            return
    if account.has_logits or _is_no_chance(account, drafts, chosen, is_judged):
        raise errors.refuse_chosen()


def _is_no_chance(account: Account, drafts: Drafts, chosen: Array, is_judged: Array) -> bool:
    """Whether draws from `draft_probs` could hardly all have been among the `chosen`."""
    given = account.inputs["draft_probs"]
    if type(given) is Shard or "d2t" in account.inputs or (probs := read_on_host(given)) is None:
        return False
    rows = drafts.read_at_rows(probs, drafts.find_parents())
    ids = chosen.clip(0, probs.shape[-1] - 1)[:, None]
    mass = probs[(*(index[..., None] for index in rows), ids)].sum(-1, float)[is_judged]
    if mass.clip(0, 1).prod() >= _LEAST_CHANCE:
        return False
    return bool((mass / probs.sum(-1, float)[rows][is_judged]).clip(0, 1).prod() < _LEAST_CHANCE)


def check_unread(account: Account, noise: Noise) -> None:
    """For drafts on a GPU, which count as chosen if the thread has done nothing else."""
    if not (choices := SINCE_ACCEPT.choices):
        return
    place, batch = Place(account.inputs["draft_tokens"]), account.status.shape[0]
    if any(
        op == "rerank" and type(tokens) is Place and place == tokens for op, _, tokens in choices
    ):
        raise errors.refuse_reranked()
    may_be_sampled = account.states_method or SINCE_ACCEPT.draws or LEDGER.find_step(noise)
    if account.has_logits and not may_be_sampled and any(own.rows == batch for own in choices):
        raise errors.refuse_chosen()
