"""Refuses an account of drafts that the records contradict."""

from spec_kernels._arrays import Array
from spec_kernels._origins import chosen, sampled, unread
from spec_kernels._origins.account import Account, Drafts
from spec_kernels._origins.laws import read_on_host
from spec_kernels._origins.records import LEDGER, SINCE_ACCEPT, name_step


def check_account(account: Account, seeds: Array, positions: Array) -> None:
    has_records = any(LEDGER.generations) or SINCE_ACCEPT.choices
    temperature = account.sampling.temperature
    is_greedy = type(temperature) is float and temperature == 0
    if is_greedy or not has_records or not account.num_drafts:
        return
    noise, tokens = name_step(seeds, positions), read_on_host(account.inputs["draft_tokens"])
    if tokens is None or not type(noise[0]) is type(noise[1]) is bytes:
        unread.check_draws(account, noise)
        chosen.check_unread(account, noise)
    elif tokens.size:
        drafts = Drafts(account, tokens)
        chosen.check_not_reranked(drafts)
        if not sampled.check_draws(account, drafts, noise):
            chosen.check_not_chosen(account, drafts)


def close_step(seeds: Array, positions: Array) -> None:
    """Notes that a step's drafts have been verified, under whatever rule."""
    SINCE_ACCEPT.choices.clear()
    SINCE_ACCEPT.has_drawn = False
    if LEDGER.has_gpu_steps:
        unread.take_draws(name_step(seeds, positions))
