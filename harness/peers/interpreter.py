"""Runs Triton kernels in Triton's interpreter, and counts their launches and bytes.

TRITON_INTERPRET=1 works only before Triton's first import, which torch or transformers may have
done. So kernels are wrapped here as that variable would wrap them, and the process's Triton is left
as it was.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import triton  # type: ignore[import-untyped]
import triton.language as tl  # type: ignore[import-untyped]
from torch.utils._python_dispatch import _disable_current_modes
from triton.runtime import interpreter  # type: ignore[import-untyped]

COUNTS = Counter[str]()
"""Launches and bytes so far. A load or a store counts its distinct, unmasked elements."""


def _count(direction: str, pointers: Any, mask: Any) -> None:
    addresses = pointers.data[np.broadcast_to(mask.data, pointers.data.shape).astype(bool)]
    size = max(pointers.get_element_ty().primitive_bitwidth // 8, 1)
    COUNTS[direction] += size * (
        len(np.unique(addresses)) if len(addresses) > 1 else len(addresses)
    )


class _Builder(interpreter.InterpreterBuilder):  # type: ignore[misc]
    def create_masked_load(self, pointers: Any, mask: Any, *rest: Any) -> Any:
        _count("bytes_read", pointers, mask)
        return super().create_masked_load(pointers, mask, *rest)

    def create_masked_store(self, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        _count("bytes_written", pointers, mask)
        return super().create_masked_store(pointers, value, mask, *rest)


class _Function(interpreter.InterpretedFunction):  # type: ignore[misc]
    def run(self, *args: Any, **kwargs: Any) -> Any:
        COUNTS["launches"] += 1
        # The interpreter's own torch ops only move its arguments, and are not to be counted.
        with _interpreting(), _disable_current_modes():
            return super().run(*args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # The base class patches the whole language anew at each call, which takes most of the time.
        return self.rewrite()(*args, **kwargs)


def _call_library(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Triton's own library, such as `tl.sum` and `tl.rand`, is written in Triton."""
    return _Function(function.fn)(*args, **kwargs)


@contextmanager
def _interpreting() -> Iterator[None]:
    builder = interpreter.interpreter_builder
    original, builder.__class__ = builder.__class__, _Builder
    # The library calls `tl.core` directly, so the launch's own patches of `tl` are not enough.
    patches = interpreter._patch_lang(tl.standard.sum.fn)
    try:
        with (
            mock.patch.object(triton.JITFunction, "__call__", _call_library),
            np.errstate(all="ignore"),
        ):
            yield
    finally:
        patches.restore()
        builder.__class__ = original


def _jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    return _Function(function) if function else _jit


def _log1p(x: Any) -> Any:
    """The interpreter has no libdevice."""
    return tl.tensor(interpreter.interpreter_builder.unary_op(x.handle, np.log1p), x.type)


STAND_INS = {
    "triton": SimpleNamespace(**{**vars(triton), "jit": _jit}),
    "tl": tl,
    "tldevice": SimpleNamespace(log1p=_log1p),
    "HAS_TRITON": True,
}
"""What vLLM's modules import from `vllm.triton_utils`."""
