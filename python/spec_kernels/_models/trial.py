"""Tries whether a model's pass over several tokens gives what passes over one do.

Speculation rests on that. A hook that steers a pass's last position breaks it, and so do the masks
of a few of transformers' own classes.
"""

import weakref
from collections.abc import Callable
from typing import Any

import torch

from spec_kernels._models.blueprint import find_manifest

# Logits agree if they differ by less than this share of their spread.
_LEAST_TOLERANCE = 1e-3
# The share may also be so many roundings of the model's type. transformers' own code gets more: its
# faults are gross, while in a mixture a rounding can choose another expert.
_FOREIGN_ROUNDINGS, _STOCK_ROUNDINGS = 8, 64

_passed: weakref.WeakSet[Any] = weakref.WeakSet()


def needs_trial(model: Any, is_foreign: bool) -> bool:
    return is_foreign or not (model in _passed or find_manifest(model))


def _agree(first: torch.Tensor, second: torch.Tensor, tolerance: float) -> bool:
    # A hook may ban tokens with -inf.
    first, second = (logits.float().nan_to_num(0, 0, 0) for logits in (first, second))
    errors = (first - second).square().mean(-1).sqrt()
    return bool((errors <= tolerance * first.std(-1)).all())


def passes_trial(
    model: Any,
    is_foreign: bool,
    latest: torch.Tensor,
    count: int,
    run: Callable[[int, int], torch.Tensor],
) -> bool:
    """Compares the first and the last of a pass's `count` tokens with what they get alone.

    Args:
        latest: [B, V], the logits that the texts' last tokens got, in a pass over them alone.
        run: Takes the first and the end of some tokens, counted from each text's last, and
            returns the [B, tokens, V] logits of a pass over them.
    """
    roundings = _FOREIGN_ROUNDINGS if is_foreign else _STOCK_ROUNDINGS
    tolerance = max(_LEAST_TOLERANCE, roundings * torch.finfo(model.dtype).eps)
    try:
        # A hook may draw noise.
        with torch.random.fork_rng([] if latest.device.type == "cpu" else [latest.device]):
            together = run(0, count)
            agrees = _agree(latest, together[:, 0], tolerance) and _agree(
                run(count - 1, count)[:, 0], together[:, -1], tolerance
            )
    except Exception:  # Whatever it is, the passes of `generate` may not raise it.
        return False
    if agrees and not is_foreign:
        _passed.add(model)
    return agrees
