"""Checks that drafts which are said to be sampled were not chosen."""

from typing import Any

import numpy as np

from spec_kernels._arrays import HostArray
from spec_kernels._arrays.sharding import Shard
from spec_kernels._origins import errors
from spec_kernels._origins.account import Account, Drafts
from spec_kernels._origins.laws import read_on_host, read_option
from spec_kernels._origins.probes import read_row, view_rows
from spec_kernels._origins.records import LEDGER, SINCE_ACCEPT, Noise, Place

_LEAST_CHANCE = 1e-12
"""How seldom a caller's own draws may be taken for choices."""
_CERTAIN_GAP = 25
"""How far one logit must lie above all others to have all the mass."""


def check_not_reranked(drafts: Drafts) -> None:
    for op, _, tokens in SINCE_ACCEPT.choices:
        is_same = isinstance(tokens, np.ndarray) and np.array_equal(tokens, drafts.tokens)
        if op == "rerank" and is_same and drafts.is_judged.any():
            raise errors.refuse_reranked()


def check_not_chosen(account: Account, drafts: Drafts) -> None:
    """For drafts that no draw explains."""
    batch = len(drafts.tokens)
    # `expand` makes a row of each node of a request.
    found: list[Any] = [
        tokens.reshape(batch, -1)
        for op, rows, tokens in SINCE_ACCEPT.choices
        if op == "draft_top_k" and rows and rows % batch == 0 and not isinstance(tokens, Place)
    ]
    found += [
        tokens
        for op, rows, tokens in SINCE_ACCEPT.choices
        if op == "draft_ngram" and rows == batch and _starts_drafts(tokens, drafts)
    ]
    if account.states_method or not found:
        return
    chosen = np.concatenate(found, 1)
    for tokens, counts in zip(drafts.tokens.T, drafts.is_judged.T, strict=True):
        if not (chosen == tokens[:, None]).any(1)[counts].all():
            return
    if account.has_logits:
        if not _is_certain(account, drafts):
            raise errors.refuse_chosen()
    elif _is_no_chance(account, drafts, chosen):
        raise errors.refuse_chosen()


def _starts_drafts(proposed: HostArray | Place, drafts: Drafts) -> bool:
    if isinstance(proposed, Place):
        return False
    depth = min(proposed.shape[1], drafts.tokens.shape[1])
    tokens = drafts.tokens[:, :depth]
    return bool(((tokens == proposed[:, :depth]) | (tokens < 0)).all())


def _is_certain(account: Account, drafts: Drafts) -> bool:
    """Whether `draft_logits` put all their mass on the drafts, so that to choose is to sample."""
    if "d2t" in account.inputs or (rows := view_rows(account.inputs["draft_logits"])) is None:
        return False
    law = account.describe_root(with_mask=False)
    for request, column in np.argwhere(drafts.is_judged).tolist():
        row = read_row(rows, drafts.find_row(rows, request, column))
        if (token := int(drafts.tokens[request, column])) >= len(row):
            return False
        least = row[token].item() - _CERTAIN_GAP * read_option(law, "temperature", request)
        if (row >= least).sum() > 1:
            return False
    return True


def _is_no_chance(account: Account, drafts: Drafts, chosen: HostArray) -> bool:
    """Whether draws from `draft_probs` could hardly all have been among the `chosen`."""
    given = account.inputs["draft_probs"]
    if type(given) is Shard or "d2t" in account.inputs or (probs := read_on_host(given)) is None:
        return False
    rows, is_judged = drafts.read_at_rows(probs, drafts.parents), drafts.is_judged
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
    # A lookup is no sign: its drafts may come with one-hot logits, or give way to the caller's own.
    has_chosen = any(own.rows == batch and own.op != "draft_ngram" for own in choices)
    if account.has_logits and not may_be_sampled and has_chosen:
        raise errors.refuse_chosen()
