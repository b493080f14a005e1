"""Checks drafts on the host against the draws that gave those very tokens."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from spec_kernels._arrays import Array
from spec_kernels._origins import errors
from spec_kernels._origins.account import Account, Drafts
from spec_kernels._origins.laws import Law, compare_laws
from spec_kernels._origins.records import LEDGER, Draw, Draws, Noise

# A mistake in a program shows in any request that it touches, so a few are enough.
_MAX_SUSPECTS = 3
_EVERY_REQUEST = slice(None)


class _Origin(NamedTuple):
    """A draw that gave a draft's token."""

    slot: int
    differences: list[str]


def check_draws(account: Account, drafts: Drafts, noise: Noise) -> bool:
    """Returns whether draws explain the drafts."""
    step, laws = LEDGER.find_step(noise), drafts.list_laws()
    in_doubt = [
        column
        for column, tokens in enumerate(drafts.tokens.T)
        if not _has_draw(step, Draw(column, tokens.tobytes(), tuple(laws[column].items())))
    ]
    if not in_doubt:
        return True
    is_judged = drafts.find_judged()
    is_suspect = np.zeros(len(is_judged), bool)
    for column in in_doubt:
        is_clear = _match_own_slot(account, step, column, drafts.tokens[:, column], laws[column])
        is_suspect |= is_judged[:, column] & ~is_clear
    suspects = is_suspect.nonzero()[0].tolist()
    # The last ones are the likeliest to have their records still.
    return all(
        _check_request(account, noise, own, drafts.tokens[own], is_judged[own], laws)
        for own in suspects[-_MAX_SUSPECTS:]
    )


def _has_draw(step: list[Draws], draw: Draw) -> bool:
    return any(draw in draws for draws in step)


def _read_law(account: Account, draw: Draw) -> Law:
    return {name: words for name, words in draw.law if account.has_logits or name == "rank"}


def _match_own_slot(
    account: Account, step: list[Draws], slot: int, tokens: Array, law: Law
) -> Array:
    """Returns which requests got their token from a draw with this slot and law."""
    is_clear = np.zeros(len(tokens), bool)
    for draw in [draw for draws in step for draw in draws.copy()]:
        if draw.slot == slot and draw.tokens:
            fits = np.frombuffer(draw.tokens, np.int32) == tokens
            if fits.any():
                drawn = _read_law(account, draw)
                for differs in compare_laws(drawn, _EVERY_REQUEST, law, _EVERY_REQUEST).values():
                    fits &= np.logical_not(differs)
                is_clear |= fits
    return is_clear


def _check_request(
    account: Account, noise: Noise, request: int, tokens: Array, is_judged: Array, laws: list[Law]
) -> bool:
    """Raises if draws gave all of a request's drafts, but none could have as the account says."""
    made: dict[int, list[tuple[Draw, int]]] = {}
    uses: Counter[int] = Counter()
    for draws, rows in LEDGER.find_request(noise, request):
        for draw, times in draws.copy().items():
            for row in rows.tolist() if draw.tokens else ():
                token = memoryview(draw.tokens or b"").cast("i")[row]
                made.setdefault(token, []).append((draw, row))
                uses[draw.slot] += times

    origins = []
    for column in is_judged.nonzero()[0]:
        if tokens[column] not in made:
            return False
        own = []
        for draw, row in made[tokens[column]]:
            differences = compare_laws(_read_law(account, draw), row, laws[column], request)
            own.append(_Origin(draw.slot, list(differences)))
        origins.append(own)

    if _has_distinct([{o.slot for o in own if not o.differences} for own in origins]):
        return True
    closest = max((min((o.differences for o in own), key=len) for own in origins), key=len)
    if not closest and _has_distinct([{origin.slot for origin in own} for own in origins]):
        closest = next(o.differences for own in origins for o in own if o.differences)
    if closest:
        raise errors.refuse_other_law(closest, account.is_distinct)
    # A caller's own draws may happen to repeat the token of one that it has dropped.
    if account.has_logits or max(uses.values()) > 1:
        raise errors.refuse_shared_slot()
    return False


def _has_distinct(choices: list[set[int]]) -> bool:
    """Whether each draft can be given one of its slots, with none given twice."""
    owners: dict[int, int] = {}
    for draft in range(len(choices)):
        # A search for a free slot, through the drafts that could move to another.
        paths: list[list[tuple[int, int]]] = [[]]
        seen: set[int] = set()
        for path in paths:
            mover = owners[path[-1][0]] if path else draft
            if free := choices[mover] - owners.keys():
                owners.update([*path, (min(free), mover)])
                break
            paths += [[*path, (slot, mover)] for slot in choices[mover] - seen]
            seen |= choices[mover]
        else:
            return False
    return True
