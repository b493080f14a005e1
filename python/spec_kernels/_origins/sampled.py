"""Checks drafts on the host against the draws that gave those very tokens."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from spec_kernels._arrays import HostArray
from spec_kernels._origins import errors
from spec_kernels._origins.account import Account, Drafts
from spec_kernels._origins.laws import Law, compare_laws
from spec_kernels._origins.records import LEDGER, SINCE_ACCEPT, Draw, Draws, HostNoise, find_rows

# A mistake in a program shows in any request that it touches, so a few are enough.
_MAX_SUSPECTS = 3
_EVERY_REQUEST = slice(None)


class _Origin(NamedTuple):
    """A draw that gave a draft's token."""

    noise: HostNoise
    draw: Draw
    times: int
    differences: list[str]


def check_draws(account: Account, drafts: Drafts, noise: HostNoise) -> bool:
    """Returns whether draws explain the drafts."""
    if not (step := LEDGER.find_step(noise)) and not LEDGER.knows_a_seed(noise):
        return not np.count_nonzero(drafts.is_judged)
    laws = drafts.list_laws()
    on_record = {draw[:3] for draws in step for draw in draws.copy()}
    by_column, size = drafts.tokens.tobytes("F"), 4 * len(drafts.tokens)
    in_doubt = {
        i
        for i, law in enumerate(laws)
        if (i, by_column[i * size : (i + 1) * size], tuple(law.items())) not in on_record
    }
    if not in_doubt:
        return True
    is_judged = drafts.is_judged
    is_suspect = _find_suspects(account, drafts, step, laws, in_doubt)

    # The last ones are the likeliest to have their records still.
    for request in is_suspect.nonzero()[0][-_MAX_SUSPECTS:].tolist():
        columns = is_judged[request].nonzero()[0].tolist()
        origins = _find_origins(account, noise, request, drafts.tokens[request], columns, laws)
        if not _has_distinct([{o.draw.slot for o in own if not o.differences} for own in origins]):
            # One request's tokens may equal another draw's by chance, but a batch's hardly will.
            confirmed = [
                [o for o in own if _gave_all(o, noise, drafts.tokens[:, i], is_judged[:, i])]
                for i, own in zip(columns, origins, strict=True)
            ]
            if not all(confirmed):
                _check_explained(account, columns, origins, confirmed)
            elif refusal := _find_refusal(account, noise, confirmed):
                if all(any(origin.times for origin in own) for own in confirmed):
                    raise refusal
                # That step is over, and a program may use its seeds again for draws of its own.
                if not account.states_method:
                    raise errors.allow_for_chance(refusal)
            return False
    return True


def _check_explained(
    account: Account,
    columns: list[int],
    origins: list[list[_Origin]],
    confirmed: list[list[_Origin]],
) -> None:
    """For drafts of which some are the caller's own, so only a column's own slot speaks for it."""
    if account.states_method or not account.has_logits:
        return
    fitting = {o.draw for own in origins for o in own if not o.differences}
    for column, possible, own in zip(columns, origins, confirmed, strict=True):
        wrong = [o for o in own if o.times and o.draw.slot == column and o.draw not in fitting]
        if wrong and all(o.differences for o in possible):
            refusal = errors.refuse_other_law(wrong[-1].differences, account.is_distinct)
            raise errors.allow_for_chance(refusal)


def check_other_noise(account: Account, drafts: Drafts) -> bool:
    """Returns whether the thread has just drawn these drafts under other seeds or positions."""
    if account.states_method or not account.has_logits or not SINCE_ACCEPT.draws:
        return False
    columns = [tokens.tobytes() for tokens in drafts.tokens.T]
    if not {draw.tokens for draw in SINCE_ACCEPT.draws}.issuperset(columns):
        return False

    def compare(draw: Draw, law: Law, is_judged: HostArray) -> list[str]:
        found = compare_laws(dict(draw.law), _EVERY_REQUEST, law, _EVERY_REQUEST)
        return [name for name, differs in found.items() if (differs & is_judged).any()]

    # A step that has waited its turn may have the tokens of a later one, so any draw can vouch.
    draws = [*reversed(SINCE_ACCEPT.draws), *LEDGER.list_draws()]
    for tokens, law, is_judged in zip(columns, drafts.list_laws(), drafts.is_judged.T, strict=True):
        differences = (compare(draw, law, is_judged) for draw in draws if draw.tokens == tokens)
        if (names := next(differences)) and all(differences):
            raise errors.allow_for_chance(errors.refuse_other_law(names, account.is_distinct))
    return True


def _read_law(account: Account, draw: Draw) -> Law:
    return {name: words for name, words in draw.law if account.has_logits or name == "rank"}


def _find_suspects(
    account: Account, drafts: Drafts, step: list[Draws], laws: list[Law], in_doubt: set[int]
) -> HostArray:
    """Returns which requests have a draft `in_doubt` that no draw with its slot and law gave."""
    is_open = drafts.is_judged.copy()
    for column in in_doubt.symmetric_difference(range(len(laws))):
        is_open[:, column] = False
    for draw in [draw for draws in step for draw in draws.copy()]:
        if draw.slot in in_doubt and draw.tokens:
            fits = np.frombuffer(draw.tokens, np.int32) == drafts.tokens[:, draw.slot]
            if np.count_nonzero(fits):
                drawn, told = _read_law(account, draw), laws[draw.slot]
                for differs in compare_laws(drawn, _EVERY_REQUEST, told, _EVERY_REQUEST).values():
                    fits &= np.logical_not(differs)
                is_open[fits, draw.slot] = False
    is_suspect: HostArray = np.logical_or.reduce(is_open, 1)
    return is_suspect


def _find_origins(
    account: Account,
    noise: HostNoise,
    request: int,
    tokens: HostArray,
    columns: list[int],
    laws: list[Law],
) -> list[list[_Origin]]:
    """Returns those of each of a request's drafts, in whatever slot and batch they were drawn."""
    made: dict[int, list[tuple[HostNoise, Draw, int, int]]] = {}
    for own_noise, draws, rows in LEDGER.find_request(noise, request):
        for draw, times in draws.copy().items():
            for row in rows.tolist() if draw.tokens else ():
                token = memoryview(draw.tokens or b"").cast("i")[row]
                made.setdefault(token, []).append((own_noise, draw, times, row))

    def compare(draw: Draw, row: int, column: int) -> list[str]:
        return list(compare_laws(_read_law(account, draw), row, laws[column], request))

    return [
        [
            _Origin(own_noise, draw, times, compare(draw, row, column))
            for own_noise, draw, times, row in made.get(tokens.item(column), ())
        ]
        for column in columns
    ]


def _gave_all(origin: _Origin, noise: HostNoise, tokens: HostArray, is_judged: HostArray) -> bool:
    """Whether a draw gave `tokens` to every request that it had a part in."""
    rows = find_rows(origin.noise, noise)
    drawn = np.frombuffer(origin.draw.tokens or b"", np.int32)[rows]
    return bool((drawn == tokens)[is_judged & (rows >= 0)].all())


def _find_refusal(
    account: Account, noise: HostNoise, origins: list[list[_Origin]]
) -> ValueError | None:
    if not account.has_logits:
        # These may be the caller's own draws, so only this step's latest can speak against them.
        origins = [[o for o in own if o.times and o.noise == noise] for own in origins]
        if not all(origins):
            return None
    closest = max((min((o.differences for o in own), key=len) for own in origins), key=len)
    if not closest and _has_distinct([{origin.draw.slot for origin in own} for own in origins]):
        closest = next(o.differences for own in origins for o in own if o.differences)
    if closest and (account.has_logits or account.may_branch):
        return errors.refuse_other_law(closest, account.is_distinct)
    uses: Counter[int] = Counter()
    for draw, times in {o.draw: o.times for own in origins for o in own}.items():
        uses[draw.slot] += times
    if account.has_logits or (not closest and uses.total() >= len(origins)):
        return errors.refuse_shared_slot()
    return None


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
