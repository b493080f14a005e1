"""What a run of the command gives."""

import secrets
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

from spec_kernels._commands.text.display import Progress, TextStream, choose_marks
from spec_kernels._generation import Statistics
from spec_kernels._types.codes import Finish

_NEW_TOKENS = 256


class Outcome(NamedTuple):
    tokens: list[int]
    finished: int
    stats: Statistics


def stream_answer(
    run: Callable[[TextStream], Outcome], tokenizer: Any, options: Namespace, progress: Progress
) -> Outcome:
    """Prints the text as `run` makes it, and then its statistics."""
    outcome = run(stream := TextStream(tokenizer, options.marks or choose_marks(), progress))
    stream.end()
    print(f"\n{outcome.stats}", file=sys.stderr)
    if outcome.finished == Finish.LENGTH:
        print("The text was cut off at --max-new-tokens.", file=sys.stderr)
    return outcome


def settle_options(options: Namespace, room: float) -> None:
    """Gives both runs of a comparison the same length and seed."""
    if options.max_new_tokens is None:
        options.max_new_tokens = int(max(1, min(_NEW_TOKENS, room)))
    if options.seed is None:
        options.seed = secrets.randbits(32)
