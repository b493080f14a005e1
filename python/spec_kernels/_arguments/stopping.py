"""Reads the arguments that end a request."""

from collections.abc import Set
from typing import Any

import numpy as np

from spec_kernels._arrays import Framework, view_on_host
from spec_kernels._support.limits import MAX_INT32, check_integer


def read_stop_tokens(stop_tokens: Any, framework: Framework, batch: int, vocabulary: int) -> object:
    """Returns [B, S], or None if the batch shares an empty list."""
    if stop_tokens is None or (isinstance(stop_tokens, tuple) and not stop_tokens):
        return None
    if isinstance(stop_tokens, Set):
        stop_tokens = list(stop_tokens)
    if isinstance(stop_tokens, list | tuple) and any(map(np.ndim, stop_tokens)):
        return framework.adopt("stop_tokens", stop_tokens)
    on_host = view_on_host(stop_tokens)
    if on_host is not None and on_host.ndim <= 1:
        if not on_host.size:
            return None
        stop_tokens = on_host.reshape(-1)
        for token in stop_tokens.tolist():
            check_integer("a stop token", token, -1, vocabulary - 1)
    ids = framework.adopt("stop_tokens", stop_tokens)
    return framework.repeat(ids, batch) if len(framework.shape(ids)) == 1 else ids


def read_max_new(max_new: Any, framework: Framework, batch: int) -> object:
    """Returns [B]."""
    if np.isscalar(max_new) or getattr(max_new, "ndim", None) == 0:
        max_new = np.full(batch, min(check_integer("max_new", max_new, 0), MAX_INT32), np.int64)
    return framework.adopt("max_new", max_new)
