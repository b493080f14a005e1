"""Lets `torch.compile` see a call of an op as one node, without importing torch to find out."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")


def is_traced() -> bool:
    """Unlike `is_compiling`, this is false while another thread compiles, or a graph runs."""
    compiler = sys.modules.get("torch.compiler")
    return compiler is not None and compiler.is_dynamo_compiling()


def trace(function: Callable[..., _Result], arguments: dict[str, Any]) -> _Result:
    """Calls the custom op of a public function, given that function's `locals()`.

    Dynamo cannot read those if a closure shares one that has no value yet. So no lambda in the
    function, and before Python 3.12 no comprehension, may use its other variables.
    """
    from spec_kernels.torch_ops import OPS

    result: _Result = OPS[function.__name__].call(arguments)
    return result
