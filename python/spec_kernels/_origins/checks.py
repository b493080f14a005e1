"""Refuses an account of drafts that the records contradict."""

from spec_kernels._arrays import ArrayLike
from spec_kernels._origins import chosen, sampled, unread, values
from spec_kernels._origins.account import Account, Drafts
from spec_kernels._origins.laws import read_on_host
from spec_kernels._origins.records import LEDGER, SINCE_ACCEPT, Noise, name_step


def close_step(seeds: ArrayLike, positions: ArrayLike, account: Account | None) -> None:
    """Notes that a step's drafts have been verified, and checks the account if there is one."""
    if any(LEDGER.generations) or (account and SINCE_ACCEPT.choices):
        noise = name_step(seeds, positions)
        if account:
            _check_account(account, noise)
        LEDGER.take_step(noise)
    SINCE_ACCEPT.choices.clear()
    SINCE_ACCEPT.draws.clear()


def _check_account(account: Account, noise: Noise) -> None:
    temperature = account.sampling.temperature
    if type(temperature) is float and temperature == 0:
        return
    (seeds, positions), tokens = noise, read_on_host(account.inputs["draft_tokens"])
    if tokens is None or type(seeds) is not bytes or type(positions) is not bytes:
        unread.check_draws(account, noise)
        chosen.check_unread(account, noise)
    elif tokens.size:
        drafts = Drafts(account, tokens)
        chosen.check_not_reranked(drafts)
        is_explained = sampled.check_draws(account, drafts, (seeds, positions))
        values.check_rows(account, drafts, (seeds, positions))
        if not (is_explained or sampled.check_other_noise(account, drafts)):
            chosen.check_not_chosen(account, drafts)
