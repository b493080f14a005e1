"""`--compare`: the time that the answer takes with speculation and without."""

import sys
from collections.abc import Callable
from time import perf_counter

from spec_kernels._commands.generate.outcome import Outcome

# The prompt's pass and one step use all that plain decoding needs.
_REHEARSED_TOKENS = 2


def _time(run: Callable[[], Outcome]) -> tuple[Outcome, float]:
    start = perf_counter()
    outcome = run()
    return outcome, perf_counter() - start - outcome.stats.seconds["stream"]


def compare(speculate: Callable[[], Outcome], decode_plainly: Callable[..., Outcome]) -> bool:
    """Runs both, prints what each would have taken alone, and returns whether the texts match."""
    # Whichever ran first would pay for what both need, so that is done before, and charged to both.
    shared = decode_plainly(limit=_REHEARSED_TOKENS).stats.seconds["setup"]
    (fast, fast_seconds), (plain, plain_seconds) = _time(speculate), _time(decode_plainly)
    fast_seconds, plain_seconds = fast_seconds + shared, plain_seconds + shared
    fast_rate, plain_rate = fast.stats.tokens / fast_seconds, plain.stats.tokens / plain_seconds
    matches = fast.tokens == plain.tokens
    print(
        "\nOn the same kernels, with each run's set-up and prompt:\n"
        f"plain:       {plain_seconds:.2f} s, {plain_rate:.1f} tokens/s\n"
        f"speculative: {fast_seconds:.2f} s, {fast_rate:.1f} tokens/s "
        f"({fast_rate / plain_rate if plain_rate else 1:.2f}x)\n"
        f"texts match: {'yes' if matches else 'no'}",
        file=sys.stderr,
    )
    return matches
