"""Checks `draft_logits` or `draft_probs` against the logits that the drafts were drawn from."""

import math
from array import array

import numpy as np

from spec_kernels._arrays import HostArray
from spec_kernels._origins import errors
from spec_kernels._origins.account import Account, Drafts
from spec_kernels._origins.laws import Law, read_option
from spec_kernels._origins.probes import Probe, read_row, sample_row, view_rows
from spec_kernels._origins.records import LEDGER, Draw, HostNoise
from spec_kernels._types.sampling import PENALTIES

_ROUNDING, _SLACK = 2**-6, 0.1
"""What a few roundings to bf16 can do to a logit, as a share of it and beyond that."""
_NEGLIGIBLE, _NEGLIGIBLE_IN_F16 = 1e-9, 2**-21
_MOST_ROWS = 16
_BANNED = -80.0
"""A log-ratio that stands for a mask. A row with all its mass on the draft suits any draft."""
_FILTERS = ("allowed", "logit_bias", "top_k", "top_p", "min_p", "top_a")


def check_rows(account: Account, drafts: Drafts, noise: HostNoise) -> None:
    if account.states_method and not account.is_distinct:
        return
    draws = [own for step in LEDGER.find_step(noise) for own in step.copy().items()]
    name = "draft_logits" if account.has_logits else "draft_probs"
    # A mistake in a program shows in many rows of a large tree.
    used = [
        (draw, *draw.probe[:2])
        for draw, times in draws[:: 1 + len(draws) // _MOST_ROWS]
        if times and draw.probe and draw.slot < account.num_drafts
        if drafts.tokens.item(draw.probe.request, draw.slot) == draw.probe.token
    ]
    if not used or (rows := view_rows(account.inputs[name])) is None:
        return

    def fits(draw: Draw, column: int) -> bool:
        if (probe := draw.probe) is None or probe.columns > account.draft_columns:
            return True
        row = read_row(rows, drafts.find_row(rows, probe.request, column))
        told = sample_row(row, probe.token, probe.columns, probe.is_mapped)
        if account.has_logits:
            return told == probe.sample or _fits_logits(probe, dict(draw.law), _unpack(told))
        return _fits_probs(probe, dict(draw.law), _unpack(told), row)

    for draw, request, token in used:
        if fits(draw, draw.slot):
            continue
        is_judged = drafts.is_judged[:, draw.slot]
        is_same = _list_tokens(draw) == drafts.tokens[:, draw.slot]
        if not (is_judged[request] and is_same[is_judged].all()):
            continue
        # A token may be another draw's too, and a draw may have been made for another column.
        columns = (drafts.tokens[request] == token).nonzero()[0].tolist()
        others = (other for other, _ in draws if _list_tokens(other)[request] == token)
        if not any(fits(draw, i) for i in columns) and not any(fits(o, draw.slot) for o in others):
            refusal = errors.refuse_other_rows(name)
            raise refusal if account.is_distinct else errors.allow_for_chance(refusal)


def _list_tokens(draw: Draw) -> HostArray:
    return np.frombuffer(draw.tokens or b"", np.int32)


def _unpack(sample: bytes) -> list[float]:
    return array("f", sample).tolist()


def _find_reference(probe: Probe, drawn: list[float]) -> int:
    """Rows are compared as log-ratios to one column, so a constant shift changes nothing."""
    return drawn.index(max(drawn)) if probe.is_mapped else 0


def _fits_logits(probe: Probe, law: Law, told: list[float]) -> bool:
    drawn = _unpack(probe.sample)
    temperature, at = read_option(law, "temperature", probe.request), _find_reference(probe, drawn)
    if not temperature:
        return True
    error = (_SLACK + _ROUNDING * (abs(drawn[at]) + abs(told[at]))) / temperature
    floor, is_filtered = math.log(_NEGLIGIBLE), not law.keys().isdisjoint(_FILTERS)
    for ours, theirs in zip(drawn, told, strict=True):
        ratios = (ours - drawn[at]) / temperature, (theirs - told[at]) / temperature
        # Either side may have masked what a filter drops anyway.
        if not (is_filtered and min(ratios) <= floor) and _differ(*ratios, floor, error):
            return False
    return True


def _fits_probs(probe: Probe, law: Law, told: list[float], row: HostArray) -> bool:
    drawn = _unpack(probe.sample)
    temperature, at = read_option(law, "temperature", probe.request), _find_reference(probe, drawn)
    if not told[at] > 0 or not law.keys().isdisjoint(("logit_bias", *PENALTIES)):
        return True
    if not temperature:
        return probe.is_mapped or not any(_NEGLIGIBLE_IN_F16 < p != told[at] for p in told)
    error = (_SLACK + 2 * _ROUNDING * abs(drawn[at])) / temperature + 2**-23 / told[at]
    for ours, theirs in zip(drawn, told, strict=True):
        if theirs > 0:
            least = _NEGLIGIBLE if theirs * 2**24 % 1 else _NEGLIGIBLE_IN_F16
            ratios = (ours - drawn[at]) / temperature, math.log(theirs / told[at])
            if _differ(*ratios, math.log(least / told[at]), error):
                return False
    # No token that has mass may be outside the top k.
    top_k = read_option(law, "top_k", probe.request)
    least = min((p for p in told[not probe.is_mapped :] if p > _NEGLIGIBLE), default=0)
    return not (top_k and least) or int((row[: probe.columns] > least).sum()) < top_k


def _differ(drawn: float, told: float, floor: float, error: float) -> bool:
    """Compares log-ratios, of which those below `floor` are all alike."""
    if not told > _BANNED:
        return False
    drawn, told = max(drawn, floor), max(told, floor)
    return abs(drawn - told) > _SLACK + error + _ROUNDING * max(abs(drawn), abs(told))
