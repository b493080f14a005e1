"""Checks drafts on a GPU, where the host knows the calls that were made but no array's values."""

from collections import Counter

from spec_kernels._origins import errors
from spec_kernels._origins.account import Account
from spec_kernels._origins.laws import compare_laws
from spec_kernels._origins.records import LEDGER, Noise


def check_draws(account: Account, noise: Noise) -> None:
    # Earlier draws count too, as the same buffers may have held another batch's seeds since.
    draws = LEDGER.take_step(noise)
    uses: Counter[int] = Counter()
    for draw, times in draws.items():
        if times:
            uses[draw.slot] += times
    if not uses:
        return

    told = account.describe_root(with_mask=True)
    ignores_rank = account.is_distinct or not account.may_branch
    differences: dict[int, list[list[str]]] = {}
    for draw in draws:
        drawn = {
            name: words
            for name, words in draw.law
            if (not ignores_rank if name == "rank" else account.has_logits)
        }
        every = slice(None)
        differences.setdefault(draw.slot, []).append(list(compare_laws(drawn, every, told, every)))

    # Any other count means that some draws were dropped or some drafts are padding, and which is
    # unknown. Then it is enough that one draw fits.
    uses_all = uses.total() == account.num_drafts and "row_offsets" not in account.inputs
    closest = [min(differences[slot], key=len) for slot in uses]
    if names := (max if uses_all else min)(closest, key=len):
        raise errors.refuse_other_law(names, account.is_distinct)
    if uses_all and len(differences) < account.num_drafts:
        raise errors.refuse_shared_slot()
