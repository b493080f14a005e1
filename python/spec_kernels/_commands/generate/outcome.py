"""What a run of the command gives."""

import secrets
import sys
from argparse import Namespace
from typing import NamedTuple

from spec_kernels._generation import Statistics
from spec_kernels._types.codes import Finish

_NEW_TOKENS = 256


class Outcome(NamedTuple):
    tokens: list[int]
    finished: int
    stats: Statistics

    def report(self) -> None:
        print(f"\n{self.stats}", file=sys.stderr)
        if self.finished == Finish.LENGTH:
            print("The text was cut off at --max-new-tokens.", file=sys.stderr)


def settle_options(options: Namespace, room: float) -> None:
    """Gives both runs of a comparison the same length and seed."""
    if options.max_new_tokens is None:
        options.max_new_tokens = int(max(1, min(_NEW_TOKENS, room)))
    if options.seed is None:
        options.seed = secrets.randbits(32)
